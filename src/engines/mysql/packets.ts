import type { FieldPacket } from "mysql2";
import { reading } from "../../formats/bytes.ts";
import { PartWriter } from "../../formats/part-writer.ts";
import { NO_DAY, usualDays } from "../../formats/usual.ts";
import { isTemporal, type TypeKind } from "../../model/types.ts";
import type { MappedColumn } from "../source.ts";
import { comesAsStored } from "./charsets.ts";
import { quote } from "./dialect.ts";
import { UNSIGNED_FLAG } from "./types.ts";

/** How a value lies in a packet, and what is to be made of it. The first three follow their length. */
const [TEXT, BYTES, DATED_TEXT, INTEGER, DOUBLE, DATE, MOMENT] = [0, 1, 2, 3, 4, 5, 6];

/** By the protocol's number for a type, the bytes of an integer. */
const INTEGER_BYTES: Record<number, number> = { 1: 1, 2: 2, 3: 4, 8: 8, 9: 4 };
const KEPT_BYTES: Partial<Record<TypeKind, number>> = { int16: 2, int32: 4, int64: 8 };

/** The other kinds that the binary protocol has a form for, and the protocol's types that they may come as. */
const BINARY_KINDS: Partial<Record<TypeKind, [form: number, ...types: number[]]>> = {
  float64: [DOUBLE, 5],
  date: [DATE, 10],
  timestamp: [MOMENT, 12],
  timestamptz: [MOMENT, 7],
};

const [NULL, TWO_BYTES, THREE_BYTES, ZERO] = [0xfb, 0xfc, 0xfd, 0x30];

/** Whether a column's values can go from the binary protocol into a part unprinted. A computed integer may be of any size. */
export const comesInBinary = ({ from, type }: MappedColumn): boolean =>
  from.type.kind === type.kind &&
  (type.kind in BINARY_KINDS || (type.kind in KEPT_BYTES && from.sql === quote(from.name)));

const isText = ({ columnType = 0 }: FieldPacket): boolean => columnType === 15 || columnType >= 245;

/** Writes the rows of a result into parts, straight from the bytes of their packets. */
export class PacketWriter {
  readonly writer: PartWriter;
  zeroDates = 0;
  private readonly columns: readonly MappedColumn[];
  private readonly forms: Uint8Array;
  /** For an integer: its bytes in a packet, negative where it is signed, and its bytes in a part. */
  private readonly sent: Int8Array;
  private readonly kept: Uint8Array;

  constructor(columns: readonly MappedColumn[]) {
    this.columns = columns;
    this.writer = new PartWriter(columns, true);
    this.forms = Uint8Array.from(columns, (column) => {
      const { from, type } = column;
      if ((from.type.kind === "bytes" && type.kind === "bytes") || comesAsStored(column)) return BYTES;
      return isTemporal(from.type) && isTemporal(type) ? DATED_TEXT : TEXT;
    });
    this.sent = new Int8Array(columns.length);
    this.kept = Uint8Array.from(columns, ({ type }) => KEPT_BYTES[type.kind] ?? 0);
  }

  /** Takes the fields of a prepared statement. False where one is not of the type that its column was described as. */
  expect(fields: readonly FieldPacket[]): boolean {
    return fields.every((field, index) => {
      if (isText(field)) return true;
      const [form, ...types] = BINARY_KINDS[(this.columns[index] as MappedColumn).type.kind] ?? [INTEGER];
      const bytes = INTEGER_BYTES[field.columnType ?? 0] ?? Infinity;
      const unsigned = (Number(field.flags) & UNSIGNED_FLAG) !== 0;
      this.forms[index] = form;
      this.sent[index] = unsigned ? bytes : -bytes;
      // A MEDIUMINT is sent as four bytes, and fills three.
      const needed = unsigned && field.columnType !== 9 ? bytes + 1 : bytes;
      return form === INTEGER ? needed <= (this.kept[index] as number) : types.includes(field.columnType ?? 0);
    });
  }

