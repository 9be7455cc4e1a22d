import type { Relation } from "../../model/names.ts";
import { type ColumnType, isTextual, TEXT, type TypeKind } from "../../model/types.ts";
import { balanced, foldAscii, HASH_MODULUS, type Hashing, quoteName, quoteText } from "../dialect.ts";
import { type WarehouseDialect, withinDigits } from "../warehouse.ts";

export const SETTINGS =
  "SET timezone TO 'UTC'; SET datestyle TO 'ISO, YMD'; SET extra_float_digits TO 2; SET statement_timeout TO 0";

export const MAX_TEXT_BYTES = 65_535;
const MAX_BINARY_BYTES = 1_024_000;

/** The most bytes that a column of this type holds. A character takes up to four. */
export function capacity(type: ColumnType): number {
  if (type.kind === "bytes") return MAX_BINARY_BYTES;
  return isTextual(type) ? Math.min((type.length ?? Infinity) * 4, MAX_TEXT_BYTES) : Infinity;
}

// JSON stays text, because SUPER would reorder keys and rewrite numbers. No interval type has both months and days.
const TYPE_NAMES: Partial<Record<TypeKind, string>> = {
  boolean: "BOOLEAN",
  int16: "SMALLINT",
  int32: "INTEGER",
  int64: "BIGINT",
  float32: "REAL",
  float64: "DOUBLE PRECISION",
  bytes: `VARBYTE(${MAX_BINARY_BYTES})`,
  date: "DATE",
  time: "TIME",
  timestamp: "TIMESTAMP",
  timestamptz: "TIMESTAMPTZ",
  interval: "VARCHAR(80)",
  uuid: "VARCHAR(36)",
};

export function typeName(type: ColumnType): string {
  if (type.kind === "decimal") return `DECIMAL(${type.precision},${type.scale})`;
  return TYPE_NAMES[type.kind] ?? `VARCHAR(${capacity(type)})`;
}

export const isVarchar = (type: ColumnType): boolean => typeName(type).startsWith("VARCHAR");

function storedType(type: ColumnType): ColumnType {
  if (type.kind === "text") return capacity(type) < MAX_TEXT_BYTES ? { kind: "text", length: type.length } : TEXT;
  // Nineteen digits are kept in 64 bits, which not all of them fit, and a scale ends at 37.
  if (type.precision === 19) return { ...type, precision: 20 };
  return withinDigits(type.scale === 38 ? { kind: "decimal" } : type, 38);
}

/** ASCII letters fold even in a quoted name. */
export const fold = foldAscii;

export const quote = (name: string): string => quoteName(fold(name));

export const qualified = ({ schema, name }: Relation): string => `${quote(schema)}.${quote(name)}`;

/** A backslash is an escape here. */
export const text = (value: string): string => quoteText(value.replaceAll("\\", "\\\\"));

const short = (value: string): string => `CAST(${value} AS VARCHAR(256))`;

const withoutZeros = (number: string): string => `rtrim(rtrim(${number}, '0'), '.')`;

const hashing: Hashing = {
  limited: true,
  text(value, type) {
    const moment = withoutZeros(`to_char(CAST(${value} AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US')`);
    if (isVarchar(type)) return value;
    if (type.kind === "boolean") return `CASE WHEN ${value} THEN 'true' WHEN NOT ${value} THEN 'false' END`;
    if (type.kind === "bytes") return `('\\\\x' || to_hex(${value}))`;
    if (type.kind === "timestamp") return moment;
    return type.kind === "timestamptz" ? `(${moment} || '+00')` : short(value);
  },
  byteLength: (value) => `octet_length(${value})`,
  concat: (pieces) =>
    balanced(
      " || ",
      pieces.map((piece) => (/^'.'$/.test(piece) ? piece : `coalesce(${short(piece)}, '')`)),
    ),
  trimmedDecimal: (value) =>
    `CASE WHEN strpos(${short(value)}, '.') > 0 THEN ${withoutZeros(short(value))} ELSE ${short(value)} END`,
  hexInteger: (value) => `strtol(left(${value}, 15), 16)`,
  // A sum of BIGINT would overflow.
  sum: (hash) => `CAST(mod(sum(CAST(${hash} AS DECIMAL(38,0))), CAST(${HASH_MODULUS} AS DECIMAL(38,0))) AS BIGINT)`,
  among: (value, integers) => `${value} IN (${integers.join(", ")})`,
};

/** Comparisons ignore trailing blanks, so a text's length is part of its identity. */
function identity(value: string, type: ColumnType): string[] {
  return isTextual(type) ? [value, hashing.byteLength(value)] : [value];
}

export const dialect: WarehouseDialect = {
  maxIdentifierBytes: 127,
  maxColumns: 1600,
  maxTextBytes: MAX_TEXT_BYTES,
  reservedColumns: ["oid", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "insertxid", "deletexid"],
  // An object or an array becomes NULL.
  uncastable: ["super"],
  latestByLedger: false,
  columnar: true,
  hashing,
  quote,
  literal(value, type) {
    // A cast to VARBYTE would give the bytes of the digits.
    if (type.kind === "bytes") return `from_hex(${text(value.slice(2))})`;
    // A cast to VARCHAR cuts silently, where storing too long a text fails.
    return isVarchar(type) ? text(value) : `CAST(${text(value)} AS ${typeName(type)})`;
  },
  typeName,
  storedType,
  relation: qualified,
  fold,
  identity,
  inByteOrder: (value) => value,
  distinct(a, b, type) {
    const others = identity(b, type);
    const unequal = identity(a, type).map((value, index) => `${value} <> ${others[index]}`);
    return `(${unequal.join(" OR ")} OR (${a} IS NULL AND ${b} IS NOT NULL) OR (${a} IS NOT NULL AND ${b} IS NULL))`;
  },
};
