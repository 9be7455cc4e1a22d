import { looseName } from "../../model/names.ts";
import { byFormat, parseYearLast, unambiguousDate } from "./dates.ts";
import { isAmbiguous, isPlain, narrowed, parseNumber, plainNumber, type WrittenNumber } from "./numbers.ts";
import { type Conventions, type DateOrder, type DecimalMark, type FileTraits, together } from "./traits.ts";

/** What the config says of how a file writes its values, and what earlier files have proved. */
export interface SpellingOptions {
  date_format?: string;
  decimal_mark?: DecimalMark;
  nulls?: string[];
  traits?: FileTraits;
}

/** Among numbers or dates, these stand for no value, unless `nulls` says which do. */
export const NULL_WORDS = ["\\N", "NULL", "null", "Null", "(null)", "NA", "N/A", "n/a", "#N/A"];

/** How one column of one file writes its dates and numbers. It is plain data, so that other threads can have it. */
export interface Spelling {
  dateFormat?: string;
  /** These two are undefined where nothing has settled them. */
  dateOrder?: DateOrder;
  decimalMark?: DecimalMark;
  /** Commas separate the fields, so `2.500` is taken for 2.5, and `"1,5"` may be a list. */
  commaSeparated?: boolean;
  /** Nothing speaks against a decimal point. */
  assumesPoint?: boolean;
  unit?: string;
  /** Parentheses or a trailing minus would be part of a code here, not a sign. */
  plainSignsOnly?: boolean;
  /** The column's numbers have a percent sign in some of the table's files, and none in others. */
  sometimesPercent?: boolean;
}

/** A value that can be read in more than one way. */
export interface Doubt {
  /** One of those readings, which is enough to tell its type. */
  guess: string;
  reason: string;
}

/** Gives a value in its plain spelling, or as it is where it has none. */
export type Respell = (text: string) => string | Doubt;

const DATE_DOUBT = "could be read as more than one date. Set `date_format`, such as DD/MM/YYYY or MM/DD/YYYY";
const NUMBER_DOUBT = 'could be read as more than one number. Set `decimal_mark` to "." or ","';

export function dateReader({ dateFormat, dateOrder }: Spelling): Respell {
  const formatted = dateFormat === undefined ? undefined : byFormat(dateFormat);
  return (written) => {
    const stated = formatted?.(written) ?? written;
    if (stated !== written || written.length > 80) return stated;
    const text = narrowed(written);
    const date = parseYearLast(text);
    if (!date) return unambiguousDate(text);
    const plain = date.plain(dateOrder ?? date.proves ?? "dmy");
    return date.shortYear || !(dateOrder || date.symmetric) ? { guess: plain, reason: DATE_DOUBT } : plain;
  };
}

const IP_ADDRESS = /^[12]?\d\d?(\.[0-2]\d\d){3}$/;

/** The decimal mark that a number proves. An IP address proves nothing, nor does what may be a list. */
function markProvedBy({ marks, body, unit }: WrittenNumber, commaSeparated = false): DecimalMark | undefined {
  const unclear = IP_ADDRESS.test(body) || (commaSeparated && !unit && /^\d+,\d+$/.test(body));
  return marks.length === 1 && (marks[0] === "." || !unclear) ? marks[0] : undefined;
}

/** With `typed`, the config says that the column holds numbers, so any currency or sign will do. */
export function numberReader(spelling: Spelling, typed: boolean): Respell {
  let { decimalMark, unit } = spelling;
  return (text) => {
    const number = parseNumber(text);
    if (!number) return text;
    if (!typed) {
      // Amounts in two currencies would lose what tells them apart.
      if (number.unit !== "%") unit ??= number.unit;
      if ((number.unit && number.unit !== unit) || (number.oddSign && spelling.plainSignsOnly)) return text;
    }
    decimalMark ??= markProvedBy(number, spelling.commaSeparated);
    if (decimalMark) return number.marks.includes(decimalMark) ? plainNumber(number, decimalMark) : text;
    const guess = plainNumber(number, number.marks[0] as DecimalMark);
    if (number.body.includes(",")) return { guess, reason: NUMBER_DOUBT };
    if (!isAmbiguous(number)) return number.marks.includes(".") ? guess : text;
    return spelling.assumesPoint ? guess : { guess, reason: NUMBER_DOUBT };
  };
}

/** What the sample of one column shows by itself. */
interface Evidence extends Conventions {
  /** Its values are mostly of this kind. */
  kind: "date" | "number" | undefined;
  /** Some of them depend on a convention. */
  ambiguous: boolean;
  /** As in 950 and 2.500: no program prints both for fractions. */
  looksGrouped?: boolean;
  plainSignsOnly?: boolean;
}

const DATE_LIKE = /^[\d０-９]{4} ?[-/.年].*[-/.月]|^\d\d?[-/.]\d\d?[-/.]\d\d|^\d\d?[ -][a-z]{3}|^[a-z]{3}[a-z]*\.? \d/i;

const MAY_BE_NUMBER = /^(?:kr|zł)?[^a-z]{0,7}[\d０-９]/;

