import { count } from "../display/amounts.ts";
import type { DropOptions, DropResult } from "../operations/drop.ts";
import type { Invocation } from "./invocation.ts";
import { failures, headings, table } from "./text.ts";

function dropText(tables: readonly DropResult[], yes: boolean): string {
  const fine = tables.filter(({ error }) => !error);
  if (fine.length === 0) return failures(tables).trimStart();
  const rows = fine.map(({ table: name, places }) => [
    name,
    ...[places.table, places.archive].map((found) => (found ? "yes" : "no")),
    ...[places.slots, places.spool].map(count),
  ]);
  const verdict = yes
    ? "The column has been dropped there."
    : "Nothing has been dropped. Add --yes to drop the column.";
  return `${table(headings("table", "in the table", "in its archive", ">slots", ">spooled captures"), rows)}\n\n${verdict}${failures(tables)}`;
}

export async function main({ open, options, print }: Invocation<DropOptions>): Promise<boolean> {
  const report = await (await open()).drop(options);
  print(report, () => dropText(report.tables, options.yes ?? false));
  return report.ok;
}
