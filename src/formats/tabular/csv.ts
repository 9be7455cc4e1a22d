import { reading, release } from "../bytes.ts";
import {
  BARE,
  Cells,
  FileProblem,
  MAX_COLUMNS,
  MAX_RECORD_BYTES,
  QUOTED,
  type Records,
  type SampleRow,
  sampleOf,
  tooWide,
} from "./cells.ts";

const [QUOTE, CR, LF, SPACE] = [0x22, 0x0d, 0x0a, 0x20];

/**
 * Cuts CSV into records without making a string or an array for any, which is what makes the general CSV libraries
 * several times too slow here. Lines end in LF, CRLF or CR. A quote inside a field that is not quoted is text.
 */
class CsvScanner {
  private readonly delimiter: number;
  private readonly cells = new Cells();
  /** The fields of the present record that hold a doubled quote. */
  private readonly escaped: number[] = [];
  line = 1;

  constructor(delimiter: string) {
    this.delimiter = delimiter.charCodeAt(0);
  }

  /** Reads the record at `from`, and returns where the next starts, or -1 where it may go on past `data`. */
  private record(data: Buffer, from: number, last: boolean): number {
    const { delimiter, cells, escaped } = this;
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
      if (open < size && data[open] === QUOTE) {
        for (at = open + 1; at < size; at++) {
          byte = data[at] as number;
          if (byte === LF) breaks++;
          if (byte !== QUOTE) continue;
          if (data[at + 1] !== QUOTE) break;
          if (escaped.at(-1) !== count) escaped.push(count);
          at++;
        }
        if (at >= size && last)
          throw new FileProblem(
            this.line,
            "a quote that opens here is never closed. Close it, or double it where it is text.",
          );
        starts[count] = open + 1;
        ends[count] = at++;
        marks[count] = QUOTED;
        while (data[at] === SPACE && delimiter !== SPACE) at++;
        byte = at < size ? (data[at] as number) : LF;
        if (byte !== delimiter && byte !== LF && byte !== CR) {
          throw new FileProblem(
            this.line,
            "text follows the quote that closes a field. Check `delimiter`, and double each quote that is text.",
          );
        }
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
      if (at >= size) byte = LF;
    }
    if (!last && (at > size || (at === size && data[at - 1] === CR))) return -1;
    if (escaped.length > 0)
      for (const index of escaped) ends[index] = undouble(data, starts[index] as number, ends[index] as number);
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

/** Halves each doubled quote in place, and returns the new end. */
function undouble(data: Buffer, start: number, end: number): number {
  let to = start;
  for (let from = start; from < end; from += data[from] === QUOTE ? 2 : 1) data[to++] = data[from] as number;
  return to;
}

/** Calls `take` with each record of the bytes that it is given, however those are cut. */
export class CsvStream extends CsvScanner {
  private readonly take: (cells: Cells) => void;
  private waiting: Buffer[] = [];
  private size = 0;

  constructor(delimiter: string, take: (cells: Cells) => void) {
    super(delimiter);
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

export function csvRecords(open: () => AsyncIterable<Buffer>, delimiter: string): Records {
  return async function* (take) {
    const stream = new CsvStream(delimiter, take);
    for await (const chunk of open()) yield stream.push(chunk);
    stream.end();
  };
}

/** The records in the start of a file. A record that cannot be read ends them. */
function trial(head: string, whole: boolean, delimiter: string): SampleRow[] {
  const rows: SampleRow[] = [];
  try {
    new CsvScanner(delimiter).scan(
      Buffer.from(head),
      whole,
      (cells) => rows.length < 200 && rows.push(sampleOf(cells)),
    );
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error;
  }
  return rows.filter(({ cells }) => cells.some(({ text }) => text.trim()));
}

/** The separator that cuts the most records into the same number of fields. */
export function findDelimiter(head: string, whole: boolean, usual: string, skip = 0): string {
  const declared = /^"?sep=(.)"?\r?\n/.exec(head)?.[1];
  if (declared) return declared;
  const scores = [",", ";", "\t", "|"].map((delimiter) => {
    const counts = new Map<number, number>();
    for (const { cells, line } of trial(head, whole, delimiter))
      if (line > skip) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
    const [width = 1, rows = 0] = [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0] ?? [];
    return { delimiter, width, rows: width > 1 ? rows : 0 };
  });
  const [best, second] = scores.sort((a, b) => b.rows - a.rows || b.width - a.width) as [
    (typeof scores)[0],
    (typeof scores)[0],
  ];
  if (best.rows === 0) return usual;
  if (best.rows > second.rows || best.width > second.width) return best.delimiter;
  throw new FileProblem(
    undefined,
    `its fields may be separated by ${JSON.stringify(best.delimiter)} or by ${JSON.stringify(second.delimiter)}. Set \`delimiter\`.`,
  );
}
