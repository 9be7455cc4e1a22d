import { DateTime } from "luxon";
import { type ColumnType, isInteger, isTemporal } from "../../model/types.ts";

/** What the config says of how a file writes its values. */
export interface SpellingOptions {
  date_format?: string;
  decimal_mark?: "." | ",";
}

/** How one column of one file writes its dates and numbers. */
export interface Spelling {
  /** Turns a value into the plain spelling, where it is not in that already. */
  date?: (text: string) => string;
  number?: (text: string) => string;
  /** Why the values cannot be read as dates, or as numbers, until an option settles it. */
  doubt?: { of: "date" | "number"; reason: string };
}

const DATE = /^(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d\d)(?:[ T,]+(\d.*))?$/;
const YEAR_FIRST = /^(\d{4}) ?[年.] ?(\d{1,2}) ?[月.] ?(\d{1,2})日?(?: *(\d.*))?$/;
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
function unambiguousDate(text: string): string {
  const [, year, month, day, time] = YEAR_FIRST.exec(text) ?? [];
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
function byFormat(format: string): (text: string) => string {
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

function dateSpelling(values: readonly string[], format: string | undefined): Spelling | undefined {
  const formatted = format && byFormat(format);
  if (formatted && values.some((value) => formatted(value) !== value)) return { date: formatted };
  if (values.some((value) => unambiguousDate(value) !== value)) return { date: unambiguousDate };
  const matches = values.map((value) => DATE.exec(value)).filter((match) => match !== null);
  // With dots and a short year, it is as likely a version number.
  if (matches.length === 0 || matches.some((match) => match[2] === "." && match[4]?.length === 2)) return undefined;
  const [dayFirst, monthFirst] = [1, 3].map((group) => matches.some((match) => Number(match[group]) > 12));
  const date = (text: string): string => {
    const [, first, , second, year, time] = DATE.exec(text) ?? [];
    return year ? plainDate(year.padStart(4, "20"), dayFirst ? second : first, dayFirst ? first : second, time) : text;
  };
  if (dayFirst !== monthFirst && matches.every((match) => match[4]?.length === 4)) return { date };
  const reason = "could be read as more than one date. Set `date_format`, such as DD/MM/YYYY or MM/DD/YYYY";
  return dayFirst && monthFirst ? undefined : { date, doubt: { of: "date", reason } };
}

/** By decimal mark: a number whose thousands, if they are grouped, are grouped by something else. */
const NUMBERS = {
  ".": /^-?(\d+|[1-9]\d{0,2}([, '\u00a0\u202f]\d{3})+)(\.\d+)?(e[+-]?\d+)?$/i,
  ",": /^-?(\d+|[1-9]\d{0,2}([. '\u00a0\u202f]\d{3})+)(,\d+)?(e[+-]?\d+)?$/i,
};

type Mark = keyof typeof NUMBERS;

/** The decimal marks under which every value is a number. */
const marksFor = (values: readonly string[]): Mark[] =>
  ([".", ","] as const).filter((mark) => values.every((value) => NUMBERS[mark].test(value)));

function numberSpelling(values: readonly string[], mark: Mark | undefined, commaSeparated: boolean): Spelling {
  const marks = marksFor(values);
  const reading = (decimal: Mark) => (text: string) =>
    NUMBERS[decimal].test(text) ? text.replace(/[,. '\u00a0\u202f]/g, (each) => (each === decimal ? "." : "")) : text;
  const chosen = marks.find((each) => each === mark) ?? marks[0];
  const punctuated = values.some((value) => /[^\d.e+-]/i.test(value));
  if (!chosen || (chosen === "." && !punctuated)) return {};
  // With commas between fields, "1,5" is as likely a list as a number, and "1.2.3" or "10.100.200.250" is neither.
  if (chosen === "," && chosen !== mark && !values.some((value) => value.includes(","))) return {};
  const doubtful =
    chosen !== mark &&
    values.some((value) => value.includes(",")) &&
    (marks.length > 1 || (chosen === "," && commaSeparated));
  const reason = 'could be read as more than one number. Set `decimal_mark` to "." or ","';
  return { number: reading(chosen), doubt: doubtful ? { of: "number", reason } : undefined };
}

/** The spelling of each column of a file, from a sample of its values. One column can settle another's decimal mark. */
export function findSpellings(
  columns: readonly (readonly string[])[],
  options: SpellingOptions,
  commaSeparated: boolean,
): Spelling[] {
  const evidence = new Set(
    columns
      .filter((values) => values.some((value) => /^[^.,]*[.,][^.]*$|,/.test(value)))
      .map(marksFor)
      .filter((marks) => marks.length === 1)
      .flat(),
  );
  if (commaSeparated) evidence.delete(",");
  const mark = options.decimal_mark ?? (evidence.size === 1 ? [...evidence][0] : undefined);
  return columns.map(
    (values) => dateSpelling(values, options.date_format) ?? numberSpelling(values, mark, commaSeparated),
  );
}

/** What a value must go through on its way into a column of `type`. */
export function spellingFor(
  { date, number, doubt }: Spelling,
  type: ColumnType,
): { plain?: (text: string) => string; doubt?: string } {
  const of = isTemporal(type) ? "date" : isInteger(type) || /^(decimal|float)/.test(type.kind) ? "number" : undefined;
  return { plain: of && { date, number }[of], doubt: of && doubt?.of === of ? doubt.reason : undefined };
}