  /** A row of the text protocol: each value after its length. */
  textRow(buffer: Buffer, start: number): void {
    for (let column = 0, at = start; column < this.forms.length; column++) {
      if (buffer[at] !== NULL) at = this.counted(buffer, at, this.forms[column] as number);
      else {
        this.writer.null();
        at++;
      }
    }
  }

  /** A row of the binary protocol: a zero, two unused bits and one for each NULL, then the other values. */
  binaryRow(buffer: Buffer, start: number): void {
    const { forms, writer } = this;
    const view = reading.of(buffer);
    const width = forms.length | 0;
    let at = start + 1 + ((width + 9) >> 3);
    for (let column = 0; column < width; column++) {
      const form = forms[column] as number;
      if (view.getUint8(start + 1 + ((column + 2) >> 3)) & (1 << ((column + 2) & 7))) writer.null();
      else if (form < INTEGER) at = this.counted(buffer, at, form);
      else if (form > DOUBLE) at = this.moment(view, at, form);
      else {
        const sent = form === DOUBLE ? -8 : (this.sent[column] as number);
        let low = 0;
        if (sent < -2 || sent > 2) low = view.getInt32(at, true);
        else if (sent < 0) low = sent === -1 ? view.getInt8(at) : view.getInt16(at, true);
        else low = sent === 1 ? view.getUint8(at) : view.getUint16(at, true);
        const high = sent === -8 ? view.getInt32(at + 4, true) : sent < 0 ? low >> 31 : 0;
        writer.fixed(this.kept[column] || 8, high, low);
        at += sent < 0 ? -sent : sent;
      }
    }
  }

  /** Writes a value that follows its length, and returns its end. */
  private counted(buffer: Buffer, from: number, form: number): number {
    let length = buffer[from] as number;
    let at = from + 1;
    if (length > NULL) {
      const size = length === TWO_BYTES ? 2 : length === THREE_BYTES ? 3 : 8;
      length = buffer.readUIntLE(at, Math.min(size, 6));
      at += size;
    }
    if (form === BYTES) this.writer.binary(buffer, at, at + length);
    else if (form === DATED_TEXT && buffer[at] === ZERO && !/[1-9]/.test(buffer.toString("latin1", at, at + length)))
      this.zeroDate();
    else this.writer.text(buffer, at, at + length);
    return at + length;
  }

  private zeroDate(): void {
    this.zeroDates++;
    this.writer.null();
  }

  /** Writes a date or a timestamp, and returns its end. Fields of zero are left off its end. */
  private moment(view: DataView, at: number, form: number): number {
    const size = view.getUint8(at);
    const date = size > 0 ? view.getInt32(at + 1, true) : 0;
    const clock = size > 4 ? view.getInt32(at + 4) & 0xffffff : 0;
    const fraction = size > 7 ? view.getInt32(at + 8, true) : 0;
    const days = usualDays(date & 0xffff, (date >> 16) & 0xff, date >> 24);
    if ((date | clock | fraction) === 0) this.zeroDate();
    else if (days === NO_DAY) this.writer.string(momentText(date, clock, fraction));
    else if (form === DATE) this.writer.fixed(4, 0, days);
    else {
      const seconds = ((clock >> 16) * 60 + ((clock >> 8) & 0xff)) * 60 + (clock & 0xff);
      this.writer.moment(days, seconds, fraction);
    }
    return at + 1 + size;
  }
}

/** For a far year, or a day that does not exist. */
function momentText(date: number, clock: number, fraction: number): string {
  const pad = (value: number, width = 2): string => String(value).padStart(width, "0");
  const day = `${pad(date & 0xffff, 4)}-${pad((date >> 16) & 0xff)}-${pad(date >> 24)}`;
  if ((clock | fraction) === 0) return day;
  return `${day} ${[16, 8, 0].map((shift) => pad((clock >> shift) & 0xff)).join(":")}.${pad(fraction, 6)}`;
}
