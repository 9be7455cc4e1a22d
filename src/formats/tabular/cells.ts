import { KakehiError } from "../../errors.ts";

export const MAX_COLUMNS = 4096;
export const MAX_RECORD_BYTES = 64 << 20;

/**
 * What a file itself says of a cell: nothing, that it is quoted, that it is a string, that it is JSON, or that it is
 * absent. A workbook may also say that its formula has failed, or was never calculated.
 */
export const [BARE, QUOTED, STRING, NESTED, ABSENT, FAILED, UNCALCULATED] = [0, 1, 2, 3, 4, 5, 6];

/** One record of a file, as slices of UTF-8 bytes. A reader fills the same one again for each record. */
export class Cells {
  data: Buffer = Buffer.alloc(0);
  readonly starts = new Int32Array(MAX_COLUMNS);
  readonly ends = new Int32Array(MAX_COLUMNS);
  readonly marks = new Uint8Array(MAX_COLUMNS);
  count = 0;
  /** Where the record starts, from 1. */
  line = 0;

  text(index: number): string {
    return index < this.count ? this.data.toString("utf8", this.starts[index], this.ends[index]) : "";
  }

  /** For a format whose values come as strings. There are no more than `MAX_COLUMNS`. */
  fill(values: readonly (Cell | undefined)[], line: number): this {
    const size = values.reduce((sum, value) => sum + (value?.text.length ?? 0) * 3, 0);
    if (this.data.length < size) this.data = Buffer.allocUnsafe(size * 2);
    for (let index = 0, at = 0; index < values.length; index++) {
      this.starts[index] = at;
      at += this.data.write(values[index]?.text ?? "", at);
      this.ends[index] = at;
      this.marks[index] = values[index]?.mark ?? ABSENT;
    }
    [this.count, this.line] = [values.length, line];
    return this;
  }
}

export interface Cell {
  text: string;
  mark: number;
}

/** A record that is kept, as one of a sample. */
export interface SampleRow {
  line: number;
  cells: Cell[];
}

export function sampleOf(cells: Cells): SampleRow {
  return {
    line: cells.line,
    cells: Array.from({ length: cells.count }, (_, index) => ({
      text: cells.text(index),
      mark: cells.marks[index] as number,
    })),
  };
}

/** Options under which a file that has failed loads without a guess at any value. `init` writes them. */
export interface Remedy {
  header?: false | string[];
  skip?: number;
  /** It has a total or a note, which `footer: auto` leaves out. */
  footer?: true;
  /** The column is to be kept as text. */
  text?: string;
  /** Each of these is a table. */
  sheets?: string[];
}

/** Something wrong in a file. Whoever knows the file's name puts it in front. */
export class FileProblem extends KakehiError {
  readonly line: number | undefined;
  readonly remedy: Remedy | undefined;
  private located = false;

  constructor(line: number | undefined, problem: string, remedy?: Remedy) {
    super("data", problem);
    this.line = line;
    this.remedy = remedy;
  }

  in(path: string): this {
    if (!this.located) this.message = `${path}${this.line ? `, line ${this.line}` : ""}: ${this.message}`;
    this.located = true;
    return this;
  }
}

export const tooWide = (line: number, fix = "Split the file."): FileProblem =>
  new FileProblem(line, `it has more than ${MAX_COLUMNS} columns. ${fix}`);

/** Calls `take` with each record, and yields now and then, so that the caller can pass on what it has gathered. */
export type Records = (take: (cells: Cells) => void) => AsyncIterable<void>;
