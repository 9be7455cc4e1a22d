import { format, isDateFormat } from "numfmt";
import { BARE, type Cell, FAILED, QUOTED } from "./cells.ts";

/** A workbook keeps a date, a time of day and a duration alike, as a count of days. Only a cell's format tells. It also holds the leading zeros of a code. */
export type Shown = "number" | "date" | "duration" | { code: string };

/** What gives a cell's value its meaning. */
export interface Styles {
  /** By a cell's style number. */
  shown: Shown[];
  from1904: boolean;
}

const DAY_MS = 86_400_000;
const [START_1900, START_1904] = [Date.UTC(1899, 11, 30), Date.UTC(1904, 0, 1)];

/** Excel shows no date past the year 9999. */
const MAX_DAYS = 2_958_466;

/** The built-in formats of dates and times, which a workbook names by number alone: Western, East Asian and Thai. */
const BUILT_IN = [
  [14, 22],
  [45, 47],
  [27, 36],
  [50, 58],
  [71, 81],
] as const;
const BUILT_IN_DURATIONS = [46, 79];

/** A format of zeros and dashes, such as `00000`, `000-0000` or `"A-"0000`, after any condition or locale. */
const PADDED = /^(?:\[[^\]]*\])*(?:"[^"]*"|\\.)*00(?:[0 -]|\\[ -]|"[ -]")*(?:;|$)/;

export function shownBy(id: number, code: string | undefined): Shown {
  if (code !== undefined && PADDED.test(code)) return { code };
  if (code === undefined ? !BUILT_IN.some(([first, last]) => id >= first && id <= last) : !isDateFormat(code))
    return "number";
  const elapsed = code === undefined ? BUILT_IN_DURATIONS.includes(id) : /\[(h+|m+|s+)\]/i.test(code);
  return elapsed ? "duration" : "date";
}

const iso = (ms: number): string => new Date(ms).toISOString().replace(/(\.000)?Z$/, "");

const dateText = (text: string): string => text.replace(/T00:00:00$/, "").replace("T", " ");

function daysText(days: number, shown: Shown, from1904: boolean): string {
  const ms = Math.round(days * DAY_MS);
  if (shown === "duration" || (ms >= 0 && ms < DAY_MS)) {
    const hours = String(Math.floor(Math.abs(ms) / 3_600_000)).padStart(2, "0");
    return `${ms < 0 ? "-" : ""}${hours}${iso(Math.abs(ms) % DAY_MS).slice(13)}`;
  }
  // Excel counts a 29 February 1900, so the days before it are one later than their number says.
  return dateText(iso(ms + (from1904 ? START_1904 : START_1900 + (ms > 0 && ms < 60 * DAY_MS ? DAY_MS : 0))));
}

/** A workbook spells a character that XML cannot hold by its number. */
export const unescaped = (text: string): string =>
  text.includes("_x")
    ? text.replace(/_x([\da-f]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    : text;

/** A cell that holds its own value, given its type and style as the sheet states them. */
export function cellOf(value: string, type: string, style: number, { shown, from1904 }: Styles): Cell | undefined {
  if (value === "") return undefined;
  if (type === "e") return { text: value, mark: FAILED };
  if (type === "str" || type === "inlineStr") return { text: unescaped(value), mark: QUOTED };
  if (type === "b") return { text: String(/1|true/.test(value)), mark: BARE };
  if (type === "d") return { text: dateText(value.replace(/(\.0+)?Z?$/, "")), mark: BARE };
  const [number, kind] = [Number(value), shown[style] ?? "number"];
  if (typeof kind === "object") {
    if (Number.isSafeInteger(number) && number >= 0) return { text: format(kind.code, number).trim(), mark: QUOTED };
  } else if (kind !== "number" && Math.abs(number) < MAX_DAYS)
    return { text: daysText(number, kind, from1904), mark: BARE };
  // Excel writes 17 digits, where fewer stand for the same double.
  return { text: /^-?\d+$/.test(value) || Number.isNaN(number) ? value : String(number), mark: BARE };
}
