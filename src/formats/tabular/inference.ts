import { type ColumnType, formatType, INT64, TEXT, type TypeKind } from "../../model/types.ts";
import { ENCODER_SLACK, encoderFor } from "../encode.ts";
import { namesUtc } from "../encode-times.ts";
import { type Cell, NESTED, STRING } from "./cells.ts";

const [ZERO, NINE, MINUS, POINT, PLUS, COLON] = [0x30, 0x39, 0x2d, 0x2e, 0x2b, 0x3a];

/** Whether a value may be taken for the type at all. The encoder alone would also take `007` for 7, and `12E3` for 12000. */
export type Guard = (data: Buffer, start: number, end: number, mark: number) => boolean;

const plainInteger: Guard = (data, start, end, mark) => {
  const first = data[start] === MINUS ? start + 1 : start;
  for (let at = first; at < end; at++) if ((data[at] as number) < ZERO || (data[at] as number) > NINE) return false;
  return mark !== STRING && (data[first] !== ZERO || end - start === 1);
};

const plainNumber: Guard = (data, start, end, mark) => {
  const first = data[start] === MINUS ? start + 1 : start;
  if (mark === STRING || (data[first] as number) < ZERO || (data[first] as number) > NINE) return false;
  if (data[first] === ZERO && end - first > 1 && data[first + 1] !== POINT) return false;
  for (let at = end - 1; at > first && at > end - 6; at--) {
    if (((data[at] as number) | 0x20) === 0x65)
      return data[at + 1] === MINUS || data[at + 1] === PLUS || data[first + 1] === POINT;
  }
  return true;
};

function hasZone(data: Buffer, start: number, end: number): boolean {
  for (let at = end - 1; at >= end - 6 && at > start + 12; at--)
    if (data[at] === PLUS || data[at] === MINUS) return true;
  return data[end - 1] === 0x5a || (end - start > 16 && namesUtc(data, end - 3));
}

const dated: Guard = (data, start) => (data[start + 4] as number) < ZERO;

export const GUARDS: Partial<Record<TypeKind, Guard>> = {
  boolean: (_, start, end, mark) => end - start >= 4 && mark !== STRING,
  int64: plainInteger,
  decimal: plainNumber,
  float64: (data, start, end, mark) =>
    plainNumber(data, start, end, mark) || /^-?(nan|inf|infinity)$/i.test(data.toString("latin1", start, end)),
  date: (data, start, end, mark) => end - start <= 10 && dated(data, start, end, mark),
  time: (data, start, end) => end - start >= 8 && data[start + 5] === COLON,
  timestamp: (data, start, end, mark) => dated(data, start, end, mark) && !hasZone(data, start, end),
  timestamptz: hasZone,
  json: (_, __, ___, mark) => mark === NESTED,
};

const [SHORT_TEXT, SHORT_VALUE] = [Buffer.alloc(256), Buffer.alloc(256 + ENCODER_SLACK)];

/** Whether `type` holds a value. A sample has thousands, so they share their buffers. */
function holder(type: ColumnType): (value: Cell) => boolean {
  const [guard, encode] = [GUARDS[type.kind], encoderFor(type)];
  return ({ text, mark }) => {
    const short = text.length * 3 <= SHORT_TEXT.length;
    const bytes = short ? SHORT_TEXT : Buffer.from(text);
    const end = short ? bytes.write(text) : bytes.length;
    if (guard && !guard(bytes, 0, end, mark)) return false;
    return encode(bytes, 0, end, short ? SHORT_VALUE : Buffer.allocUnsafe(end + ENCODER_SLACK), 0) >= 0;
  };
}

export const isNumeric = ({ kind }: ColumnType): boolean => /^(int|decimal|float)/.test(kind);

const DECIMAL: ColumnType = { kind: "decimal" };
const of = (kind: TypeKind): ColumnType => ({ kind });

/** Written as a date, whether or not that day exists. A day that does not is an error, not a reason to make the column text. */
const looksLikeDate = (text: string): boolean => /^\d{4}([-/])\d\d?\1\d\d?([ T]\d\d?:\d\d(:\d\d)?)?$/.test(text);

/** The narrowest type that holds every value as it is written. Undefined where there are no values. */
export function inferType(values: readonly Cell[]): ColumnType | undefined {
  if (values.length === 0) return undefined;
  const all = (type: ColumnType): boolean => values.every(holder(type));
  const simple = [of("json"), of("boolean"), INT64, of("time"), of("timestamptz")].find(all);
  if (simple) return simple;
  const isMoment = holder(of("timestamp"));
  if (values.every((value) => looksLikeDate(value.text) || isMoment(value)) && values.some(isMoment)) {
    return of(values.every(({ text }) => text.length <= 10) ? "date" : "timestamp");
  }
  // Whole numbers past 64 bits are ids. Long fractions and exponents were floats before they were written.
  if (values.every(({ text }) => /^-?\d+$/.test(text))) return TEXT;
  const floating =
    values.some(({ text }) => /\.\d{10}|[a-z]/i.test(text)) && values.some(({ text }) => /\d/.test(text));
  if (floating && all(of("float64")) && !values.some(({ text }) => /^-?\d{16,}$/.test(text))) return of("float64");
  return all(DECIMAL) ? DECIMAL : TEXT;
}

/** For a notice. It leaves the value out, as notices are stored. */
export const whyText = (place: string, type: ColumnType): string =>
  `the value in ${place} is no ${isNumeric(type) ? "number" : formatType(type)} as it is written. If it should be, correct it, or list it under \`nulls\`.`;

/** The type for a column that was inferred to be `type` and has met `value`. Undefined where the value is at fault. */
export function widerFor(type: ColumnType, value: string): ColumnType | undefined {
  const own = inferType([{ text: value, mark: 0 }])?.kind;
  if (type.kind === "int64" && (own === "decimal" || own === "float64")) return DECIMAL;
  if (type.kind === "date" && own === "timestamp") return of("timestamp");
  const impossible = (type.kind === "date" || type.kind === "timestamp") && own === "text" && looksLikeDate(value);
  return type.kind === "text" || impossible ? undefined : TEXT;
}
