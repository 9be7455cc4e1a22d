import { isUtf8 } from "node:buffer";
import { type Column, TEXT } from "../model/types.ts";
import { copyBytes, putInt16, putInt32 } from "./bytes.ts";
import { decodeRow } from "./decode.ts";
import { ENCODER_SLACK, type Encoder, encoderFor } from "./encode.ts";
import { Misfit } from "./misfit.ts";
import { PART_BYTES, type Part } from "./part.ts";

/**
 * Builds parts from values, one after another in column order, with no object per row.
 * A value that does not fit throws a `Misfit` once its row is complete, so that the error can name the row's key.
 */
export class PartWriter {
  private readonly columns: readonly Column[];
  private readonly encoders: Encoder[];
  private data: Buffer = Buffer.alloc(0);
  private length = 0;
  private lastLength = 0;
  private rows = 0;
  private rowStart = 0;
  private column = 0;
  private misfits: { column: number; utf8: boolean; refused?: boolean; doubt?: string }[] = [];

  /** With `enforced`, the source keeps each value within the type of the column that it comes from. */
  constructor(columns: readonly (Column & { from?: Column })[], enforced = false) {
    this.columns = columns;
    this.encoders = columns.map(({ type, from }) => encoderFor(type, enforced ? from?.type : undefined));
  }

  /** Whether it is time to `take` a part. Ask between rows. */
  get full(): boolean {
    return this.length >= PART_BYTES;
  }

  null(): void {
    this.open(0);
    this.close(-1);
  }

  /** A value as UTF-8 text, in the spellings that `Encoder` reads. */
  text(from: Buffer, start: number, end: number): void {
    const at = this.open(end - start);
    let length = (this.encoders[this.column] as Encoder)(from, start, end, this.data, at);
    if (length < 0) {
      this.misfits.push({ column: this.column, utf8: isUtf8(from.subarray(start, end)) });
      length = from.copy(this.data, at, start, end);
    }
    this.close(length);
  }

  /** A value that must not be taken for the column's type. `doubt` says why, where it could be read in several ways. */
  refuse(from: Buffer, start: number, end: number, doubt?: string): void {
    this.misfits.push({ column: this.column, utf8: isUtf8(from.subarray(start, end)), refused: true, doubt });
    this.binary(from, start, end);
  }

  string(value: string): void {
    const bytes = Buffer.from(value);
    this.text(bytes, 0, bytes.length);
  }

  /** A value that is already in the part's binary form. */
  binary(from: Buffer, start: number, end: number): void {
    const at = this.open(end - start);
    copyBytes(from, start, end, this.data, at);
    this.close(end - start);
  }

  /** The rows written since the last call, if any. */
  take(): Part | undefined {
    if (this.rows === 0) return undefined;
    const part = { rows: this.rows, data: this.data.subarray(0, this.length) };
    this.data = Buffer.alloc(0);
    this.lastLength = Math.min(this.length, 2 * PART_BYTES);
    this.length = this.rows = 0;
    return part;
  }

  private grow(needed: number): void {
    const larger = Buffer.allocUnsafeSlow(Math.max(needed, this.data.length * 2, this.lastLength * 1.125, 4096) >>> 0);
    this.data.copy(larger, 0, 0, this.length);
    this.data = larger;
  }

  /** Makes room for a value and returns where it goes. */
  private open(bytes: number): number {
    const needed = this.length + bytes + ENCODER_SLACK + 6;
    if (needed > this.data.length) this.grow(needed);
    if (this.column === 0) {
      this.rowStart = this.length;
      putInt16(this.data, this.length, this.encoders.length);
      this.length += 2;
    }
    return this.length + 4;
  }

  private close(length: number): void {
    putInt32(this.data, this.length, length);
    this.length += length < 0 ? 4 : 4 + length;
    if (++this.column < this.encoders.length) return;
    this.column = 0;
    this.rows++;
    if (this.misfits.length > 0) throw this.misfit();
  }

  private misfit(): Misfit {
    const asWritten = this.columns.map((column, index) =>
      this.misfits.some((misfit) => misfit.column === index) ? { name: column.name, type: TEXT } : column,
    );
    const row = decodeRow({ rows: 1, data: this.data.subarray(this.rowStart, this.length) }, asWritten, 0);
    const first = this.misfits[0] as (typeof this.misfits)[number];
    const column = this.columns[first.column] as Column;
    if (!first.utf8) return Object.assign(new Misfit(column, row, "is not valid UTF-8", "bytes"), { garbled: true });
    return Object.assign(new Misfit(column, row, first.doubt), {
      refused: first.refused ?? false,
      doubtful: first.doubt !== undefined,
    });
  }
}
