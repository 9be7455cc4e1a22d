import { reading, release } from "../bytes.ts";
import { BARE, Cells, FileProblem, MAX_COLUMNS, MAX_RECORD_BYTES, QUOTED, type Records, tooWide } from "./cells.ts";

const [CR, LF, SPACE, EQUALS, LETTER_N] = [0x0d, 0x0a, 0x20, 0x3d, 0x4e];

/** How a CSV file is written. */
export interface CsvDialect {
  delimiter: string;
  /** Empty where a quote is text like any other. */
  quote: string;
  /** It takes the meaning from the character after it. */
  escape?: string;
  /** The escape also spells control characters, as in `\n`. Otherwise it is text in front of a letter. */
  controls?: boolean;
  /** Nobody has stated the quote, so one that seems to swallow whole records is an error. */
  wary?: boolean;
  /** Blanks follow each separator, and are no part of a value. */
  spaced?: boolean;
  /** A text may be written as `="007"`, so that Excel keeps its zeros. */
  formulas?: boolean;
}

const CONTROLS: Record<number, number> = { 48: 0, 98: 8, 102: 12, 110: LF, 114: CR, 116: 9, 118: 11, 90: 26 };

const byteOf = (character: string | undefined): number => (character ? character.charCodeAt(0) : -1);

/**
 * Cuts CSV into records without making a string or an array for any, which is what makes the general CSV libraries
 * several times too slow here. Lines end in LF, CRLF or CR. A quote inside a field that is not quoted is text.
 */
class CsvScanner {
  private readonly dialect: CsvDialect;
  private readonly delimiter: number;
  private readonly quote: number;
  private readonly escape: number;
  private readonly trims: boolean;
  private readonly cells = new Cells();
  /** The fields of the present record that hold a doubled quote or an escape. */
  private readonly escaped: number[] = [];
  line = 1;

  constructor(given: string | CsvDialect) {
    this.dialect = typeof given === "string" ? { delimiter: given, quote: '"' } : given;
    this.delimiter = byteOf(this.dialect.delimiter);
    this.quote = byteOf(this.dialect.quote);
    this.escape = byteOf(this.dialect.escape);
    this.trims = Boolean(this.dialect.spaced || this.dialect.formulas);
  }

  /** Narrows a bare field, whose first byte that is no blank is at `open`, to its value. */
  private trim(data: Buffer, field: number, open: number): void {
    const { starts, ends, marks } = this.cells;
    const end = ends[field] as number;
    if (this.dialect.spaced && field > 0) starts[field] = open;
    if (!this.dialect.formulas || data[open] !== EQUALS || data[open + 1] !== this.quote) return;
    if (data.indexOf(this.quote, open + 2) === end - 1)
      [starts[field], ends[field], marks[field]] = [open + 2, end - 1, QUOTED];
  }

  /** Whether each line of a record would be a record of `count` fields by itself, if its quotes were text. */
  private swallowsRecords(data: Buffer, start: number, end: number, count: number): boolean {
    // Values seldom hold tabs or bars. Commas they do, so there each line must also start with a number.
    const numbered = !/[\t|]/.test(this.dialect.delimiter);
    for (let at = start; at < end; at++) {
      if (numbered && !((data[at] as number) >= 0x30 && (data[at] as number) <= 0x39)) return false;
      let fields = 1;
      for (; at < end && data[at] !== LF; at++) if (data[at] === this.delimiter) fields++;
      if (fields !== count) return false;
    }
    return count > 1;
  }

  /** Takes the escapes and the doubling of quotes out of a field, in place, and returns its new end. */
  private unescape(data: Buffer, start: number, end: number, quoted: boolean): number {
    const { quote, delimiter, escape: escapeByte } = this;
    // The usual spelling of NULL is known by its escape.
    if (end - start === 2 && data[start] === escapeByte && data[start + 1] === LETTER_N) return end;
    let to = start;
    for (let from = start; from < end; from++) {
      let byte = data[from] as number;
      if (byte === quote && quoted) from++;
      else if (byte === escapeByte && from + 1 < end) {
        const next = data[from + 1] as number;
        const special = next === quote || next === delimiter || next === escapeByte || next === LF || next === CR;
        if (special || this.dialect.controls) from++;
        if (special || this.dialect.controls) byte = special ? next : (CONTROLS[next] ?? next);
      }
      data[to++] = byte;
    }
    return to;
  }

