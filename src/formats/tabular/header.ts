import { looseName } from "../../model/names.ts";
import { FAILED, FileProblem, type SampleRow } from "./cells.ts";
import { parseNumber } from "./numbers.ts";
import { NULL_WORDS } from "./spelling.ts";

export interface HeaderOptions {
  header?: boolean | string[];
  skip?: number;
}

export interface Header {
  /** By field. Undefined for one that has neither a name nor values. */
  names: (string | undefined)[];
  /** The records up to this line are no data. */
  line: number;
  /** The record that holds the names, where the file has one. */
  row?: SampleRow;
}

// DOS ends a text with Ctrl-Z.
export const isBlank = ({ cells }: SampleRow): boolean => cells.every(({ text }) => !text.trim() || text === "\x1a");

export const textsOf = ({ cells }: SampleRow): string[] => cells.map(({ text }) => text.trim());

const filled = (row: SampleRow): number => textsOf(row).filter(Boolean).length;

export const looksLikeData = (text: string): boolean =>
  /^(-?\d[\d.,:/ T+-]*(Z|UTC)?|\d{4}年\d\d?月\d\d?日.*|true|false)$/i.test(text) || parseNumber(text) !== undefined;

/** A year, a month or a day, which heads a column of a cross table. */
const PERIOD = /^(19|20)\d\d([-/.]\d\d?){0,2}$/;

/** Words that name a column of numbers or dates far more often than they stand in one. */
const USUAL_NAME = /(^|[\s_])(id|no|qty|quantity|amount|price|date|day|count|value|number|sales)$|[数額日価号]/i;

/** The same for columns of text, which show nothing else about the record above them. */
const USUAL_TEXT_NAME =
  /(^|[\s_])(id|name|city|country|address|e-?mail|role|status|type|category|code|description)$|^(氏名|名前|名称|住所|区分|備考)$/i;

const usualNames = (row: SampleRow): number => new Set(textsOf(row).filter((text) => USUAL_TEXT_NAME.test(text))).size;

/** How far down a header is looked for, and how many records show what its columns hold. */
const [MOST_ABOVE, ENOUGH_BELOW] = [30, 50];

const valuesIn = (rows: readonly SampleRow[], field: number): string[] =>
  rows
    .slice(0, ENOUGH_BELOW)
    .map(({ cells }) => cells[field]?.text.trim() ?? "")
    .filter((text) => text && !NULL_WORDS.includes(text));

/** The fields of `row` below which stand numbers or dates. */
function typedFields(row: SampleRow, below: readonly SampleRow[]): number[] {
  return [...row.cells.keys()].filter((field) => {
    const values = valuesIn(below, field);
    return values.filter(looksLikeData).length > values.length * 0.6;
  });
}

/** Whether a record has a value that is like those below it: a number, a date, a code of their pattern or an address. */
function hasData(row: SampleRow, below: readonly SampleRow[]): boolean {
  const pattern = (text: string): string => (/^\S+@\S+\.\w+$/.test(text) ? "@" : text.replace(/\d/g, "9"));
  return textsOf(row).some((text, field) => {
    if (!/[\d@０-９]|^(true|false)$/i.test(text)) return false;
    const values = valuesIn(below, field);
    if (PERIOD.test(text)) return values.length > 0 && values.every((value) => PERIOD.test(value));
    return looksLikeData(text) || (values.length > 0 && values.every((value) => pattern(value) === pattern(text)));
  });
}

/** Whether a record shows itself to be a header: it has a word over each column of numbers or dates. */
export function isHeaderOver(row: SampleRow, below: readonly SampleRow[]): boolean {
  if (hasData(row, below)) return false;
  const [texts, typed] = [textsOf(row), typedFields(row, below)];
  return (
    typed.length > 0 &&
    typed.every((field) => (texts[field] || field === 0) && !NULL_WORDS.includes(texts[field] ?? ""))
  );
}

