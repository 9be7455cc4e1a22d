import { count } from "../display/amounts.ts";
import type { PlanReport, PlanResult } from "../operations/plan.ts";
import type { RunOptions } from "../operations/run.ts";
import type { Statement } from "../sync/script.ts";
import type { Invocation } from "./invocation.ts";
import { failures, paint, printable } from "./text.ts";

const indented = (text: string): string =>
  text
    .split("\n")
    .map((line) => `    ${printable(line)}`)
    .join("\n");

function sqlLines(statements: readonly Statement[]): string[] {
  const shown = statements.filter(({ on }) => on !== "state");
  return shown.flatMap(({ on, sql }, index) => [
    ...(on === shown[index - 1]?.on ? [] : [paint("gray", `    -- on the ${on}`)]),
    indented(`${sql};`),
  ]);
}

function tableText(
  { table, mode, steps, rows, estimated, changes, expires, sql, error }: PlanResult,
  withSql: boolean,
): string {
  const facts = [
    ...steps.map(({ action, reason }) => `${action}: ${reason}`),
    rows > 0 && `scans: ${estimated ? "about " : ""}${count(rows)} rows of the source.`,
    ...changes,
    expires.slots.length > 0 && `expires: ${expires.slots.join(", ")}.`,
    expires.rows > 0 && `expires: ${count(expires.rows)} rows, at the next compact.`,
    error && "fails: see below.",
  ].filter((fact) => typeof fact === "string");
  return [
    `${paint("bold", printable(table))} (${mode})`,
    ...facts.map((fact) => `  ${printable(fact)}`),
    ...(withSql ? sqlLines(sql) : []),
  ].join("\n");
}

function planText({ tables, sql }: PlanReport, withSql: boolean): string {
  const first = sql.length > 0 ? ["The schemas and the state are made first."] : [];
  const last = `Nothing was written.${withSql ? " --no-sql leaves the statements out, and --json adds those on kakehi's own state." : ""}`;
  return `${[...first, ...tables.map((table) => tableText(table, withSql))].join("\n\n")}${failures(tables)}\n\n${last}`;
}

export async function main({ open, options, print }: Invocation<RunOptions & { sql: boolean }>): Promise<boolean> {
  const report = await (await open()).plan({ ...options, onEvent: undefined });
  print(report, () => planText(report, options.sql));
  return report.ok;
}
