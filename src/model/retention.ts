import { type Calendar, type Period, periodOf, type Slot } from "./slots.ts";

export interface SlotRetention {
  hourly?: number;
  daily?: number;
  monthly?: number;
}

export const TIERS: [keyof SlotRetention, Period][] = [
  ["hourly", "hour"],
  ["daily", "day"],
  ["monthly", "month"],
];

/**
 * The slots that `retention` no longer keeps, oldest first. It counts periods that hold a snapshot and reads no
 * clock, so neither an outage nor a wrong date can wipe history.
 */
export function expiredSlots(slots: readonly Slot[], retention: SlotRetention | undefined, calendar: Calendar): Slot[] {
  if (!retention) return [];
  const newestFirst = slots.toSorted().reverse();
  const kept = new Set(newestFirst.slice(0, 1));
  for (const [tier, period] of TIERS) {
    const count = retention[tier];
    if (!count) continue;
    const lastOfEach = new Map<string, Slot>();
    for (const slot of newestFirst) {
      const name = periodOf(slot, period, calendar.timezone);
      if (!lastOfEach.has(name)) lastOfEach.set(name, slot);
    }
    // A period longer than a slot is unfinished while it holds the newest slot, so it does not count yet.
    const unfinished = period === calendar.every ? 0 : 1;
    for (const slot of [...lastOfEach.values()].slice(0, count + unfinished)) kept.add(slot);
  }
  return newestFirst.filter((slot) => !kept.has(slot)).reverse();
}

/** After a gap this long, one slot may as well come of a wrong clock as of an outage. */
const LONG_GAP_MS = 366 * 86_400_000;

/** The slots, oldest first, that count for `retention`. One that follows a very long gap waits for the next to do so. */
export function countedSlots(slots: readonly Slot[]): readonly Slot[] {
  const [newest, before] = [slots.at(-1), slots.at(-2)];
  return newest && before && Date.parse(newest) - Date.parse(before) > LONG_GAP_MS ? slots.slice(0, -1) : slots;
}

export const hasShrunk = (before: number, after: number): boolean => after < before / 2;

/** Each slot that has under half the rows of the one captured before it, and that one. They are given oldest first. */
export function shrinkages<S extends { rows: number }>(slots: readonly S[]): { before: S; after: S }[] {
  return slots.flatMap((after, index) => {
    const before = slots[index - 1];
    return before && hasShrunk(before.rows, after.rows) ? [{ before, after }] : [];
  });
}