export function requireDistinct(names: readonly (string | undefined)[], line: number | undefined): void {
  const seen = new Map<string, string>();
  for (const name of names.filter((each) => each !== undefined)) {
    const other = seen.get(looseName(name));
    if (other)
      throw new FileProblem(
        line,
        `the columns "${other}" and "${name}" have the same name but for case and spacing. Rename one in the file${line ? `, or list the names under \`header\`, with \`skip: ${line}\`` : ""}.`,
      );
    seen.set(looseName(name), name);
  }
}

const skipFix = ({ line }: SampleRow): string =>
  `Set \`skip\` to the number of lines above the header (${line - 1} if this is it)`;

/** A first column with no name is a row index, as R and pandas write one. */
const hasIndex = (row: SampleRow, width: number): boolean => width > 1 && !textsOf(row)[0] && filled(row) >= width - 1;

/** A record further down that looks more like the header than the one at `index`. */
function rivalOf(rows: readonly SampleRow[], index: number, width: number): SampleRow | undefined {
  const first = rows[index] as SampleRow;
  const isOdd = filled(first) < width && !hasIndex(first, width);
  const isPlausible = !isOdd && !hasData(first, rows.slice(index + 1));
  for (let at = index + 1; at < Math.min(rows.length, index + MOST_ABOVE) && width > 1; at++) {
    const [row, below] = [rows[at] as SampleRow, rows.slice(at + 1, at + 1 + ENOUGH_BELOW)];
    const texts = textsOf(row);
    if (filled(row) < width || texts.join() === textsOf(first).join()) continue;
    if (!isHeaderOver(row, below)) {
      // A list of another table's columns has such words in its later records too.
      const standsOut = (): boolean => usualNames(first) === 0 && below.every((each) => usualNames(each) === 0);
      if (usualNames(row) > Math.max(1, width / 2) && below.length > 0 && standsOut()) return row;
      // Below a plausible header, a whole record that is no header is data.
      if (isPlausible) return undefined;
      continue;
    }
    const typed = typedFields(row, below);
    if (!isPlausible || typed.length > 1 || typed.some((field) => USUAL_NAME.test(texts[field] ?? ""))) return row;
  }
  return undefined;
}

/** The place of the header among `rows`. Where two readings are possible, it fails. */
function locateHeader(rows: readonly SampleRow[], width: number, trusted: boolean): number {
  // A title has one or two cells, and at most half as many as the table.
  const index = rows.findIndex((row) => filled(row) > Math.min(2, width / 2) || hasIndex(row, width));
  const [row, above, below] = [rows[index], rows[index - 1], rows.slice(index + 1)];
  if (!row || trusted) return index;
  const rival = rivalOf(rows, index, width);
  if (rival) {
    const between = rows.slice(index, rows.indexOf(rival));
    const typed = typedFields(rival, rows.slice(rows.indexOf(rival) + 1));
    const isNote = (each: SampleRow): boolean =>
      (filled(each) < width && !hasIndex(each, width) && each.cells.length < rival.cells.length) ||
      (filled(each) < width - 1 && !typed.every((field) => looksLikeData(textsOf(each)[field] ?? "")));
    if (between.every(isNote)) return rows.indexOf(rival);
    throw new FileProblem(
      row.line,
      `either this or line ${rival.line} is the header. Set \`skip\` to the number of lines above it: ${row.line - 1} or ${rival.line - 1}.`,
      hasData(row, below) && between.length === 1 ? { skip: rival.line - 1 } : undefined,
    );
  }
  if (hasData(row, below)) {
    const typed = typedFields(row, below);
    const isRecord =
      index === 0 &&
      typed.length > 0 &&
      !isScale(row) &&
      textsOf(row).every((text, field) => !text || looksLikeData(text) === typed.includes(field));
    throw new FileProblem(
      row.line,
      `this should be the header, but it looks like data. ${skipFix(row)}. For a file with none, set \`header\` to false or to a list of names.`,
      isRecord ? { header: false } : undefined,
    );
  }
  if (above?.line === row.line - 1 && width === 2 && index === 1 && !isHeaderOver(row, below)) {
    throw new FileProblem(
      above.line,
      `this may be a title, or the header itself. Set \`skip: ${above.line}\` if it is a title, or \`skip: ${above.line - 1}\` if it is the header.`,
    );
  }
  return index;
}

const isRule = (row: SampleRow): boolean =>
  textsOf(row).every((text) => /^[-=+]*$/.test(text)) && /[-=]{3}/.test(textsOf(row).join());

/** Whether a record has words over several columns of numbers or dates, or over one and nowhere else. */
function isUnits(row: SampleRow, header: SampleRow, below: readonly SampleRow[]): boolean {
  const texts = textsOf(row);
  if (texts.length < 2 || hasData(row, below) || looseName(texts.join()) === looseName(textsOf(header).join()))
    return false;
  const words = typedFields(row, below).filter(
    (field) => /\p{L}|[%$€£¥]/u.test(texts[field] ?? "") && !NULL_WORDS.includes(texts[field] as string),
  );
  return (
    row.cells.every(({ mark }) => mark < FAILED) &&
    (words.length > 1 || (words.length === 1 && texts.filter((text) => text && text !== "-").length === 1))
  );
}

/** What the first row of a file that is said to have no header looks like. `skip` says where the data starts. */
export function startOf(
  [first, ...below]: readonly SampleRow[],
  { skip }: HeaderOptions,
): "header" | "data" | undefined {
  if (!first || skip !== undefined) return undefined;
  if (hasData(first, below)) return "data";
  return isHeaderOver(first, below) ? "header" : undefined;
}

/** Where the skipped lines hold the names that `header` lists, they must be in that order, with no data below them. */
function guardSkipped(skipped: readonly SampleRow[], names: readonly string[], rows: readonly SampleRow[]): void {
  const listed = names.map(looseName);
  const namesIn = (row: SampleRow): string[] => textsOf(row).map(looseName);
  const at = skipped.findIndex((row) => listed.length > 1 && listed.every((name) => namesIn(row).includes(name)));
  const own = skipped[at];
  if (!own) return;
  if (listed.some((name, field) => namesIn(own)[field] !== name))
    throw new FileProblem(
      own.line,
      "these are the names under `header`, in another order. Correct the file or the list.",
    );
  const data = skipped.slice(at + 1).find((row) => filled(row) === names.length && hasData(row, rows));
  if (data)
    throw new FileProblem(
      data.line,
      "`skip` leaves out this line, but it looks like data. Correct the file, or `skip`.",
    );
}

/** Whether a record may head a cross table, with a name and then sizes, ages or days in order. */
function isScale(row: SampleRow): boolean {
  const [name = "", ...steps] = textsOf(row);
  const rises = (step: string, index: number): boolean =>
    looksLikeData(step) && step.localeCompare(steps[index - 1] ?? "", "en", { numeric: true }) > 0;
  return !looksLikeData(name) && steps.length > 1 && steps.every(rises);
}

/** Finds the header among a file's first records. With `skip`, it is simply the first record after that many lines. */
export function findHeader(sample: readonly SampleRow[], { header, skip }: HeaderOptions): Header | undefined {
  const above = Math.max(skip ?? 0, sample[0]?.line === 1 && /^sep=.?$/.test(sample[0].cells[0]?.text ?? "") ? 1 : 0);
  const rows = sample.filter((row) => row.line > above && !isBlank(row));
  if (Array.isArray(header)) {
    requireDistinct(header, undefined);
    guardSkipped(
      sample.filter((row) => row.line <= above),
      header,
      rows,
    );
    return { names: header, line: above };
  }
  if (header === false)
    return rows[0] && { names: rows[0].cells.map((_, field) => `column_${field + 1}`), line: above };

  const widths = rows
    .slice(0, 100)
    .map(filled)
    .sort((a, b) => b - a);
  // The widest record alone could be a ragged one.
  const width = widths[widths.length > 2 ? 1 : 0] ?? 0;
  const index = skip === undefined ? locateHeader(rows, width, header === true) : 0;
  const [row, next] = [rows[index], rows[index + 1]];
  if (!row) return undefined;
  if (row.cells.some(({ mark }) => mark >= FAILED))
    throw new FileProblem(
      row.line,
      "a name in the header is a formula with no value. Open the workbook, correct it and save it.",
    );
  const names = textsOf(row).map((text, field) => {
    if (text) return text;
    if (!rows.slice(index + 1).some(({ cells }) => cells[field]?.text.trim())) return undefined;
    if (skip === undefined && field > 0 && !header)
      throw new FileProblem(
        row.line,
        `this should be the header, but field ${field + 1} has no name. ${skipFix(row)}.`,
      );
    return `column_${field + 1}`;
  });
  requireDistinct(names, row.line);
  if (next && !header && !isRule(next) && isUnits(next, row, rows.slice(index + 2))) {
    throw new FileProblem(
      next.line,
      `this looks like a second line of the header, such as units. List the names under \`header\`, with \`skip: ${next.line}\`. If it is data, set \`header: true\`.`,
      { header: names.map((name, field) => name ?? `column_${field + 1}`), skip: next.line },
    );
  }
  // Database clients draw a line under the header.
  return { names, row, line: next && isRule(next) ? next.line : row.line };
}
