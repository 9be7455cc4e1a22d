import { count, duration } from "../display/amounts.ts";
import type { CompactOptions } from "../operations/compact.ts";
import type { Invocation } from "./invocation.ts";
import { failures, headings, table } from "./text.ts";

export async function main({ open, options, print }: Invocation<CompactOptions>): Promise<boolean> {
  const report = await (await open()).compact(options);
  const rows = report.tables.map((result) => [
    result.table,
    result.mode,
    count(result.deleted),
    count(result.expired.length),
    duration(result.seconds),
  ]);
  print(
    report,
    () => table(headings("table", "mode", ">rows removed", ">slots removed", ">time"), rows) + failures(report.tables),
  );
  return report.ok;
}
