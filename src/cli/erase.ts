import { count } from "../display/amounts.ts";
import type { EraseOptions, EraseResult } from "../operations/erase.ts";
import type { Invocation } from "./invocation.ts";
import { failures, headings, table } from "./text.ts";

function releaseText(tables: readonly EraseResult[], { key, yes }: EraseOptions): string {
  const rows = tables.map(({ table: name, released = 0 }) => [name, count(released)]);
  const lifted =
    key || yes ? "These holds have been lifted." : "Nothing has been lifted. Add --yes to lift all these holds.";
  const verdict = tables.some(({ released }) => released) ? lifted : "No hold was found.";
  return `${table(headings("table", ">holds"), rows)}\n\n${verdict}${failures(tables)}`;
}

function eraseText(tables: readonly EraseResult[], { yes, historyOnly }: EraseOptions): string {
  const rows = tables.map(({ table: name, rows: { table: own, archive, slots, spool } }) => [
    name,
    ...[own, archive, slots, spool].map(count),
  ]);
  const found = tables.some((result) => Object.values(result.rows).some(Boolean));
  const held = yes && !historyOnly ? " While the source has such rows, runs hold them back." : "";
  const done = yes ? "These rows have been erased." : "Nothing has been erased. Add --yes to erase these rows.";
  const verdict =
    found || tables.every(({ error }) => !error) ? `\n\n${found ? done : "No row has that key."}${held}` : "";
  return (
    table(headings("table", ">in the table", ">in its archive", ">in slots", ">in the spool"), rows) +
    verdict +
    failures(tables)
  );
}

export async function main({ open, options, print }: Invocation<EraseOptions>): Promise<boolean> {
  const report = await (await open()).erase(options);
  print(report, () => (options.release ? releaseText : eraseText)(report.tables, options));
  return report.ok;
}
