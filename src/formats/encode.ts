import { isUtf8 } from "node:buffer";
import type { ColumnType, TypeKind } from "../model/types.ts";
import { copyBytes } from "./bytes.ts";
import { encodeDecimal, encodeFloat, encodeInteger } from "./encode-numbers.ts";
import { encodeDate, encodeInterval, encodeTime, encodeTimestamp } from "./encode-times.ts";

/**
 * Writes the value that the UTF-8 text `from[start..end]` spells into `to` at `at`, and returns its length.
 * Returns -1 where the type cannot hold the value exactly: nothing is rounded, cut or guessed.
 * `to` has room for the text's length plus `ENCODER_SLACK`.
 */
export type Encoder = (from: Buffer, start: number, end: number, to: Buffer, at: number) => number;

export const ENCODER_SLACK = 32;

/** A short text as a number, in any letter case. */
function folded(from: Buffer, start: number, end: number): number {
  let word = 0;
  for (let i = start; i < end; i++)
    word = word * 256 + ((from[i] as number) > 0x40 ? (from[i] as number) | 0x20 : (from[i] as number));
  return word;
}

const [ONE, T, TRUE, ZERO, F, FALSE] = ["1", "t", "true", "0", "f", "false"].map((text) =>
  folded(Buffer.from(text), 0, text.length),
);

const encodeBoolean: Encoder = (from, start, end, to, at) => {
  const word = end - start <= 5 && from[start] !== 0 ? folded(from, start, end) : 0;
  const yes = word === ONE || word === T || word === TRUE;
  to[at] = yes ? 1 : 0;
  return yes || word === ZERO || word === F || word === FALSE ? 1 : -1;
};

const encodeText: Encoder = (from, start, end, to, at) =>
  copyBytes(from, start, end, to, at) && !isUtf8(new Uint8Array(from.buffer, from.byteOffset + start, end - start))
    ? -1
    : end - start;

const encodeJson: Encoder = (from, start, end, to, at) => {
  try {
    JSON.parse(from.toString("utf8", start, end));
  } catch {
    return -1;
  }
  return encodeText(from, start, end, to, at);
};

const encodeJsonb: Encoder = (from, start, end, to, at) => {
  to[at] = 1;
  const length = encodeJson(from, start, end, to, at + 1);
  return length < 0 ? -1 : length + 1;
};

/** `\x` and hex digits spell bytes; any other text stands for its own bytes. */
const encodeBytes: Encoder = (from, start, end, to, at) => {
  if (from[start] === 0x5c && from[start + 1] === 0x78 && end - start >= 2) {
    const length = to.write(from.toString("latin1", start + 2, end), at, "hex");
    if (length * 2 === end - start - 2) return length;
  }
  return from.copy(to, at, start, end);
};

const HEX = Int8Array.from({ length: 256 }, (_, byte) =>
  "0123456789abcdef".indexOf(String.fromCharCode(byte).toLowerCase()),
);

const encodeUuid: Encoder = (from, start, end, to, at) => {
  const dashed = end - start === 36;
  if (!dashed && end - start !== 32) return -1;
  for (let byte = 0, i = start; byte < 16; byte++, i += 2) {
    if (dashed && (byte === 4 || byte === 6 || byte === 8 || byte === 10) && from[i++] !== 0x2d) return -1;
    const value = ((HEX[from[i] as number] as number) << 4) | (HEX[from[i + 1] as number] as number);
    if (value < 0) return -1;
    to[at + byte] = value;
  }
  return 16;
};

const ENCODERS: Record<Exclude<TypeKind, "decimal">, Encoder> = {
  boolean: encodeBoolean,
  int16: encodeInteger(2),
  int32: encodeInteger(4),
  int64: encodeInteger(8),
  float32: encodeFloat(4),
  float64: encodeFloat(8),
  text: encodeText,
  json: encodeJson,
  jsonb: encodeJsonb,
  bytes: encodeBytes,
  uuid: encodeUuid,
  date: encodeDate,
  time: encodeTime,
  timestamp: encodeTimestamp(false),
  timestamptz: encodeTimestamp(true),
  interval: encodeInterval,
};

/** `own` is the type that the values have in their source, where that is certain. */
export function encoderFor(type: ColumnType, own?: ColumnType): Encoder {
  if (type.kind === "float64" && own?.kind === "float64") return encodeFloat(8, true);
  return type.kind === "decimal" ? encodeDecimal(type) : ENCODERS[type.kind];
}

/** Whether `type` holds the value that `text` spells. */
export function textFits(text: string, type: ColumnType): boolean {
  const bytes = Buffer.from(text);
  return encoderFor(type)(bytes, 0, bytes.length, Buffer.allocUnsafe(bytes.length + ENCODER_SLACK), 0) >= 0;
}
