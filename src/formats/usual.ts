import type { Column, TypeKind } from "../model/types.ts";
import { quickDouble } from "./doubles.ts";
import { digitLimits } from "./encode-numbers.ts";
import { EPOCH_DAYS, NUMERIC_NEGATIVE } from "./part.ts";

// Nearly every value is spelled as an engine prints it: `-12`, `true`, `2026-03-01 14:00:00.5`, a short text. These
// functions read just that, four bytes at a time, and give -1 for all else, which is left to the encoders. They take
// nothing that `GUARDS` would refuse.

const [OTHER, TEXT, INT16, INT32, INT64, BOOLEAN, TRUE_OR_FALSE, DATE, TIMESTAMP, TIMESTAMPTZ, DOUBLE, DECIMAL] = [
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
];

const CODES: Partial<Record<TypeKind, number>> = {
  text: TEXT,
  int16: INT16,
  int32: INT32,
  int64: INT64,
  boolean: BOOLEAN,
  date: DATE,
  timestamp: TIMESTAMP,
  timestamptz: TIMESTAMPTZ,
  float64: DOUBLE,
};

const AS_WRITTEN = 0x7fff;

/** A type as one number. That of a decimal also holds its most whole digits, and its scale. */
export function usualCode({ type, inferred }: Column & { inferred?: boolean }): number {
  if (type.kind === "boolean" && inferred) return TRUE_OR_FALSE;
  if (type.kind !== "decimal") return CODES[type.kind] ?? OTHER;
  const { whole, fraction, sized } = digitLimits(type);
  return fraction < 0
    ? OTHER
    : DECIMAL | (Math.max(Math.min(whole, 8), 0) << 8) | ((sized ? fraction : AS_WRITTEN) << 16);
}

/** Whether bytes are UTF-8 characters of up to three bytes, leaving aside the few that have narrower rules. */
function isCommonUtf8(from: DataView, start: number, end: number): boolean {
  let at = start;
  while (at < end) {
    const lead = from.getUint8(at);
    if (lead < 0x80) at++;
    else if (lead >= 0xc2 && lead < 0xe0 && at + 1 < end && (from.getUint8(at + 1) & 0xc0) === 0x80) at += 2;
    else if (
      lead > 0xe0 &&
      lead < 0xf0 &&
      lead !== 0xed &&
      at + 2 < end &&
      (from.getUint16(at + 1) & 0xc0c0) === 0x8080
    )
      at += 3;
    else return false;
  }
  return true;
}

/** For a longer one, Node's own copy and check repay the cost of calling them. */
function shortText(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const size = end - start;
  let bits = 0;
  if (size > 128) return -1;
  if (size < 4) {
    for (let i = 0; i < size; i++) {
      const byte = from.getUint8(start + i);
      to.setUint8(at + i, byte);
      bits |= byte;
    }
  } else {
    for (let i = 0; i < size - 4; i += 4) {
      const word = from.getInt32(start + i, true);
      to.setInt32(at + i, word, true);
      bits |= word;
    }
    const last = from.getInt32(end - 4, true);
    to.setInt32(at + size - 4, last, true);
    bits |= last;
  }
  return (bits & 0x80808080) === 0 || isCommonUtf8(from, start, end) ? size : -1;
}

/** Whether any byte of a word, less `0` in each, is no digit. */
const anyNoDigit = (digits: number): boolean => (((digits + 0x76767676) | digits) & 0x80808080) !== 0;

/** Up to nine digits as a number, or -1. */
function natural(from: DataView, start: number, end: number): number {
  let value = 0;
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const digits = from.getInt32(at, true) ^ 0x30303030;
    if (anyNoDigit(digits)) return -1;
    const pairs = (Math.imul(digits, 10) + (digits >> 8)) & 0x00ff00ff;
    value = (Math.imul(value, 10_000) + (pairs & 0xff) * 100 + (pairs >> 16)) | 0;
  }
  for (; at < end; at++) {
    const digit = from.getUint8(at) ^ 0x30;
    if (digit > 9) return -1;
    value = (Math.imul(value, 10) + digit) | 0;
  }
  return value;
}

