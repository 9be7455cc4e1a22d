import type { Column } from "../model/types.ts";
import { decodeRow } from "./decode.ts";
import { Misfit } from "./misfit.ts";
import { type ParquetType, parquetType } from "./parquet-values.ts";
import { type Part, valueOffsets, viewOf } from "./part.ts";
import { encodeThrift, type ThriftStruct } from "./thrift.ts";

const MAGIC = Buffer.from("PAR1");
const [PLAIN, RLE, OPTIONAL] = [0, 3, 1];

/** Bytes of a page's definition levels beside the bits: their length, and the run's header at a fixed width. */
const LEVELS_HEADER = 8;

/**
 * Transcodes parts into one uncompressed Parquet file, a row group per part, with the columns named `c0`, `c1`, …
 * The file is the concatenation of what `add` and `finish` return. General Parquet writers take an object per value
 * and are over ten times slower.
 */
export class ParquetFile {
  private readonly columns: readonly Column[];
  private readonly types: ParquetType[];
  private readonly rowGroups: ThriftStruct[] = [];
  private out: Buffer = Buffer.alloc(0);
  rows = 0;
  bytes = 0;

  constructor(columns: readonly Column[]) {
    this.columns = columns;
    this.types = columns.map(({ type }) => parquetType(type));
  }

  /** The returned buffers are overwritten by the next call. */
  add(part: Part): Buffer[] {
    const { rows, data } = part;
    const width = this.columns.length;
    const levelBytes = Math.ceil(rows / 8);
    const most = this.types.reduce(
      (sum, type) => sum + LEVELS_HEADER + levelBytes + (type.growth + 2) * rows,
      data.length,
    );
    if (this.out.length < most) this.out = Buffer.allocUnsafe(Math.ceil(most * 1.25));
    const { out } = this;
    const [view, outView] = [viewOf(data), viewOf(out)];
    const offsets = valueOffsets(part, width);
    const starts = new Int32Array(rows);
    const buffers: Buffer[] = [];
    const emit = (buffer: Buffer): void => {
      buffers.push(buffer);
      this.bytes += buffer.length;
    };
    if (this.bytes === 0) emit(MAGIC);

    let at = 0;
    const groupStart = this.bytes;
    const chunks = this.types.map((type, column): ThriftStruct => {
      const count = writeLevels(view, offsets, column, width, starts, out, at);
      const end = type.write({ data, view, starts, count, out, outView, at: at + LEVELS_HEADER + levelBytes });
      if (end < 0) {
        const row = Math.floor(offsets.indexOf(starts[~end] as number) / width);
        throw new Misfit(this.columns[column] as Column, decodeRow(part, this.columns, row));
      }
      const offset = { i64: this.bytes };
      emit(encodeThrift({ 1: 0, 2: end - at, 3: end - at, 5: { 1: rows, 2: PLAIN, 3: RLE, 4: RLE } }));
      emit(out.subarray(at, end));
      at = end;
      const size = { i64: this.bytes - offset.i64 };
      const meta = { 1: type.schema[1], 2: [PLAIN, RLE], 3: [`c${column}`], 4: 0, 5: { i64: rows } };
      return { 2: offset, 3: { ...meta, 6: size, 7: size, 9: offset } };
    });
    this.rowGroups.push({ 1: chunks, 2: { i64: this.bytes - groupStart }, 3: { i64: rows } });
    this.rows += rows;
    return buffers;
  }

  finish(): Buffer[] {
    const fields = this.types.map((type, column) => ({ ...type.schema, 3: OPTIONAL, 4: `c${column}` }));
    const schema = [{ 4: "part", 5: fields.length }, ...fields];
    const footer = encodeThrift({ 1: 1, 2: schema, 3: { i64: this.rows }, 4: this.rowGroups });
    const length = Buffer.alloc(4);
    length.writeUInt32LE(footer.length);
    return [footer, length, MAGIC];
  }
}

/** Writes a column's not-NULL flags as one bit-packed run, and collects in `starts` the values that are there. */
function writeLevels(
  view: DataView,
  offsets: Int32Array,
  column: number,
  width: number,
  starts: Int32Array,
  out: Buffer,
  at: number,
): number {
  const rows = starts.length;
  const bytes = Math.ceil(rows / 8);
  const run = bytes * 2 + 1;
  out.writeUInt32LE(bytes + 4, at);
  for (let i = 0; i < 4; i++) out[at + 4 + i] = ((run >> (7 * i)) & 0x7f) | (i < 3 ? 0x80 : 0);
  let count = 0;
  for (let byte = 0, row = 0; byte < bytes; byte++) {
    let flags = 0;
    for (let bit = 0; bit < 8 && row < rows; bit++, row++) {
      const start = offsets[row * width + column] as number;
      if (view.getInt8(start - 4) < 0) continue;
      flags |= 1 << bit;
      starts[count++] = start;
    }
    out[at + LEVELS_HEADER + byte] = flags;
  }
  return count;
}
