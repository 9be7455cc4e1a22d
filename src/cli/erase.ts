import { count } from "../display/amounts.ts";
import type { EraseOptions, EraseResult } from "../operations/erase.ts";
import type { Invocation } from "./invocation.ts";
import { failures, headings, table } from "./text.ts";

function eraseText(tables: readonly EraseResult[], yes: boolean): string {
  const rows = tables.map(({ table: name, rows: { table: own, archive, slots, spool } }) => [
    name,
    ...[own, archive, slots, spool].map(count),
  ]);
  const found = tables.some((result) => Object.values(result.rows).some(Boolean));
  const done = yes
    ? "These rows have been erased. If the source still has them, the next run brings them back."
    : "Nothing has been erased. Add --yes to erase these rows.";
  const verdict = found ? `\n\n${done}` : tables.some(({ error }) => error) ? "" : "\n\nNo row has that key.";
  return (
    table(headings("table", ">in the table", ">in its archive", ">in slots", ">in the spool"), rows) +
    verdict +
    failures(tables)
  );
}

export async function main({ open, options, print }: Invocation<EraseOptions>): Promise<boolean> {
  const report = await (await open()).erase(options);
  print(report, () => eraseText(report.tables, options.yes ?? false));
  return report.ok;
}
