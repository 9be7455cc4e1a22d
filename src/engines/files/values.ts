import { isDigit } from "../../formats/bytes.ts";
import { quoteValue } from "../../formats/misfit.ts";
import type { PartWriter } from "../../formats/part-writer.ts";
import {
  ABSENT,
  BARE,
  type Cells,
  FAILED,
  FileProblem,
  QUOTED,
  STRING,
  UNCALCULATED,
} from "../../formats/tabular/cells.ts";
import type { Field } from "../../formats/tabular/fields.ts";
import { GUARDS, type Guard } from "../../formats/tabular/inference.ts";
import { dateReader, NULL_WORDS, numberReader, type Respell } from "../../formats/tabular/spelling.ts";
import { isInteger, isTemporal } from "../../model/types.ts";
import type { MappedColumn } from "../source.ts";
import type { Layout } from "./inspect.ts";

/** What stands for NULL in a table's files. */
export interface Nulls {
  /** The option `nulls`. Where it is set, nothing else does. */
  stated: string[] | undefined;
  /** The words that the files have used among numbers or dates. */
  proved: string[];
}

/** Is told, once for each subject, of something that is worth knowing about a line. */
export type Notify = (subject: string, line: number, message: string) => void;

/** Whether the bytes are those of a number or date that the encoders read as they are. */
type IsPlain = (data: Buffer, start: number, end: number) => boolean;

const isPlainNumber: IsPlain = (data, start, end) => {
  let points = 0;
  for (let at = start; at < end; at++) {
    const byte = data[at] as number;
    if (byte === 0x2e) points++;
    else if (!isDigit(byte) && byte !== 0x2d && byte !== 0x2b && (byte | 0x20) !== 0x65) return false;
  }
  return points < 2 && isDigit(data[end - 1]) && isDigit(data[data[start] === 0x2d ? start + 1 : start]);
};

const isPlainDate: IsPlain = (data, start, end) =>
  isDigit(data[start + 2]) &&
  isDigit(data[start + 1]) &&
  (data[start + 4] === 0x2d || data[start + 4] === 0x2f) &&
  ((data[end - 1] as number) | 0x20) !== 0x6d;

/** The words that are NULL in a column. In a column of text, a word such as NA is more likely meant as it is. */
function nullsOf({ inferred }: MappedColumn, verbatim: boolean, { stated, proved }: Nulls): string[] {
  if (stated) return stated;
  return verbatim ? (inferred ? ["\\N", ...proved] : []) : NULL_WORDS;
}

/** Writes one field of a file as one column: whatever `PartWriter.row` does not take as it lies. */
export class ValueWriter {
  /** A value in its type's usual spelling means just that. */
  readonly isDirect: boolean;
  /** How a value is read may depend on those before it. */
  readonly isOrdered: boolean;
  readonly nulls: string[];
  private readonly column: MappedColumn;
  private readonly layout: Layout;
  private readonly notify: Notify;
  private readonly statedNulls: boolean;
  private readonly longestNull: number;
  /** Blanks around the value are part of it, and it may be empty. */
  private readonly verbatim: boolean;
  private readonly guard: Guard | undefined;
  private readonly respell: Respell | undefined;
  private readonly isPlain: IsPlain | undefined;

  constructor(column: MappedColumn, { spelling, declared }: Field, layout: Layout, nulls: Nulls, notify: Notify) {
    const { type, inferred } = column;
    [this.column, this.layout, this.notify] = [column, layout, notify];
    this.verbatim = type.kind === "text" || type.kind === "bytes";
    this.guard = inferred && !declared ? GUARDS[type.kind] : undefined;
    this.statedNulls = nulls.stated !== undefined;
    // In JSON, a text that spells NULL is still a text.
    this.nulls =
      declared || (this.verbatim && !layout.lines && !nulls.stated) ? [] : nullsOf(column, this.verbatim, nulls);
    this.longestNull = Math.max(0, ...this.nulls.map((word) => Buffer.byteLength(word)));
    const hasPoint = spelling.decimalMark ? spelling.decimalMark === "." : spelling.assumesPoint === true;
    const isFraction = !declared && /^(decimal|float)/.test(type.kind);
    if (isFraction || (!declared && isInteger(type))) {
      if (inferred && spelling.sometimesPercent) {
        const problem = `column "${column.name}" has percent signs in only some of the table's files, so 10 may be 10% or 1000%.`;
        const fix = `Correct the file, or set \`columns: { ${column.from.name}: text }\`, or decimal if 10% is 0.1 and 10 is 10.`;
        throw new FileProblem(undefined, `${problem} ${fix}`, { text: column.from.name }).in(layout.file.path);
      }
      this.respell = numberReader(spelling, !inferred);
      this.isPlain = hasPoint ? isPlainNumber : undefined;
    } else if (!declared && isTemporal(type)) {
      this.respell = dateReader(spelling);
      this.isPlain = spelling.dateFormat ? undefined : isPlainDate;
    }
    this.isDirect = !this.respell || this.isPlain !== undefined || isInteger(type);
    this.isOrdered = isFraction && !hasPoint && !spelling.decimalMark;
  }

