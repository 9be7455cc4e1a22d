import type { ColumnType, TypeKind } from "../../model/types.ts";
import { HASH_MODULUS, type Hashing, nestedCall, quoteName, quoteText } from "../dialect.ts";

const TYPE_NAMES: Record<TypeKind, string> = {
  boolean: "boolean",
  int16: "smallint",
  int32: "integer",
  int64: "bigint",
  float32: "real",
  float64: "double precision",
  decimal: "numeric",
  text: "text",
  bytes: "bytea",
  date: "date",
  time: "time",
  timestamp: "timestamp",
  timestamptz: "timestamptz",
  interval: "interval",
  uuid: "uuid",
  json: "json",
  jsonb: "jsonb",
};

export function typeName(type: ColumnType): string {
  if (type.precision !== undefined) return `numeric(${type.precision},${type.scale})`;
  if (!type.native) return TYPE_NAMES[type.kind];
  return type.native.endsWith("[]") ? `${quoteName(type.native.slice(0, -2))}[]` : quoteName(type.native);
}

export const cast = (value: string, type: ColumnType): string => `CAST(${value} AS ${typeName(type)})`;

export const literal = (text: string, type: ColumnType): string => cast(quoteText(text), type);

/** Any value as its type prints it. A cast to text would strip the padding of a char(n) and add a mask to an inet. */
export const printed = (value: string): string => `CASE WHEN num_nulls(${value}) = 0 THEN concat(${value}) END`;

export const hashing: Hashing = {
  text(value, type) {
    if (type.native) return printed(value);
    if (type.kind !== "interval") return type.kind === "text" ? value : `CAST(${value} AS text)`;
    const part = (name: string): string => `CAST(extract(${name} FROM ${value}) AS bigint)`;
    const micros = `${part("hour")} * 3600000000 + ${part("minute")} * 60000000 + ${part("microseconds")}`;
    return `((${part("year")} * 12 + ${part("month")}) || ' months ' || ${part("day")} || ' days ' || (${micros}) || ' microseconds')`;
  },
  byteLength: (text) => `octet_length(${text})`,
  concat: (pieces) => nestedCall("concat", pieces),
  trimmedDecimal: (value) => `rtrim(rtrim(CAST(${value} + 0.0 AS text), '0'), '.')`,
  hash: (text) => `CAST(CAST('x' || md5(${text}) AS bit(60)) AS bigint)`,
  sum: (hash) => `CAST(sum(${hash}) % ${HASH_MODULUS} AS bigint)`,
  among: (value, integers) => `${value} IN (SELECT unnest('{${integers}}'::int8[]))`,
};
