import { Cron } from "croner";

/** The first time after `after` that a cron pattern names, in `timezone`. Throws on a bad pattern. */
export function nextTick(pattern: string, after: Date, timezone: string): Date | undefined {
  return new Cron(pattern, { timezone }).nextRun(after) ?? undefined;
}

export function isCron(pattern: string): boolean {
  try {
    return !pattern.includes(":") && nextTick(pattern, new Date(), "UTC") !== undefined;
  } catch {
    return false;
  }
}
