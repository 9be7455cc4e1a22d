import { count, duration } from "../display/amounts.ts";
import type { Selection } from "../operations/select.ts";
import type { TableStatus } from "../operations/status.ts";
import { calendars } from "./calendar.ts";
import type { Invocation } from "./invocation.ts";
import { statusCell } from "./run.ts";
import { type Cell, failures, headings, table } from "./text.ts";

const ago = (time: string | null): string =>
  time ? `${duration(Math.max(Date.now() - Date.parse(time), 0) / 1000)} ago` : "-";

function freshness({ stale, synced_at, error }: TableStatus): Cell {
  if (!synced_at) return { text: error ? "unknown" : "never synced", colour: "yellow" };
  return stale ? { text: "stale", colour: "red" } : { text: "fresh", colour: "green" };
}

export function statusText(tables: readonly TableStatus[]): string {
  const rows = tables.map((status) => [
    status.table,
    status.mode,
    freshness(status),
    status.rows === null ? "-" : count(status.rows),
    ago(status.synced_at),
    ago(status.reconciled_at),
    status.last_run ? statusCell(status.last_run.status) : "-",
  ]);
  const errors = failures(
    tables.map(({ table: name, error, last_run }) => ({ table: name, error: error ?? last_run?.error })),
  );
  return (
    table(headings("table", "mode", "state", ">rows", ">synced", ">reconciled", "last run"), rows) +
    calendars(tables) +
    errors
  );
}

export async function main({ open, options, print }: Invocation<Selection>): Promise<boolean> {
  const report = await (await open()).status(options);
  print(report, () => statusText(report.tables));
  return report.ok;
}
