import { isUtf8 } from "node:buffer";
import { type Column, TEXT } from "../model/types.ts";
import { copyBytes, reading, viewOf } from "./bytes.ts";
import { decodeRow } from "./decode.ts";
import { ENCODER_SLACK, type Encoder, encoderFor } from "./encode.ts";
import { Misfit } from "./misfit.ts";
import { PART_BYTES, type Part } from "./part.ts";
import { putMoment, usualCode, writeUsual } from "./usual.ts";

/** In place of where a value starts: it is NULL, or it needs a closer look. */
export const [IS_NULL, UNUSUAL] = [-1, -2];

/**
 * Builds parts from values, one after another in column order, with no object per row.
 * A value that does not fit throws a `Misfit` once its row is complete, so that the error can name the row's key.
 */
export class PartWriter {
  private readonly columns: readonly Column[];
  private readonly encoders: Encoder[];
  private readonly codes: Int32Array;
  private data: Buffer = Buffer.alloc(0);
  private view = viewOf(this.data);
  private room = 0;
  private length = 0;
  private lastLength = 0;
  private rows = 0;
  private rowStart = 0;
  private column = 0;
  private misfits: { column: number; utf8: boolean; refused?: boolean }[] = [];

  /** With `enforced`, the source keeps each value within the type of the column that it comes from. */
  constructor(columns: readonly (Column & { from?: Column })[], enforced = false) {
    this.columns = columns;
    this.encoders = columns.map(({ type, from }) => encoderFor(type, enforced ? from?.type : undefined));
    this.codes = Int32Array.from(columns, usualCode);
  }

  /** Whether it is time to `take` a part. Ask between rows. */
  get full(): boolean {
    return this.length >= PART_BYTES;
  }

  null(): void {
    this.open(0);
    this.close(-1);
  }

  /**
   * A whole row of texts, which have no more than `bytes` together. This is the fast way in. `other` is called to write
   * each value that is not in its type's usual spelling.
   */
  row(from: DataView, starts: Int32Array, ends: Int32Array, bytes: number, other: (column: number) => void): void {
    const { codes } = this;
    const width = codes.length | 0;
    const most = bytes + width * (ENCODER_SLACK + 4);
    let at = this.open(most) - 4;
    let to = this.view;
    for (let column = 0; column < width; column++) {
      const start = starts[column] as number;
      const end = ends[column] as number;
      const length = start >= 0 && start < end ? writeUsual(codes[column] as number, from, start, end, to, at + 4) : -1;
      if (length >= 0 || start === IS_NULL) {
        to.setInt32(at, length);
        at += length < 0 ? 4 : 4 + length;
      } else {
        this.length = at;
        this.column = column;
        other(column);
        if (column + 1 === width) return;
        at = this.open(most) - 4;
        to = this.view;
      }
    }
    this.length = at;
    this.endRow();
  }

  /** A value as UTF-8 text, in the spellings that `Encoder` reads. */
  text(from: Buffer, start: number, end: number): void {
    const at = this.open(end - start);
    const code = this.codes[this.column] as number;
    let length = start < end ? writeUsual(code, reading.of(from), start, end, this.view, at) : -1;
    if (length < 0) length = (this.encoders[this.column] as Encoder)(from, start, end, this.data, at);
    if (length < 0) {
      this.misfits.push({ column: this.column, utf8: isUtf8(from.subarray(start, end)) });
      length = from.copy(this.data, at, start, end);
    }
    this.close(length);
  }

  /** A value that must not be taken for the column's type. */
  refuse(from: Buffer, start: number, end: number): void {
    this.misfits.push({ column: this.column, utf8: isUtf8(from.subarray(start, end)), refused: true });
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

  /** A value of 2, 4 or 8 bytes in the part's binary form, given as the two halves of 64 bits. */
  fixed(bytes: number, high: number, low: number): void {
    const at = this.open(0);
    if (bytes === 2) this.view.setInt16(at, low);
    else {
      this.view.setInt32(at, high);
      this.view.setInt32(at + bytes - 4, low);
    }
    this.close(bytes);
  }

  /** A timestamp, as `putMoment` takes it. */
  moment(days: number, seconds: number, fraction: number): void {
    const at = this.open(0);
    this.close(putMoment(this.view, at, days, seconds, fraction));
  }

  /** The rows written since the last call, if any. */
  take(): Part | undefined {
    if (this.rows === 0) return undefined;
    const part = { rows: this.rows, data: this.data.subarray(0, this.length) };
    this.data = Buffer.alloc(0);
    this.lastLength = Math.min(this.length, 2 * PART_BYTES);
    this.length = this.rowStart = this.rows = this.room = 0;
    return part;
  }

  private grow(needed: number): void {
    const larger = Buffer.allocUnsafeSlow(Math.max(needed, this.data.length * 2, this.lastLength * 1.125, 4096) >>> 0);
    this.data.copy(larger, 0, 0, this.length);
    this.data = larger;
    this.view = viewOf(larger);
    this.room = larger.length;
  }

  /** Makes room for a value and returns where it goes. */
  private open(bytes: number): number {
    const needed = this.length + bytes + ENCODER_SLACK + 6;
    if (needed > this.room) this.grow(needed);
    if (this.length === this.rowStart) {
      this.view.setInt16(this.length, this.encoders.length);
      this.length += 2;
    }
    return this.length + 4;
  }

  private close(length: number): void {
    this.view.setInt32(this.length, length);
    this.length += length < 0 ? 4 : 4 + length;
    if (++this.column === this.encoders.length) this.endRow();
  }

  private endRow(): void {
    if (this.misfits.length > 0) throw this.misfit();
    this.rowStart = this.length;
    this.column = 0;
    this.rows++;
  }

  private misfit(): Misfit {
    const asWritten = this.columns.map((column, index) =>
      this.misfits.some((misfit) => misfit.column === index) ? { name: column.name, type: TEXT } : column,
    );
    const row = decodeRow({ rows: 1, data: this.data.subarray(this.rowStart, this.length) }, asWritten, 0);
    const first = this.misfits[0] as (typeof this.misfits)[number];
    const column = this.columns[first.column] as Column;
    if (!first.utf8) return Object.assign(new Misfit(column, row, "is not valid UTF-8", "bytes"), { garbled: true });
    return Object.assign(new Misfit(column, row), { refused: first.refused ?? false });
  }
}
