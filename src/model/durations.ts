export type DurationUnit = "seconds" | "minutes" | "hours" | "days" | "weeks" | "months" | "years";

export interface Duration {
  count: number;
  unit: DurationUnit;
}

const UNITS: Record<DurationUnit, { spelling: RegExp; seconds: number }> = {
  seconds: { spelling: /^s(ec(ond)?s?)?$/, seconds: 1 },
  minutes: { spelling: /^m(in(ute)?s?)?$/, seconds: 60 },
  hours: { spelling: /^h(rs?|ours?)?$/, seconds: 3600 },
  days: { spelling: /^d(ays?)?$/, seconds: 86_400 },
  weeks: { spelling: /^w(eeks?)?$/, seconds: 7 * 86_400 },
  months: { spelling: /^mo(nths?)?$/, seconds: 31 * 86_400 },
  years: { spelling: /^y(ears?)?$/, seconds: 366 * 86_400 },
};

export function parseDuration(text: string): Duration | undefined {
  const match = /^(\d{1,7}) *([a-z]+)$/.exec(text.trim().toLowerCase());
  const unit = (Object.keys(UNITS) as DurationUnit[]).find((each) => UNITS[each].spelling.test(match?.[2] ?? ""));
  return match && unit ? { count: Number(match[1]), unit } : undefined;
}

/** Months and years count at their longest. */
export function durationMs(duration: Duration): number {
  return duration.count * UNITS[duration.unit].seconds * 1000;
}
