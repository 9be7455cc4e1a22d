import { DateTime } from "luxon";
import type { DateOrder } from "./traits.ts";

const DATE = /^(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d\d)(?:[ T,]+(\d.*))?$/;
const YEAR_FIRST = /^(\d{4}) ?[年.] ?(\d{1,2}) ?[月.] ?(\d{1,2})日?(?: *(\d.*))?$/;
const TWELVE_HOUR = /^(\d{4})[/-](\d{1,2})[/-](\d{1,2})[ T](\d.*[ap]m)$/i;
const NAMED_MONTH = /^(?:(\d{1,2})[ -]([a-z]{3})[a-z]*|([a-z]{3})[a-z]*\.? (\d{1,2})),?[ -](\d{4})(?:[ ,]+(\d.*))?$/i;
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

function plainDate(
  year: string | undefined,
  month: string | number | undefined,
  day: string | undefined,
  time: string | undefined,
): string {
  const clock = time?.replace(
    /^(\d\d?)(.*?) ?([ap])m$/i,
    (_, hour, rest, half) => `${(hour % 12) + (/p/i.test(half) ? 12 : 0)}${rest}`,
  );
  return `${year}-${month}-${day}${clock ? ` ${clock}` : ""}`;
}

/** The spellings that can only be read one way. */
export function unambiguousDate(text: string): string {
  const [, year, month, day, time] = YEAR_FIRST.exec(text) ?? TWELVE_HOUR.exec(text) ?? [];
  if (year) return plainDate(year, month, day, time);
  const named = NAMED_MONTH.exec(text);
  return named
    ? plainDate(
        named[5],
        MONTHS.indexOf((named[2] ?? named[3] ?? "").toLowerCase()) + 1,
        named[1] ?? named[4],
        named[6],
      )
    : text;
}

/** Takes `DD/MM/YYYY`, `dd/MM/yyyy` and `%d/%m/%Y` alike. A time of day may follow the date. */
export function byFormat(format: string): (text: string) => string {
  const percent: Record<string, string> = { Y: "yyyy", y: "yy", m: "M", d: "d", b: "MMM", B: "MMMM" };
  const [datePart = ""] = format.split(/[ T](?=%?[HhI])/);
  const pattern = datePart.includes("%")
    ? datePart.replace(/%(\w)/g, (_, letter) => percent[letter] ?? letter)
    : datePart
        .toLowerCase()
        .replaceAll("m", "M")
        .replace(/(?<![a-z])(dd|MM)(?![a-z])/gi, (pair) => pair[0] as string);
  const known = new Map<string, string | null>();
  return (text) => {
    const [, date = "", time] = /^(.*?)(?:[ T,]+(\d\d?:.*))?$/s.exec(text) as RegExpExecArray;
    // Parsing by a pattern is slow, and a file has few distinct days.
    if (!known.has(date) && known.size < 100_000)
      known.set(date, DateTime.fromFormat(date, pattern, { zone: "UTC", locale: "en-US" }).toISODate());
    const [year, month, day] =
      (known.get(date) ?? DateTime.fromFormat(date, pattern, { zone: "UTC", locale: "en-US" }).toISODate())?.split(
        "-",
      ) ?? [];
    return year ? plainDate(year, month, day, time) : text;
  };
}

/** A date with its year last, and its day and month as numbers. */
export interface YearLast {
  /** The order that it proves, as one of its numbers is past 12. */
  proves: DateOrder | undefined;
  /** The order makes no difference to it. */
  symmetric: boolean;
  /** With two digits, the first number may be the year as well. */
  shortYear: boolean;
  plain(order: DateOrder): string;
}

export function parseYearLast(text: string): YearLast | undefined {
  const [, first, separator, second, year, time] = DATE.exec(text) ?? [];
  // With dots and a short year, it is as likely a version number.
  if (!year || (separator === "." && year.length === 2)) return undefined;
  const [a, b, fullYear] = [Number(first), Number(second), year.padStart(4, "20")];
  return {
    proves: a > 12 === b > 12 ? undefined : a > 12 ? "dmy" : "mdy",
    symmetric: a === b,
    shortYear: year.length === 2,
    plain: (order) =>
      order === "dmy" ? plainDate(fullYear, second, first, time) : plainDate(fullYear, first, second, time),
  };
}
