import { DateTime } from "luxon";
import type { Duration } from "./durations.ts";
import type { ColumnType } from "./types.ts";

/** Milliseconds since 1970, as a value of a date or timestamp type in canonical text. */
export function timeText(ms: number, type: ColumnType): string {
  const iso = new Date(ms).toISOString();
  if (type.kind === "date") return iso.slice(0, 10);
  return iso.replace("T", " ").replace("Z", type.kind === "timestamptz" ? "+00" : "");
}

/** The inverse of `timeText`, cut to milliseconds. NaN for infinity and years BC. */
export function timeMs(text: string): number {
  return Date.parse(text.length === 10 ? text : `${text.replace(" ", "T").replace(/\+00$/, "")}Z`);
}

function offsetMs(ms: number, timezone: string): number {
  return timezone === "UTC" ? 0 : DateTime.fromMillis(ms, { zone: timezone, locale: "en-US" }).offset * 60_000;
}

/**
 * The earliest time that a clock in any of `timezones` shows from now on. It lies behind the present just before
 * daylight saving ends, when the clock is about to be set back.
 */
export function earliestWallClock(now: Date, timezones: readonly string[]): number {
  const ms = now.getTime();
  return ms + Math.min(...timezones.flatMap((zone) => [offsetMs(ms, zone), offsetMs(ms + 3 * 3_600_000, zone)]));
}

/**
 * The oldest value of a column that `keep` still covers. Spans of days or more start at midnight in `timezone`,
 * so the limit stands still within a day. `columnZone` is the zone of a zoneless column.
 */
export function horizonText(now: Date, keep: Duration, type: ColumnType, timezone: string, columnZone: string): string {
  const back = DateTime.fromJSDate(now, { zone: timezone }).minus({ [keep.unit]: keep.count });
  const ms = (["seconds", "minutes", "hours"].includes(keep.unit) ? back : back.startOf("day")).toMillis();
  const zone = { timestamptz: "UTC", date: timezone }[type.kind as string] ?? columnZone;
  return timeText(ms + offsetMs(ms, zone), type);
}

/** Machines that share a warehouse may differ by this much and both count as right. */
export const CLOCK_SLACK_MS = 300_000;

/** Whether a time that kakehi recorded is later than `now`, so that one of the two clocks was wrong. */
export const isAhead = (time: Date | undefined, now: Date): boolean => +(time ?? 0) > +now + CLOCK_SLACK_MS;