function evidenceOf(values: readonly string[], options: SpellingOptions, commaSeparated: boolean): Evidence {
  const isMost = ({ length }: { length: number }): boolean => length > 0 && length * 2 >= values.length;
  const formatted = options.date_format === undefined ? undefined : byFormat(options.date_format);
  const dates = values.filter((value) => DATE_LIKE.test(value) || (formatted && formatted(value) !== value));
  if (isMost(dates)) {
    const yearLast = dates.flatMap((value) => (/^\d{4}/.test(value) ? [] : (parseYearLast(narrowed(value)) ?? [])));
    const dateOrder = together(...yearLast.map(({ proves, shortYear }) => (shortYear ? undefined : proves)));
    return { kind: "date", dateOrder, ambiguous: yearLast.length > 0 };
  }
  // Of the plain numbers, one of each form says all that they can.
  const plain = values.filter(isPlain);
  const forms = [
    plain.find((value) => value.includes(".")),
    plain.find((value) => /^-?0*[1-9]\d*$/.test(value)),
    plain[0],
  ];
  const written = values
    .filter((value) => MAY_BE_NUMBER.test(value) && !isPlain(value))
    .flatMap((value) => parseNumber(value) ?? []);
  const numbers = [...forms.flatMap((value) => (value && parseNumber(value)) || []), ...written];
  if (!isMost({ length: plain.length + written.length }) || values.every((value) => IP_ADDRESS.test(value)))
    return { kind: undefined, ambiguous: false };
  const bare = numbers.some(({ unit, body }) => !unit && /[1-9]/.test(body));
  const unit = numbers.find((number) => number.unit)?.unit;
  return {
    kind: "number",
    decimalMark: together(...numbers.map((number) => markProvedBy(number, commaSeparated))),
    // Beside 12.5%, a bare 10 may be 10% or 1000%.
    unit: unit === "%" && bare ? undefined : unit,
    bare: bare || undefined,
    ambiguous: numbers.some((number) => /[.,]/.test(number.body)),
    looksGrouped:
      numbers.some(({ body }) => /^\d+$/.test(body) && body !== "0") &&
      numbers.some((number) => isAmbiguous(number) && /\.\d\d0$/.test(number.body)),
    plainSignsOnly: numbers.every(({ oddSign, unit: own, body }) => oddSign && !own && /^\d+$/.test(body)),
  };
}

const settled = <T extends string>(proof: T | "mixed" | undefined): T | undefined =>
  proof === "mixed" ? undefined : proof;

export interface SpelledColumn {
  spelling: Spelling;
  kind: Evidence["kind"];
  proved: Conventions;
  /** What other files prove can change how it is read. */
  dependent: boolean;
}

/**
 * The spelling of each column of a file, from a sample of its values. What a column proves by itself comes first. Failing
 * that, the file's other columns and the table's other files settle it, where they agree.
 */
export function findSpellings(
  columns: readonly { name: string; values: readonly string[] }[],
  options: SpellingOptions,
  commaSeparated: boolean,
): SpelledColumn[] {
  const found = columns.map(({ values }) => evidenceOf(values, options, commaSeparated));
  const known = new Map(Object.entries(options.traits?.columns ?? {}));
  // A decimal mark that is unusual with this separator holds only where files with this separator proved it.
  const isFromOtherWriter = !options.traits?.commaSeparated?.includes(commaSeparated);
  const convention = <K extends "decimalMark" | "dateOrder">(key: K) => {
    const inFile = settled(together(...found.map((each) => each[key])));
    const inTable = together(...[...known.values()].map((each) => each[key]));
    return (earlier: Conventions | undefined) => {
      if (inFile) return together(inFile, settled(earlier?.[key]));
      const proof = earlier?.[key] ?? inTable;
      return isFromOtherWriter && proof === (commaSeparated ? "," : ".") ? "mixed" : proof;
    };
  };
  const [markFor, orderFor] = [convention("decimalMark"), convention("dateOrder")];
  return found.map(({ kind, decimalMark, dateOrder, unit, bare, ambiguous, looksGrouped, plainSignsOnly }, field) => {
    const earlier = known.get(looseName(columns[field]?.name ?? ""));
    const others = markFor(earlier) as Conventions["decimalMark"];
    const spelling: Spelling = {
      dateFormat: options.date_format,
      dateOrder: settled(dateOrder ?? (orderFor(earlier) as Conventions["dateOrder"])),
      decimalMark: settled(decimalMark) ?? options.decimal_mark ?? (decimalMark ? undefined : settled(others)),
      commaSeparated,
      assumesPoint: commaSeparated && !looksGrouped && others !== "mixed",
      unit: earlier?.unit ?? unit,
      plainSignsOnly: plainSignsOnly && !earlier,
      sometimesPercent: unit === "%" ? earlier?.bare : bare && earlier?.unit === "%",
    };
    return {
      spelling,
      kind,
      proved: { decimalMark, dateOrder, unit, bare },
      dependent: ambiguous && !decimalMark && !dateOrder,
    };
  });
}
