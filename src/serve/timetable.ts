import type { TableConfig } from "../config/tables.ts";
import type { RunResult } from "../events.ts";
import { nextTick } from "../model/cron.ts";
import { captureWindow, dueSlot, nextOpening } from "../model/slots.ts";
import { isDated } from "../sync/snapshot/dated.ts";

const DAILY = "0 0 * * *";
const MINUTE_MS = 60_000;

/** A dated file can come at any time, so it is looked for this often. */
const DATED_FILES_MS = 5 * MINUTE_MS;

/** When a table is next due, in milliseconds since 1970. */
export function nextRunMs(table: TableConfig, after: Date, timezone: string): number {
  if (table.mode === "snapshot") return isDated(table) ? +after + DATED_FILES_MS : +nextOpening(after, table.calendar);
  const crons = [table.schedule ?? DAILY, table.mode === "incremental" ? table.reconcile : "never"];
  const ticks = crons
    .filter((cron) => !/^(auto|always|never)$/.test(cron))
    .map((cron) => nextTick(cron, after, timezone));
  return Math.min(...ticks.map((tick) => +(tick ?? Infinity)));
}

export const nextCompactionMs = (after: Date, timezone: string): number =>
  +(nextTick("30 3 * * *", after, timezone) as Date);

/**
 * When to try again a table that has been failing since `sinceMs`. Waiting as long again as it has failed for doubles
 * each wait. Bad data will not mend itself, so then only a snapshot, whose time runs out, is tried before its next turn.
 */
export function retryMs(table: TableConfig, { transient }: RunResult, sinceMs: number, now: Date): number {
  if (table.mode !== "snapshot" && !transient) return Infinity;
  const longest = table.mode === "snapshot" && transient ? MINUTE_MS / 2 : 5 * MINUTE_MS;
  const slot = table.mode === "snapshot" && dueSlot(now, table.calendar);
  const left = slot ? +captureWindow(slot, table.calendar).closes - +now : Infinity;
  return +now + Math.max(Math.min(+now - sinceMs, longest, left / 2), 1000);
}
