import { nextTick } from "./cron.ts";
import type { Calendar } from "./slots.ts";

const HOUR_MS = 3_600_000;

/**
 * How old a sync at `synced` may grow where `fresh_within` does not say: a day, or until the next one is due where that
 * is longer, and an hour for it to finish. A short `schedule` does not shorten this, as cron may be what runs kakehi.
 */
export function allowedAgeMs(
  { schedule, calendar }: { schedule?: string; calendar?: Calendar },
  synced: Date,
  timezone: string,
): number {
  if (calendar) return { hour: 1, day: 24, month: 31 * 24 }[calendar.every] * HOUR_MS + HOUR_MS;
  const next = schedule && schedule !== "never" ? nextTick(schedule, synced, timezone) : undefined;
  return Math.max(+(next ?? 0) - +synced, 24 * HOUR_MS) + HOUR_MS;
}
