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
  private line = 1;

  constructor(delimiter: string) {
    this.delimiter = delimiter.charCodeAt(0);
  }

  /** Reads the record at `from`, and returns where the next starts, or -1 where it may go on past `data`. */
  private record(data: Buffer, from: number, last: boolean): number {
    const { delimiter, cells, escaped } = this;
    const { starts, ends, marks } = cells;
    const size = data.length;
    let [at, count, breaks] = [from, 0, 0];
    escaped.length = 0;
    for (let byte = delimiter; byte === delimiter; at++, count++) {
      if (count === MAX_COLUMNS)
        throw new FileProblem(
          this.line,
          `it has more than ${MAX_COLUMNS} columns. Check \`delimiter\`, or split the file.`,
        );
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
          byte = data[at] as number;
          if (byte === delimiter || byte === LF || byte === CR) break;
        }
        ends[count] = at;
        marks[count] = BARE;
      }
      if (at >= size) byte = LF;
    }
    if (!last && (at > size || (at === size && data[at - 1] === CR))) return -1;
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

/** Halves each doubled quote in place, and returns the new end. */
function undouble(data: Buffer, start: number, end: number): number {
  let to = start;
  for (let from = start; from < end; from += data[from] === QUOTE ? 2 : 1) data[to++] = data[from] as number;
  return to;
}

export function csvRecords(open: () => AsyncIterable<string | Buffer>, delimiter: string): Records {
  return async function* (take) {
    const scanner = new CsvScanner(delimiter);
    let [waiting, size]: [Buffer[], number] = [[], 0];
    for await (const text of open()) {
      const chunk = typeof text === "string" ? Buffer.from(text) : text;
      waiting.push(chunk);
      size += chunk.length;
      // A long record is looked at again only once it has doubled, so that its cost stays in step with its size.
      if (waiting.length > 1 && size < 2 * (waiting[0] as Buffer).length) continue;
      waiting = [scanner.scan(Buffer.concat(waiting), false, take)];
      size = (waiting[0] as Buffer).length;
      yield;
    }
    scanner.scan(Buffer.concat(waiting), true, take);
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
