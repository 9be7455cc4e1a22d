import type { CheckReport } from "../operations/check.ts";
import type { Selection } from "../operations/select.ts";
import type { Invocation } from "./invocation.ts";
import { failures, paint, printable } from "./text.ts";

function checkText({ ok, error, warnings, tables }: CheckReport): string {
  const all = [{ table: "warehouse", error, warnings }, ...tables];
  const notes = all.flatMap((each) =>
    each.warnings.map((warning) => `\n\n${paint("yellow", `${printable(each.table)}:`)} ${printable(warning)}`),
  );
  const problems = all.filter((each) => each.error).length;
  return `Checked ${tables.length} tables. Problems: ${ok ? "none" : problems}. Warnings: ${notes.length || "none"}.${failures(all)}${notes.join("")}`;
}

export async function main({ open, options, print }: Invocation<Selection>): Promise<boolean> {
  const report = await (await open()).check(options);
  print(report, () => checkText(report));
  return report.ok;
}