function integer(width: number, from: DataView, start: number, end: number, to: DataView, at: number): number {
  const first = from.getUint8(start) === 0x2d ? start + 1 : start;
  if (first === end || end - first > 9 || (from.getUint8(first) === 0x30 && end - start > 1)) return -1;
  const size = natural(from, first, end);
  if (size < 0 || (width === 2 && size > 0x7fff)) return -1;
  const value = first > start ? -size | 0 : size;
  if (width === 2) to.setInt16(at, value);
  else {
    to.setInt32(at, value >> 31);
    to.setInt32(at + width - 4, value);
  }
  return width;
}

function bit(from: DataView, start: number, to: DataView, at: number): number {
  const value = from.getUint8(start) ^ 0x30;
  to.setUint8(at, value);
  return value <= 1 ? 1 : -1;
}

function boolean(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const yes = end - start === 4 && from.getInt32(start) === 0x74727565;
  const value = yes ? 1 : 0;
  to.setUint8(at, value);
  return yes || (end - start === 5 && from.getInt32(start) === 0x66616c73 && from.getUint8(start + 4) === 0x65)
    ? 1
    : -1;
}

const FIRST_YEAR = 1900;
const MONTHS = 300 * 12;
export const NO_DAY = -(2 ** 30);

/** The day on which each month starts. These years' microseconds are exact in a double. */
const MONTH_STARTS = Int32Array.from(
  { length: MONTHS + 1 },
  (_, month) => Date.UTC(FIRST_YEAR, month, 1) / 86_400_000 - EPOCH_DAYS,
);

/** A date as a part's days. `NO_DAY` where it does not exist, or lies outside the usual years. */
export function usualDays(year: number, month: number, day: number): number {
  const index = (year - FIRST_YEAR) * 12 + month - 1;
  if (month < 1 || month > 12 || index < 0 || index >= MONTHS || day < 1) return NO_DAY;
  const days = (MONTH_STARTS[index] as number) + day - 1;
  return days < (MONTH_STARTS[index + 1] as number) ? days : NO_DAY;
}

/** `2026-03-01` as a part's days, or `NO_DAY`. */
function daysOf(from: DataView, start: number): number {
  const years = from.getInt32(start) ^ 0x30303030;
  const middle = from.getInt32(start + 4) ^ 0x2d30302d;
  const day = from.getUint16(start + 8) ^ 0x3030;
  if (anyNoDigit(years) || anyNoDigit(middle) || anyNoDigit(day) || (middle & 0xff0000ff) !== 0) return NO_DAY;
  const year = (years >> 24) * 1000 + ((years >> 16) & 15) * 100 + ((years >> 8) & 15) * 10 + (years & 15);
  return usualDays(year, (middle >> 16) * 10 + ((middle >> 8) & 15), (day >> 8) * 10 + (day & 15));
}

const MICROS_PER_DIGIT = Int32Array.of(0, 100_000, 10_000, 1000, 100, 10, 1);

function moment(from: DataView, start: number, end: number, east: number, to: DataView, at: number): number {
  const size = end - start;
  if (size < 19 || size === 20 || size > 26) return -1;
  const days = daysOf(from, start);
  const between = from.getUint8(start + 10);
  const front = from.getInt32(start + 11) ^ 0x30303a30;
  const back = from.getInt32(start + 15) ^ 0x303a3030;
  if (days === NO_DAY || (between !== 0x20 && between !== 0x54) || anyNoDigit(front) || anyNoDigit(back)) return -1;
  const hour = (front >> 24) * 10 + ((front >> 16) & 15);
  const minute = (front & 15) * 10 + (back >> 24);
  const second = ((back >> 8) & 15) * 10 + (back & 15);
  if (((front & 0xff00) | (back & 0xff0000)) !== 0 || hour > 23 || minute > 59 || second > 59) return -1;
  let fraction = 0;
  if (size > 19) {
    fraction = natural(from, start + 20, end) * (MICROS_PER_DIGIT[size - 20] as number);
    if (fraction < 0 || from.getUint8(start + 19) !== 0x2e) return -1;
  }
  return putMoment(to, at, days, (hour * 60 + minute - east) * 60 + second, fraction);
}

