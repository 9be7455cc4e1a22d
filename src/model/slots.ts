import { DateTime } from "luxon";
import { type Duration, durationMs } from "./durations.ts";

export type Period = "hour" | "day" | "month";

/**
 * One calendar period. A day is `2026-03-01` and a month is its first day. An hour is its start in UTC,
 * `2026-03-01T14:00:00Z`, because two hours share one local time when daylight saving ends. Slots sort as text.
 */
export type Slot = string;

/** The time within a period from which its capture is due. */
export interface TimeInPeriod {
  day: number;
  hour: number;
  minute: number;
}

export interface Calendar {
  timezone: string;
  every: Period;
  at: TimeInPeriod;
  label: "current" | "previous";
  window?: Duration;
}

const HOUR_MS = 3_600_000;

function inZone(ms: number, timezone: string): DateTime {
  // A fixed locale spares luxon the slow look-up of the machine's.
  return DateTime.fromMillis(ms, { zone: timezone, locale: "en-US" });
}

function periodStart(ms: number, { every, timezone }: Calendar): DateTime {
  const time = inZone(ms, timezone);
  if (every !== "hour") return time.startOf(every);
  // Hours keep January's phase all year, so that none repeats or is cut short when daylight saving moves the clock.
  const phase = time.startOf("year").offset * 60_000;
  return inZone(Math.floor((ms + phase) / HOUR_MS) * HOUR_MS - phase, timezone);
}

function nextStart(start: DateTime, calendar: Calendar): DateTime {
  // Noon lies in the next day even where daylight saving skips or repeats midnight.
  const later = calendar.every === "hour" ? start.plus(HOUR_MS) : start.plus({ [calendar.every]: 1, hours: 12 });
  return periodStart(later.toMillis(), calendar);
}

function previousStart(start: DateTime, calendar: Calendar): DateTime {
  return periodStart(start.toMillis() - 1, calendar);
}

function slotOf(start: DateTime, every: Period): Slot {
  return every === "hour"
    ? new Date(start.toMillis()).toISOString().replace(".000", "")
    : (start.toISODate() as string);
}

function startOf(slot: Slot, calendar: Calendar): DateTime {
  return DateTime.fromISO(slot, { zone: calendar.timezone, locale: "en-US" });
}

/** From when until when a capture counts for `slot`. */
export function captureWindow(slot: Slot, calendar: Calendar): { opens: Date; closes: Date } {
  const own = startOf(slot, calendar);
  const start = calendar.label === "previous" ? nextStart(own, calendar) : own;
  const end = nextStart(start, calendar);
  const { day, hour, minute } = calendar.at;
  // A time that daylight saving skips resolves to just after the gap, so the capture runs late, not never.
  const opens = (
    calendar.every === "hour" ? start.plus({ minutes: minute }) : start.plus({ days: day - 1 }).set({ hour, minute })
  ).toMillis();
  let closes = end.toMillis();
  if (calendar.window) closes = opens + durationMs(calendar.window);
  else if (calendar.label === "previous") closes = opens + (end.toMillis() - start.toMillis()) / 4;
  return { opens: new Date(opens), closes: new Date(closes) };
}

/** The newest slot whose window has opened. */
export function newestOpenedSlot(now: Date, calendar: Calendar): Slot {
  let start = periodStart(now.getTime(), calendar);
  while (captureWindow(slotOf(start, calendar.every), calendar).opens > now) start = previousStart(start, calendar);
  return slotOf(start, calendar.every);
}

/** The slot that a capture taken now counts for, if any. */
export function dueSlot(now: Date, calendar: Calendar): Slot | undefined {
  const slot = newestOpenedSlot(now, calendar);
  return now < captureWindow(slot, calendar).closes ? slot : undefined;
}

export function nextSlot(slot: Slot, calendar: Calendar): Slot {
  return slotOf(nextStart(startOf(slot, calendar), calendar), calendar.every);
}

/** When the next capture comes due. */
export function nextOpening(now: Date, calendar: Calendar): Date {
  return captureWindow(nextSlot(newestOpenedSlot(now, calendar), calendar), calendar).opens;
}

/** The slots from `first` on whose window has closed without a capture. */
export function missedSlots(captured: readonly Slot[], now: Date, calendar: Calendar): Slot[] {
  const held = new Set(captured);
  const [last, open] = [newestOpenedSlot(now, calendar), dueSlot(now, calendar)];
  const missed: Slot[] = [];
  for (let slot = captured.toSorted()[0]; slot && slot <= last; slot = nextSlot(slot, calendar)) {
    if (!held.has(slot) && slot !== open) missed.push(slot);
  }
  return missed;
}

/** Reads a slot as a user types it. Undefined if it is no date, or too coarse to name one slot. */
export function parseSlot(text: string, calendar: Calendar): Slot | undefined {
  const shape = { hour: /^\d{4}-\d\d-\d\d[T ]\d\d/, day: /^\d{4}-\d\d-\d\d$/, month: /^\d{4}-\d\d(-\d\d)?$/ };
  const time = startOf(text.replace(" ", "T"), calendar);
  if (!shape[calendar.every].test(text) || !time.isValid) return undefined;
  return slotOf(periodStart(time.toMillis(), calendar), calendar.every);
}

/** The local day (`2026-03-01`) or month (`2026-03`) that a slot lies in, or the slot itself for `hour`. */
export function periodOf(slot: Slot, period: Period, timezone: string): string {
  if (period === "hour") return slot;
  const day = slot.includes("T") ? (inZone(Date.parse(slot), timezone).toISODate() as string) : slot;
  return period === "day" ? day : day.slice(0, 7);
}

/** `202603`, `20260301` or `2026030114`. */
export function slotDigits(slot: Slot, every: Period): string {
  return slot.replace(/\D/g, "").slice(0, { month: 6, day: 8, hour: 10 }[every]);
}

/** The inverse of `slotDigits`. */
export function slotOfDigits(digits: string, calendar: Calendar): Slot | undefined {
  const [, year, month, day = "01", hour] = /^(\d{4})(\d\d)(\d\d)?(\d\d)?$/.exec(digits) ?? [];
  // Where hours start at half past in UTC, the last minute of the hour named lies in the slot that starts in it.
  const slot = parseSlot(`${year}-${month}-${day}${hour ? `T${hour}:59Z` : ""}`, calendar);
  return slot && slotDigits(slot, calendar.every) === digits ? slot : undefined;
}
