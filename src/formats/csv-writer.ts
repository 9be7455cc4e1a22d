import type { Column, ColumnType, TypeKind } from "../model/types.ts";
import { viewOf } from "./bytes.ts";
import { DECODERS, decodeRow } from "./decode.ts";
import { Misfit } from "./misfit.ts";
import { EPOCH_DAYS, type Part } from "./part.ts";
import { unscaled } from "./unscaled.ts";

/** Writes the value at `start` to `out` at `at`, and returns its end, or -1 where the reader could not take it. */
type Printer = (data: Buffer, view: DataView, start: number, length: number, out: Buffer, at: number) => number;

const [QUOTE, COMMA, DASH, POINT, ZERO, COLON, NEWLINE, SPACE] = [0x22, 0x2c, 0x2d, 0x2e, 0x30, 0x3a, 0x0a, 0x20];

/** The most bytes that a value's text has beyond twice its size in a part. */
const GROWTH = 48;

function ascii(text: string, out: Buffer, at: number): number {
  for (let i = 0; i < text.length; i++) out[at + i] = text.charCodeAt(i);
  return at + text.length;
}

/** Exactly `width` digits of a number below 2^31. */
function padded(value: number, width: number, out: Buffer, at: number): number {
  for (let i = at + width - 1, rest = value | 0; i >= at; i--) {
    const tens = (rest / 10) | 0;
    out[i] = ZERO + rest - tens * 10;
    rest = tens;
  }
  return at + width;
}

function integer(value: number, out: Buffer, start: number): number {
  if (value < 0) out[start] = DASH;
  const [size, at] = value < 0 ? [-value, start + 1] : [value, start];
  if (size >= 1e9) return padded(size % 1e9, 9, out, integer(Math.floor(size / 1e9), out, at));
  let width = 1;
  for (let limit = 10; limit <= size; limit *= 10) width++;
  return padded(size, width, out, at);
}

const [FIRST_DAY, LAST_DAY] = ["0001-01-01", "9999-12-31"].map((day) => Date.parse(day) / 86_400_000 - EPOCH_DAYS) as [
  number,
  number,
];

function date(days: number, out: Buffer, at: number): number {
  if (days < FIRST_DAY || days > LAST_DAY) return -1;
  // Counted from 0000-03-01, so that a leap day ends its year, and 400 years repeat.
  const count = days + EPOCH_DAYS + 719_468;
  const era = (count / 146_097) | 0;
  const inEra = count - era * 146_097;
  const year = ((inEra - ((inEra / 1460) | 0) + ((inEra / 36_524) | 0) - ((inEra / 146_096) | 0)) / 365) | 0;
  const inYear = inEra - (365 * year + (year >> 2) - ((year / 100) | 0));
  const month = ((5 * inYear + 2) / 153) | 0;
  padded(era * 400 + year + (month >= 10 ? 1 : 0), 4, out, at);
  out[at + 4] = out[at + 7] = DASH;
  padded(month < 10 ? month + 3 : month - 9, 2, out, at + 5);
  return padded(inYear - (((153 * month + 2) / 5) | 0) + 1, 2, out, at + 8);
}

function clock(micros: number, out: Buffer, at: number): number {
  if (micros >= 86_400e6) return -1;
  const seconds = Math.floor(micros / 1e6);
  padded(seconds / 3600, 2, out, at);
  padded((seconds / 60) % 60, 2, out, at + 3);
  padded(seconds % 60, 2, out, at + 6);
  out[at + 2] = out[at + 5] = COLON;
  out[at + 8] = POINT;
  return micros === seconds * 1e6 ? at + 8 : padded(micros - seconds * 1e6, 6, out, at + 9);
}

/** Exact up to 2^53. */
const int64 = (view: DataView, start: number): number => view.getInt32(start) * 2 ** 32 + view.getUint32(start + 4);

const timestamp: Printer = (_, view, start, __, out, at) => {
  const micros = int64(view, start);
  let days = Math.floor(micros / 86_400e6);
  let time = micros - days * 86_400e6;
  if (Math.abs(micros) > 2 ** 52) time = Number(view.getBigInt64(start) - BigInt(days) * 86_400_000_000n);
  if (time < 0) [days, time] = [days - 1, time + 86_400e6];
  if (date(days, out, at) < 0) return -1;
  out[at + 10] = SPACE;
  return clock(time, out, at + 11);
};

function decimal({ precision = 0, scale = 0 }: ColumnType): Printer {
  const [limit, unit] = [10 ** precision, 10 ** scale];
  return (_, view, start, __, out, at) => {
    const value = unscaled(view, start, scale);
    if (value === undefined) return -1;
    if (value < 0) out[at] = DASH;
    const [size, from] = value < 0 ? [-value, at + 1] : [value, at];
    if (typeof size === "number" && scale <= 9) {
      if (size >= limit) return -1;
      const end = integer(Math.floor(size / unit), out, from);
      out[end] = POINT;
      return scale > 0 ? padded(size % unit, scale, out, end + 1) : end;
    }
    if (String(size).length > precision) return -1;
    const digits = String(size).padStart(scale + 1, "0");
    return ascii(scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits, out, from);
  };
}

