import type { Column, ColumnType } from "../model/types.ts";
import { DECODERS } from "./decode.ts";
import { ENCODER_SLACK, encoderFor } from "./encode.ts";
import { type Part, valueOffsets } from "./part.ts";

/** One text for each value of a type, whatever its scale. */
function plainText({ kind }: ColumnType, data: Buffer, at: number, length: number): string {
  const text = DECODERS[kind](data, at, length);
  return kind === "decimal" ? text.replace(/(\.\d*[1-9])0+$|\.0+$/, "$1") : text;
}

/** The same for a value as a user wrote it. Undefined where the type has no such value. */
export function plainTextOf(value: string, type: ColumnType): string | undefined {
  const bytes = Buffer.from(value);
  const encoded = Buffer.alloc(bytes.length + ENCODER_SLACK);
  const length = encoderFor(type)(bytes, 0, bytes.length, encoded, 0);
  return length < 0 ? undefined : plainText(type, encoded, 0, length);
}

/** Gives a row's value in a column as plain text, or undefined for NULL. Only the values asked for are decoded. */
export type RowValues = (column: number) => string | undefined;

/** A part less the rows that `matches` finds. Where it finds none, that is the part itself. */
export function withoutRows(part: Part, columns: readonly Column[], matches: (row: RowValues) => boolean): Part {
  const width = columns.length;
  const offsets = valueOffsets(part, width);
  const start = (row: number): number => (row < part.rows ? (offsets[row * width] as number) - 6 : part.data.length);
  const pieces: Buffer[] = [];
  let [row, kept] = [0, 0];
  const values: RowValues = (column) => {
    const at = offsets[row * width + column] as number;
    const length = part.data.readInt32BE(at - 4);
    return length < 0 ? undefined : plainText((columns[column] as Column).type, part.data, at, length);
  };
  for (; row < part.rows; row++) {
    if (!matches(values)) continue;
    pieces.push(part.data.subarray(kept, start(row)));
    kept = start(row + 1);
  }
  if (pieces.length === 0) return part;
  return { ...part, rows: part.rows - pieces.length, data: Buffer.concat([...pieces, part.data.subarray(kept)]) };
}