  private isNull(cells: Cells, start: number, end: number): boolean {
    if (end - start > this.longestNull) return false;
    const word = cells.data.toString("utf8", start, end);
    if (!this.nulls.includes(word)) return false;
    if (!this.statedNulls && word !== "\\N") this.sayNull(cells.line, word);
    return true;
  }

  private sayNull(line: number, word: string): void {
    const { name } = this.column;
    this.notify(name, line, `${word} in column "${name}" is read as NULL. Set \`nulls\` to say which words are.`);
  }

  /** A workbook's cell whose formula has no result. */
  private writeFailed(writer: PartWriter, cells: Cells, field: number): void {
    const [text, { name }] = [cells.text(field), this.column];
    if (cells.marks[field] === UNCALCULATED) {
      const fix = "Open the workbook in a spreadsheet program and save it, so that it is calculated.";
      throw new FileProblem(cells.line, `column "${name}" has a formula with no saved value. ${fix}`);
    }
    if (!(this.statedNulls ? this.nulls.includes(text) : text === "#N/A")) {
      const fix = `Correct its formula, or read it as NULL with \`nulls: ["${text}"]\`.`;
      throw new FileProblem(cells.line, `column "${name}" has the error ${text}. ${fix}`);
    }
    if (!this.statedNulls) this.sayNull(cells.line, text);
    writer.null();
  }

  /** A value that is no text: without the blanks around it, and in its plain spelling. */
  private writeTyped(writer: PartWriter, cells: Cells, field: number, mark: number): void {
    let { data } = cells;
    let start = cells.starts[field] as number;
    let end = cells.ends[field] as number;
    while (start < end && (data[start] as number) <= 0x20) start++;
    while (start < end && (data[end - 1] as number) <= 0x20) end--;
    if (start === end || ((this.statedNulls || !isDigit(data[end - 1])) && this.isNull(cells, start, end))) {
      writer.null();
      return;
    }
    if (
      this.respell &&
      !(mark === BARE && this.layout.native && !isTemporal(this.column.type)) &&
      !this.isPlain?.(data, start, end)
    ) {
      const text = data.toString("utf8", start, end);
      const plain = this.respell(text);
      if (typeof plain !== "string") {
        const { name, from } = this.column;
        const problem = `column "${name}": the value ${quoteValue(text)} ${plain.reason}, or keep it as it is with \`columns: { ${from.name}: text }\`.`;
        throw new FileProblem(cells.line, problem, { text: from.name });
      }
      if (plain !== text) [data, start, end] = [Buffer.from(plain), 0, Buffer.byteLength(plain)];
    }
    if (start === end) writer.null();
    else if (this.guard && !this.guard(data, start, end, mark)) writer.refuse(data, start, end);
    else writer.text(data, start, end);
  }

  write(writer: PartWriter, cells: Cells, field: number): void {
    const mark = field < cells.count ? (cells.marks[field] as number) : ABSENT;
    if (mark === ABSENT) writer.null();
    else if (mark >= FAILED) this.writeFailed(writer, cells, field);
    else if (!this.verbatim) this.writeTyped(writer, cells, field, mark);
    else {
      const start = cells.starts[field] as number;
      const end = cells.ends[field] as number;
      // Quotes keep a text from being NULL, unless the file puts them around everything.
      const isProtected = mark === QUOTED && this.layout.emptyTexts;
      if (start === end ? mark !== STRING && !isProtected : !isProtected && this.isNull(cells, start, end))
        writer.null();
      else writer.text(cells.data, start, end);
    }
  }
}
