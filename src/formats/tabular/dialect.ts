import { BARE, FileProblem, type SampleRow, sampleOf } from "./cells.ts";
import { type CsvDialect, CsvStream } from "./csv.ts";
import { isBlank, isHeaderOver } from "./header.ts";
import { parseNumber } from "./numbers.ts";

export interface DialectOptions {
  delimiter?: string;
  /** `none`, or a character. So is `escape`. */
  quote?: string;
  escape?: string;
  skip?: number;
  footer?: number | "auto";
  header?: boolean | string[];
}

/** The start of a file's text. */
export interface Head {
  text: string;
  whole: boolean;
}

/** For a file of one column, whose values may hold any of the usual separators. */
const NO_DELIMITER = "\x1f";

interface Trial {
  dialect: CsvDialect;
  rows: SampleRow[];
  /** The most usual number of fields, and how many of `rows` have it. None do where that is one. */
  width: number;
  even: number;
  /** No record is broken, and from the first of that width on, all have it. */
  clean: boolean;
}

function trial({ text, whole }: Head, dialect: CsvDialect, { skip = 0, footer = 0 }: DialectOptions): Trial {
  const [rows, widths] = [[] as SampleRow[], [] as number[]];
  let broken = false;
  try {
    const stream = new CsvStream(dialect, (cells) => {
      if (cells.line <= skip || (cells.count === 1 && cells.starts[0] === cells.ends[0])) return;
      const row = rows.length < 200 ? sampleOf(cells) : undefined;
      if (row && isBlank(row)) return;
      if (row) rows.push(row);
      widths.push(cells.count);
    });
    stream.push(Buffer.from(text));
    if (whole) stream.end();
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error;
    broken = true;
  }
  const notes = footer === "auto" ? widths.length - 1 - widths.findLastIndex((count) => count > 1) : footer;
  if (whole && notes < widths.length) widths.splice(widths.length - notes);
  rows.splice(widths.length);
  const counts = new Map<number, number>();
  for (const { cells } of rows) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  const [width = 1, even = 0] = [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0] ?? [];
  const clean = !broken && widths.slice(widths.indexOf(width)).every((each) => each === width);
  return { dialect, rows, width, even: width > 1 ? even : 0, clean };
}

/** The separators, best first: the one that cuts the most records into the same number of fields. */
function rankDelimiters(
  head: Head,
  quoting: Omit<CsvDialect, "delimiter">,
  usual: string,
  options: DialectOptions,
): Trial[] {
  const stated = options.delimiter ?? /^"?sep=(.)"?\r?\n/.exec(head.text)?.[1];
  const others = [",", ";", "\t", "|"].filter((each) => each !== usual && head.text.includes(each));
  const trials = (stated ? [stated] : [usual, ...others]).map((delimiter) =>
    trial(head, { ...quoting, delimiter }, options),
  );
  return trials.sort((a, b) => b.even - a.even || b.width - a.width);
}

const cellsOf = ({ rows }: Trial): string[] => rows.flatMap(({ cells }) => cells.map(({ text }) => text));

