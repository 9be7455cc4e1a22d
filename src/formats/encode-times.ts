import { putInt32, putInt64 } from "./bytes.ts";
import type { Encoder } from "./encode.ts";
import { EPOCH_DAYS } from "./part.ts";

const [SPACE, PLUS, DASH, POINT, SLASH, COLON, LETTER_T, LETTER_Z] = [0x20, 0x2b, 0x2d, 0x2e, 0x2f, 0x3a, 0x54, 0x5a];

/** Whether the three bytes at `at` are UTC or GMT. */
export const namesUtc = (from: Buffer, at: number): boolean =>
  (from[at] as number) > 0x40 && /^(UTC|GMT)$/.test(from.toString("latin1", at, at + 3));

/** Reads dates and times with the year first, the only order that is never ambiguous. Reused, to spare garbage. */
class TimeScanner {
  private from: Buffer = Buffer.alloc(0);
  private at = 0;
  private end = 0;
  days = 0;
  micros = 0;
  /** Undefined where the text names no zone. */
  offsetSeconds: number | undefined;

  private skip(byte: number): boolean {
    if (this.at >= this.end || this.from[this.at] !== byte) return false;
    this.at++;
    return true;
  }

  /** NaN where fewer than `least` digits follow. */
  private number(least: number, most: number): number {
    const start = this.at;
    let value = 0;
    for (const stop = Math.min(this.end, start + most); this.at < stop; this.at++) {
      const digit = (this.from[this.at] as number) - 0x30;
      if (digit < 0 || digit > 9) break;
      value = value * 10 + digit;
    }
    return this.at - start < least ? Number.NaN : value;
  }

  private clock(hourDigits: number): number {
    const hour = this.number(1, hourDigits);
    const minute = this.skip(COLON) ? this.number(2, 2) : Number.NaN;
    const second = this.skip(COLON) ? this.number(2, 2) : 0;
    let fraction = 0;
    if (this.skip(POINT)) {
      const start = this.at;
      fraction = this.number(1, 6);
      for (let digits = this.at - start; digits < 6; digits++) fraction *= 10;
      if (this.number(0, 6) !== 0) return Number.NaN;
    }
    return minute < 60 && second < 60 ? ((hour * 60 + minute) * 60 + second) * 1e6 + fraction : Number.NaN;
  }

  private zone(): number | undefined {
    this.skip(SPACE);
    if (this.skip(LETTER_Z)) return 0;
    if (this.end - this.at === 3 && namesUtc(this.from, this.at)) {
      this.at = this.end;
      return 0;
    }
    const sign = this.skip(PLUS) ? 1 : this.skip(DASH) ? -1 : 0;
    if (sign === 0) return undefined;
    const hours = this.number(2, 2);
    const minutes = this.skip(COLON) || this.at < this.end ? this.number(2, 2) : 0;
    return hours < 24 && minutes < 60 ? sign * (hours * 3600 + minutes * 60) : Number.NaN;
  }

  private open(from: Buffer, start: number, end: number): void {
    this.from = from;
    this.at = start;
    this.end = end;
  }

  /** Microseconds in `H:MM[:SS[.ffffff]]`, or NaN. */
  readClock(from: Buffer, start: number, end: number, hourDigits: number): number {
    this.open(from, start, end);
    const micros = this.clock(hourDigits);
    return this.at === end ? micros : Number.NaN;
  }

  /** Fills `days`, `micros` and `offsetSeconds`. False if the text is no date that exists. */
  readMoment(from: Buffer, start: number, end: number): boolean {
    const bc = from[end - 1] === 0x43 && from.toString("latin1", end - 3, end) === " BC";
    this.open(from, start, bc ? end - 3 : end);
    const written = this.number(4, 7);
    const separator = from[this.at] === SLASH ? SLASH : DASH;
    const month = this.skip(separator) ? this.number(1, 2) : Number.NaN;
    const day = this.skip(separator) ? this.number(1, 2) : Number.NaN;
    const year = bc ? 1 - written : written;
    this.days = daysFromEpoch(year, month, day);
    const timed = this.skip(SPACE) || this.skip(LETTER_T);
    this.micros = timed ? this.clock(2) : 0;
    this.offsetSeconds = timed ? this.zone() : undefined;
    const inRange = written > 0 && year >= -4713 && this.micros < 86_400e6 && !Number.isNaN(this.offsetSeconds);
    return dayExists(year, month, day) && inRange && this.at === this.end;
  }
}