/** Writes a moment of one of the `usualDays`, whose microseconds a double holds exactly. Returns its length. */
export function putMoment(to: DataView, at: number, days: number, seconds: number, fraction: number): number {
  const micros = days * 86_400e6 + (seconds * 1e6 + fraction);
  const high = Math.floor(micros * 2 ** -32);
  to.setInt32(at, high);
  to.setUint32(at + 4, micros - high * 2 ** 32);
  return 8;
}

/** A moment with `Z`, `+09` or `+09:00` after it. */
function instant(from: DataView, start: number, end: number, to: DataView, at: number): number {
  if (end - start < 20) return -1;
  if (from.getUint8(end - 1) === 0x5a) return moment(from, start, end - 1, 0, to, at);
  const zone = end - (from.getUint8(end - 3) === 0x3a ? 6 : 3);
  const sign = 0x2c - from.getUint8(zone);
  const hours = natural(from, zone + 1, zone + 3);
  const minutes = natural(from, zone + 4, end);
  if (Math.abs(sign) !== 1 || hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return -1;
  return moment(from, start, zone, sign * (hours * 60 + minutes), to, at);
}

function date(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const days = end - start === 10 ? daysOf(from, start) : NO_DAY;
  to.setInt32(at, days);
  return days === NO_DAY ? -1 : 4;
}

function double(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const first = from.getUint8(start) === 0x2d ? start + 1 : start;
  if (first === end || from.getUint8(first) < 0x30) return -1;
  if (from.getUint8(first) === 0x30 && first + 1 < end && from.getUint8(first + 1) !== 0x2e) return -1;
  const value = quickDouble(from, start, end);
  to.setFloat64(at, value);
  return Number.isNaN(value) ? -1 : 8;
}

/** Up to eight digits before the point and four after it, which are three of a numeric's groups. */
function decimal(code: number, from: DataView, start: number, end: number, to: DataView, at: number): number {
  const first = from.getUint8(start) === 0x2d ? start + 1 : start;
  let whole = 0;
  let point = first;
  for (; point < end; point++) {
    const digit = from.getUint8(point) ^ 0x30;
    if (digit > 9) break;
    whole = (Math.imul(whole, 10) + digit) | 0;
  }
  const written = point < end ? end - point - 1 : 0;
  if (point === first || point - first > ((code >> 8) & 0xff) || written > 4 || written > code >> 16) return -1;
  if ((point < end && from.getUint8(point) !== 0x2e) || (point - first > 1 && from.getUint8(first) === 0x30)) return -1;
  const fraction = natural(from, point + 1, end) * (MICROS_PER_DIGIT[written + 2] as number);
  if (fraction < 0 || (whole | fraction) === 0) return -1;
  const high = (whole / 10_000) | 0;
  const low = whole - high * 10_000;
  // Groups of zero are left out at both ends.
  const weight = high > 0 ? 1 : low > 0 ? 0 : -1;
  const groups = weight + (fraction > 0 ? 2 : low > 0 ? 1 : 0);
  const signAndScale =
    (first > start ? NUMERIC_NEGATIVE << 16 : 0) | (code >> 16 === AS_WRITTEN ? written : code >> 16);
  const firstTwo = weight > 0 ? (high << 16) | low : weight === 0 ? (low << 16) | fraction : fraction << 16;
  to.setInt32(at, (groups << 16) | (weight & 0xffff));
  to.setInt32(at + 4, signAndScale);
  to.setInt32(at + 8, firstTwo);
  to.setInt32(at + 12, fraction << 16);
  return 8 + groups * 2;
}

/** As an `Encoder`, for a value that is not empty. -1 means only that it is not in the usual spelling. */
export function writeUsual(code: number, from: DataView, start: number, end: number, to: DataView, at: number): number {
  if (code === TEXT) return shortText(from, start, end, to, at);
  if (code === OTHER) return -1;
  if (code <= INT64) return integer(1 << (code - 1), from, start, end, to, at);
  if (code === TIMESTAMP) return moment(from, start, end, 0, to, at);
  if (code > DOUBLE) return decimal(code, from, start, end, to, at);
  if (code === DOUBLE) return double(from, start, end, to, at);
  if (code === DATE) return date(from, start, end, to, at);
  if (code === TIMESTAMPTZ) return instant(from, start, end, to, at);
  return code === BOOLEAN && end - start === 1 ? bit(from, start, to, at) : boolean(from, start, end, to, at);
}