  /** Reads the record at `from`, and returns where the next starts, or -1 where it may go on past `data`. */
  private record(data: Buffer, from: number, last: boolean): number {
    const { delimiter, quote, escape: escapeByte, cells, escaped } = this;
    const { starts, ends, marks } = cells;
    const size = data.length;
    const view = reading.of(data);
    const delimiters = delimiter * 0x01010101;
    let at = from;
    let count = 0;
    let breaks = 0;
    if (escaped.length > 0) escaped.length = 0;
    for (let byte = delimiter; byte === delimiter; at++, count++) {
      if (count === MAX_COLUMNS) throw tooWide(this.line, "Check `delimiter`, or split the file.");
      let open = at;
      while (open < size && data[open] === SPACE && delimiter !== SPACE) open++;
      if (open < size && data[open] === quote) {
        for (at = open + 1; at < size; at++) {
          byte = data[at] as number;
          if (byte === LF) breaks++;
          if (byte !== quote && byte !== escapeByte) continue;
          if (byte === quote && data[at + 1] !== quote) break;
          if (data[at + 1] === LF) breaks++;
          if (escaped.at(-1) !== count) escaped.push(count);
          at++;
        }
        if (at >= size && last)
          throw new FileProblem(
            this.line,
            "a quote that opens here is never closed. Close it, or set `quote: none` if quotes are text in this file.",
          );
        starts[count] = open + 1;
        ends[count] = at++;
        marks[count] = QUOTED;
        while (data[at] === SPACE && delimiter !== SPACE) at++;
        byte = at < size ? (data[at] as number) : LF;
        if (byte !== delimiter && byte !== LF && byte !== CR) {
          throw new FileProblem(
            this.line,
            "text follows the quote that closes a field. Check `delimiter`. Set `escape` if a backslash stands before each quote that is text, or `quote: none` if all are.",
          );
        }
      } else if (escapeByte >= 0) {
        starts[count] = at;
        for (; at < size; at++) {
          byte = data[at] as number;
          if (byte === delimiter || byte === LF || byte === CR) break;
          if (byte !== escapeByte || at + 1 === size) continue;
          if (escaped.at(-1) !== count) escaped.push(count);
          if (data[++at] === LF) breaks++;
        }
        ends[count] = at;
        marks[count] = BARE;
      } else {
        starts[count] = at;
        for (; at < size; at++) {
          at = skipPlain(view, at, size, delimiters);
          byte = data[at] as number;
          if (byte === delimiter || byte === LF || byte === CR) break;
        }
        ends[count] = at;
        marks[count] = BARE;
      }
      if (this.trims && marks[count] === BARE) this.trim(data, count, open);
      if (at >= size) byte = LF;
    }
    if (!last && (at > size || (at === size && data[at - 1] === CR))) return -1;
    if (breaks > 0 && this.dialect.wary && this.swallowsRecords(data, from, Math.min(at, size), count)) {
      throw new FileProblem(
        this.line,
        `a quote that opens here closes on line ${this.line + breaks}, and each line up to there looks like a record. Set \`quote: none\` if quotes are text in this file, or \`quote: '"'\` if that is one value.`,
      );
    }
    if (escaped.length > 0) {
      for (const index of escaped)
        ends[index] = this.unescape(data, starts[index] as number, ends[index] as number, marks[index] === QUOTED);
    }
    cells.count = count;
    cells.line = this.line;
    this.line += breaks + 1;
    return data[at - 1] === CR && data[at] === LF ? at + 1 : at;
  }

  /** Takes the whole records in `data`, and returns the rest. */
  scan(data: Buffer, last: boolean, take: (cells: Cells) => void): Buffer {
    this.cells.data = data;
    let at = 0;
    for (let next = 0; at < data.length; at = next) {
      next = this.record(data, at, last);
      if (next < 0) break;
      take(this.cells);
    }
    if (data.length - at <= MAX_RECORD_BYTES) return data.subarray(at);
    throw new FileProblem(
      this.line,
      `the record that starts here is longer than the limit of ${MAX_RECORD_BYTES >> 20} MB. Look for a quote that is never closed.`,
    );
  }
}

/** Passes, four at a time, bytes that are neither the delimiter nor a control character. It stops before `size`. */
function skipPlain(view: DataView, from: number, size: number, delimiters: number): number {
  let at = from;
  for (; at + 4 < size; at += 4) {
    const word = view.getInt32(at, true);
    const others = word ^ delimiters;
    // A byte below the one subtracted borrows, which sets its top bit.
    const found = (((word - 0x0e0e0e0e) & ~word) | ((others - 0x01010101) & ~others)) & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  return at;
}

/** Calls `take` with each record of the bytes that it is given, however those are cut. */
export class CsvStream extends CsvScanner {
  private readonly take: (cells: Cells) => void;
  private waiting: Buffer[] = [];
  private size = 0;

  constructor(dialect: string | CsvDialect, take: (cells: Cells) => void) {
    super(dialect);
    this.take = take;
  }

  get isBetweenRecords(): boolean {
    return this.size === 0;
  }

  push(chunk: Buffer): void {
    const [rest] = this.waiting;
    this.waiting.push(chunk);
    this.size += chunk.length;
    // A long record is looked at again only once it has doubled, so that its cost stays in step with its size.
    if (rest && this.size < 2 * rest.length) return;
    const left = this.scan(rest ? Buffer.concat(this.waiting) : chunk, false, this.take);
    [this.waiting, this.size] = [left.length > 0 ? [left] : [], left.length];
  }

  end(): void {
    this.scan(Buffer.concat(this.waiting), true, this.take);
  }
}

/** The same bytes, cut at line ends where there are any, which are most likely the ends of records. */
export async function* wholeLines(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf(LF) + 1 || chunk.length;
    const lines = Buffer.concat([rest, chunk.subarray(0, end)]);
    rest = Buffer.from(chunk.subarray(end));
    if (chunk.length === chunk.buffer.byteLength) release(chunk);
    yield lines;
  }
  yield rest;
}

export function csvRecords(open: () => AsyncIterable<Buffer>, dialect: CsvDialect): Records {
  return async function* (take) {
    const stream = new CsvStream(dialect, take);
    for await (const chunk of open()) yield stream.push(chunk);
    stream.end();
  };
}