function daysFromEpoch(year: number, month: number, day: number): number {
  // With the year starting in March, the leap day comes last and month lengths follow a line. Counted from 4800 BC,
  // no year is negative, so each division is that of whole numbers.
  const y = year + (month > 2 ? 4800 : 4799);
  const centuries = (y / 100) | 0;
  const inYear = ((153 * (month > 2 ? month - 3 : month + 9) + 2) / 5) | 0;
  return y * 365 + (y >> 2) - centuries + (centuries >> 2) + inYear + day - 2_472_633 - EPOCH_DAYS;
}

function dayExists(year: number, month: number, day: number): boolean {
  return (
    month >= 1 &&
    month <= 12 &&
    day >= 1 &&
    (day <= 28 || daysFromEpoch(year, month, day) < daysFromEpoch(year, month + 1, 1))
  );
}

const scanner = new TimeScanner();

function encodeInfinity(text: string, width: number, to: Buffer, at: number): number {
  if (text !== "infinity" && text !== "-infinity") return -1;
  to.fill(text === "infinity" ? 0xff : 0, at, at + width);
  to[at] = text === "infinity" ? 0x7f : 0x80;
  return width;
}

export const encodeDate: Encoder = (from, start, end, to, at) => {
  if (!scanner.readMoment(from, start, end)) return encodeInfinity(from.toString("latin1", start, end), 4, to, at);
  if (scanner.micros !== 0 || scanner.offsetSeconds || scanner.days >= 2 ** 31 - 1) return -1;
  putInt32(to, at, scanner.days);
  return 4;
};

/** A time with no zone counts as UTC for `zoned`. Without `zoned`, a zone other than UTC would be lost. */
export function encodeTimestamp(zoned: boolean): Encoder {
  return (from, start, end, to, at) => {
    if (!scanner.readMoment(from, start, end)) return encodeInfinity(from.toString("latin1", start, end), 8, to, at);
    if (scanner.offsetSeconds && !zoned) return -1;
    const time = scanner.micros - (scanner.offsetSeconds ?? 0) * 1e6;
    if (Math.abs(scanner.days) < 100_000) putInt64(to, at, scanner.days * 86_400e6 + time);
    else if (scanner.days > 106_751_983) return -1;
    else to.writeBigInt64BE(BigInt(scanner.days) * 86_400_000_000n + BigInt(time), at);
    return 8;
  };
}

export const encodeTime: Encoder = (from, start, end, to, at) => {
  const micros = scanner.readClock(from, start, end, 2);
  if (!(micros <= 86_400e6)) return -1;
  putInt64(to, at, micros);
  return 8;
};

/** Reads the canonical text, or a signed `HHH:MM:SS`. */
export const encodeInterval: Encoder = (from, start, end, to, at) => {
  const negative = from[start] === DASH;
  const micros = scanner.readClock(from, negative ? start + 1 : start, end, 6);
  const match = Number.isNaN(micros)
    ? /^(-?\d+) months (-?\d+) days (-?\d+) microseconds$/.exec(from.toString("latin1", start, end))?.slice(1)
    : [0, 0, negative ? -micros : micros];
  if (!match) return -1;
  const [months, days, time] = match.map(BigInt) as [bigint, bigint, bigint];
  if (BigInt.asIntN(32, months) !== months || BigInt.asIntN(32, days) !== days) return -1;
  if (BigInt.asIntN(64, time) !== time) return -1;
  to.writeBigInt64BE(time, at);
  to.writeInt32BE(Number(days), at + 8);
  to.writeInt32BE(Number(months), at + 12);
  return 16;
};
