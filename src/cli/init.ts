import { relative } from "node:path";
import { type InitOptions, type InitResult, init } from "../operations/init/init.ts";
import type { Invocation } from "./invocation.ts";
import { headings, table } from "./text.ts";

function initText({ file, envFile, tables, skipped }: InitResult): string {
  const rows = [
    ...tables.flatMap(({ table: name, mode, reasons }) =>
      reasons.map((reason, index) => (index === 0 ? [name, mode, reason.replace(/^\w+: /, "")] : ["", "", reason])),
    ),
    ...skipped.map(({ table: name, reason }) => [name, "left out", reason]),
  ];
  const config = relative(".", file);
  const secret = envFile ? `, and the password to ${relative(".", envFile)}` : "";
  const next = `kakehi run${config === "kakehi.yaml" ? "" : ` --config ${config}`}`;
  return `${table(headings("table", "mode", "why"), rows)}\n\nWrote ${config}${secret}. Next: ${next}`;
}

export async function main({ options, print }: Invocation<InitOptions>): Promise<boolean> {
  const result = await init(options);
  print(result, () => initText(result));
  return true;
}
