import type { Relation } from "../../model/names.ts";
import type { ColumnType, TypeKind } from "../../model/types.ts";
import { HASH_MODULUS, type Hashing, nestedCall, quoteName, quoteText } from "../dialect.ts";
import type { WarehouseDialect } from "../warehouse.ts";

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
    const finite = `(${part("year")} * 12 + ${part("month")}) || ' months ' || ${part("day")} || ' days ' || (${micros}) || ' microseconds'`;
    return `CASE WHEN isfinite(${value}) THEN ${finite} ELSE CAST(${value} AS text) END`;
  },
  byteLength: (text) => `octet_length(${text})`,
  concat: (pieces) => nestedCall("concat", pieces),
  trimmedDecimal: (value) => `rtrim(rtrim(CAST(${value} + 0.0 AS text), '0'), '.')`,
  concatPrints: ({ kind }) => kind !== "boolean" && kind !== "interval",
  hexInteger: (text) => `CAST(CAST('x' || ${text} AS bit(60)) AS bigint)`,
  sum: (hash) => `CAST(sum(${hash}) % ${HASH_MODULUS} AS bigint)`,
  among: (value, integers) => `${value} IN (SELECT unnest('{${integers}}'::int8[]))`,
};

/** Each of these changes how a value is printed or which rows are seen. SET LOCAL also holds behind a pooler. */
export const PINNED_SETTINGS = Object.entries({
  DateStyle: "'ISO, YMD'",
  IntervalStyle: "postgres",
  TimeZone: "'UTC'",
  extra_float_digits: 3,
  bytea_output: "hex",
  client_encoding: "'UTF8'",
  standard_conforming_strings: "on",
  row_security: "off",
  statement_timeout: 0,
  idle_in_transaction_session_timeout: 0,
  // The server notices within a minute that a client's machine is gone, and frees its locks.
  tcp_keepalives_idle: 20,
  tcp_keepalives_interval: 10,
  tcp_keepalives_count: 3,
})
  .map(([name, value]) => `SET LOCAL ${name} = ${value}`)
  .join("; ");

/** Servers before 17 lack this setting, and would refuse a SET. */
export const NO_TRANSACTION_TIMEOUT = `SELECT set_config('transaction_timeout', '0', true)
  WHERE current_setting('server_version_num')::int >= 170000`;

/** The planner cannot tell how few buckets the diff has. It would sort whole rows on disk, or else use one core. */
export const GROUPING_SETTINGS = "SET LOCAL enable_sort = off; SET LOCAL parallel_tuple_cost = 0";

export const qualified = ({ schema, name }: Relation): string => `${quoteName(schema)}.${quoteName(name)}`;

export const oidOf = (relation: Relation): string => `to_regclass(${quoteText(qualified(relation))})`;

export const warehouseDialect: WarehouseDialect = {
  maxIdentifierBytes: 63,
  maxColumns: 1600,
  reservedColumns: ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"],
  latestByLedger: true,
  slowRangeJoins: true,
  updateReturns: true,
  rowAddress: "ctid",
  hashing,
  quote: quoteName,
  literal,
  typeName,
  relation: qualified,
  fold: (name) => name,
  // A text takes no length, as any view on it would block making that longer.
  storedType: ({ length: _, ...type }) => (type.fitted || (type.precision ?? 0) > 1000 ? { kind: "decimal" } : type),
  inByteOrder: (text) => `${text} COLLATE "C"`,
  identity: (value) => [value],
  distinct: (a, b) => `${a} IS DISTINCT FROM ${b}`,
};