/** The ways of quoting that the file may use, the likeliest first, each with what must hold for it. */
function quotings(
  { text }: Head,
  options: DialectOptions,
): [Omit<CsvDialect, "delimiter">, (tried: Trial) => boolean][] {
  const stated = (option: string | undefined): string | undefined => (option === "none" ? "" : option);
  const [quote, escapeCharacter] = [stated(options.quote), stated(options.escape)];
  const usual = {
    quote: quote ?? '"',
    escape: escapeCharacter === (quote ?? '"') ? undefined : escapeCharacter,
    controls: Boolean(escapeCharacter),
    wary: quote === undefined,
  };
  const found: ReturnType<typeof quotings> = [[usual, () => true]];
  if (escapeCharacter === undefined && /\\["',;|\t\r\n]/.test(text))
    found.push([{ ...usual, escape: "\\" }, () => true]);
  if (quote !== undefined) return found;
  // Single quotes are text, unless they stand around the very first line or alone make the records even.
  if (/^\s*'.*'\s*(\n|$)/.test(text)) found.unshift([{ ...usual, quote: "'" }, ({ width }) => width > 1]);
  else if (text.includes("'")) found.push([{ ...usual, quote: "'" }, ({ width }) => width > 1]);
  // Files with tabs or bars often quote nothing. One that has a whole field in quotes does, and is damaged.
  const quotesNothing = (tried: Trial): boolean =>
    /[\t|]/.test(tried.dialect.delimiter) && !cellsOf(tried).some((cell) => /^".*"$/.test(cell));
  return [...found, [{ ...usual, quote: "" }, quotesNothing]];
}

/** Whether a first line with no separator is the header of one column, and no title. */
function isOneColumn({ rows, dialect }: Trial, options: DialectOptions): boolean {
  const [first, second, ...rest] = rows;
  if (options.delimiter || Array.isArray(options.header) || options.header === false) return false;
  if (first?.cells.length !== 1 || second?.line !== first.line + 1 || /^sep=/.test(first.cells[0]?.text ?? ""))
    return false;
  const lines = rows.slice(1).map(({ cells }) => cells.map(({ text }) => text));
  if (lines.every(({ length }) => length === 1)) return false;
  if (lines.every((cells) => parseNumber(cells.join(dialect.delimiter)))) return true;
  if (rows.slice(1, 30).some((row, index) => row.cells.length > 1 && isHeaderOver(row, rows.slice(index + 2))))
    return false;
  // Prose has a blank after each comma. Under `skip`, the first line is the header whatever follows.
  const prose = dialect.delimiter === "," && lines.every((cells) => cells.slice(1).every((cell) => cell[0] === " "));
  const mostlyWhole =
    rest.filter(({ cells }) => cells.length === 1).length * 2 > rest.length && dialect.delimiter === ",";
  return prose || mostlyWhole || options.skip !== undefined || options.header === true;
}

/** How a file separates and quotes its fields, as far as its start shows. */
export function findDialect(head: Head, usual: string, options: DialectOptions): CsvDialect {
  let fallback: Trial[] | undefined;
  let ranked: Trial[] | undefined;
  for (const [quoting, holds] of quotings(head, options)) {
    const trials = rankDelimiters(head, quoting, usual, options);
    const best = trials[0] as Trial;
    if (quoting.quote !== "'" || options.quote) fallback ??= trials;
    // A separator that cuts nothing is clean too, so it must not hide one whose records are broken.
    if (best.clean && holds(best) && (best.width > 1 || trials.every(({ clean }) => clean))) ranked = trials;
    if (ranked) break;
  }
  const [best, second] = (ranked ?? fallback) as [Trial, Trial | undefined];
  if (best.even > 0 && best.even === second?.even && best.width === second.width) {
    const both = [best, second].map(({ dialect }) => JSON.stringify(dialect.delimiter)).join(" or by ");
    throw new FileProblem(undefined, `its fields may be separated by ${both}. Set \`delimiter\`.`);
  }
  if (options.escape === undefined && !best.dialect.escape && cellsOf(best).includes("\\N")) {
    const row = best.rows.find(({ cells }) => cells.some(({ text }) => /\\[nrt\\]/.test(text)));
    const problem = "it writes NULL as \\N, so a backslash in this line may be an escape.";
    if (row)
      throw new FileProblem(row.line, `${problem} Set \`escape: '\\'\` if it is, or \`escape: none\` if it is text.`);
  }
  if (isOneColumn(best, options)) return { ...best.dialect, delimiter: NO_DELIMITER };
  const later = best.rows.filter(({ cells }) => cells.length === best.width).flatMap(({ cells }) => cells.slice(1));
  const bare = later.filter(({ text, mark }) => text && mark === BARE);
  return {
    ...best.dialect,
    spaced: best.even > 1 && bare.length > 1 && bare.every(({ text }) => text[0] === " "),
    formulas: cellsOf(best).some((cell) => /^="\d+"$/.test(cell)),
  };
}
