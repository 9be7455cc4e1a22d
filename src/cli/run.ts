import { bytes, count, duration } from "../display/amounts.ts";
import type { Report, RunResult, RunStatus } from "../events.ts";
import type { RunOptions } from "../operations/run.ts";
import type { Invocation } from "./invocation.ts";
import { type Cell, type Colour, failures, headings, table } from "./text.ts";

const COLOURS: Record<RunStatus, Colour> = {
  ok: "green",
  up_to_date: "gray",
  spooled: "yellow",
  locked: "yellow",
  failed: "red",
};

export const statusCell = (status: RunStatus): Cell => ({ text: status.replaceAll("_", " "), colour: COLOURS[status] });

export function runText({ tables }: Report<RunResult>): string {
  const columns = headings(
    "table",
    "mode",
    "status",
    ">read",
    ">inserted",
    ">updated",
    ">deleted",
    ">received",
    ">time",
  );
  const rows = tables.map((result) => [
    result.table,
    result.slot ? `${result.mode} ${result.slot}` : result.mode,
    statusCell(result.status),
    ...[result.read, result.inserted, result.updated, result.deleted].map(count),
    bytes(result.bytes),
    duration(result.seconds),
  ]);
  const missed = tables
    .filter((result) => result.cursor_missed > 0)
    .map((result) => [result.table, count(result.cursor_missed)]);
  const mended =
    missed.length > 0 ? `\n\n${table(headings("table", ">rows mended that the cursor did not show"), missed)}` : "";
  return table(columns, rows) + mended + failures(tables);
}

export async function main({ open, options, print }: Invocation<RunOptions>): Promise<boolean> {
  const report = await (await open()).run(options);
  print(report, () => runText(report));
  return report.ok;
}
