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