const HEX = Buffer.from("0123456789abcdef");

function hex(data: Buffer, start: number, end: number, out: Buffer, from: number): number {
  let at = from;
  for (let i = start; i < end; i++) {
    out[at++] = HEX[(data[i] as number) >> 4] as number;
    out[at++] = HEX[(data[i] as number) & 15] as number;
  }
  return at;
}

const uuid: Printer = (data, _, start, __, out, at) => {
  hex(data, start, start + 4, out, at);
  for (let group = 0; group < 3; group++)
    hex(data, start + 4 + group * 2, start + 6 + group * 2, out, at + 9 + group * 5);
  out[at + 8] = out[at + 13] = out[at + 18] = out[at + 23] = DASH;
  return hex(data, start + 10, start + 16, out, at + 24);
};

function quoted(skip: number): Printer {
  return (data, _, start, length, out, from) => {
    let at = from;
    out[at++] = QUOTE;
    for (let i = start + skip; i < start + length; i++) {
      const byte = data[i] as number;
      if (byte === 0) return -1;
      if (byte === QUOTE) out[at++] = QUOTE;
      out[at++] = byte;
    }
    out[at] = QUOTE;
    return at + 1;
  };
}

const canonical =
  (kind: TypeKind): Printer =>
  (data, _, start, length, out, at) =>
    ascii(DECODERS[kind](data, start, length), out, at);

const PRINTERS: Record<Exclude<TypeKind, "decimal">, Printer> = {
  boolean: (data, _, start, __, out, at) => ascii(data[start] ? "t" : "f", out, at),
  int16: (_, view, start, __, out, at) => integer(view.getInt16(start), out, at),
  int32: (_, view, start, __, out, at) => integer(view.getInt32(start), out, at),
  int64(_, view, start, __, out, at) {
    const value = int64(view, start);
    return Number.isSafeInteger(value) ? integer(value, out, at) : ascii(String(view.getBigInt64(start)), out, at);
  },
  float32: canonical("float32"),
  float64: canonical("float64"),
  interval: canonical("interval"),
  text: quoted(0),
  json: quoted(0),
  jsonb: quoted(1),
  bytes: (data, _, start, length, out, at) => hex(data, start, start + length, out, at),
  uuid,
  date: (_, view, start, __, out, at) => date(view.getInt32(start), out, at),
  time: (_, view, start, __, out, at) => clock(int64(view, start), out, at),
  timestamp,
  timestamptz(data, view, start, length, out, at) {
    const end = timestamp(data, view, start, length, out, at);
    return end < 0 ? end : ascii("+00", out, end);
  },
};

export interface CsvRules {
  /** By column: what stands for NULL, and the most bytes that a value may have. */
  nulls: readonly string[];
  maxBytes: readonly number[];
  maxRowBytes: number;
  /** The error for a value, given as text, that breaks a rule. */
  misfit(column: Column, row: Record<string, string | null>): Misfit;
}

/** Prints parts as CSV: every text quoted, bytes in hex, dates in the years 1 to 9999, and no NUL anywhere. */
export class CsvWriter {
  private readonly columns: readonly Column[];
  private readonly rules: CsvRules;
  private readonly printers: Printer[];
  private readonly maxLengths: number[];

  constructor(columns: readonly Column[], rules: CsvRules) {
    this.columns = columns;
    this.rules = rules;
    this.printers = columns.map(({ type }) => (type.kind === "decimal" ? decimal(type) : PRINTERS[type.kind]));
    this.maxLengths = columns.map(
      ({ type }, index) => (rules.maxBytes[index] as number) + (type.kind === "jsonb" ? 1 : 0),
    );
  }

  /** The room that `write` needs. */
  bound(part: Part): number {
    return part.data.length * 2 + part.rows * this.columns.length * GROWTH;
  }

  /** Returns where the rows end in `out`. */
  write(part: Part, out: Buffer, from: number): number {
    const { printers, maxLengths, columns, rules } = this;
    const { data, rows } = part;
    const view = viewOf(data);
    let at = from;
    for (let row = 0, start = 0; row < rows; row++) {
      const rowStart = at;
      start += 2;
      for (let column = 0; column < printers.length; column++) {
        const length = view.getInt32(start);
        start += 4;
        if (length < 0) at = ascii(rules.nulls[column] as string, out, at);
        else {
          at =
            length > (maxLengths[column] as number)
              ? -1
              : (printers[column] as Printer)(data, view, start, length, out, at);
          if (at < 0) throw rules.misfit(columns[column] as Column, decodeRow(part, columns, row));
          start += length;
        }
        out[at++] = COMMA;
        if (at - rowStart > rules.maxRowBytes) {
          const reason = `takes its row past the limit of ${rules.maxRowBytes} bytes`;
          throw new Misfit(columns[column] as Column, decodeRow(part, columns, row), reason, null);
        }
      }
      out[at - 1] = NEWLINE;
    }
    return at;
  }
}
