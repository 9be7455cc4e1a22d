import type { FieldPacket } from "mysql2";
import { type ColumnType, INT64, TEXT, type TypeKind } from "../../model/types.ts";
import { quote } from "./dialect.ts";

const UNSIGNED_64: ColumnType = { kind: "decimal", precision: 20, scale: 0 };

/** Signed, then unsigned. TINYINT(1) is no boolean: it holds 2 and -128 as well. */
const INTEGERS: Record<string, [ColumnType, ColumnType]> = {
  tinyint: [{ kind: "int16" }, { kind: "int16" }],
  smallint: [{ kind: "int16" }, { kind: "int32" }],
  mediumint: [{ kind: "int32" }, { kind: "int32" }],
  int: [{ kind: "int32" }, INT64],
  bigint: [INT64, UNSIGNED_64],
};

// TIME runs from -838 to 838 hours, so it is no time of day.
const KINDS: Record<string, TypeKind> = {
  date: "date",
  datetime: "timestamp",
  timestamp: "timestamptz",
  time: "interval",
  json: "json",
  uuid: "uuid",
};

const BINARY = /binary|blob|geom|point|linestring|polygon|vector/;

/** A column's type, from its declaration, and the SQL that prints all of its value. */
export function mapType(name: string, declared: string): { type: ColumnType; sql: string } {
  const [, base = "", size, scale] = /^(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(declared.toLowerCase()) ?? [];
  const sql = quote(name);
  const integer = INTEGERS[base]?.[Number(/ unsigned/i.test(declared))];
  if (integer) return { type: integer, sql };
  if (KINDS[base]) return { type: { kind: KINDS[base] }, sql };
  if (base === "decimal") return { type: { kind: "decimal", precision: Number(size), scale: Number(scale ?? 0) }, sql };
  if (base === "year") return { type: { kind: "int16" }, sql: `(${sql} + 0)` };
  if (base === "bit")
    return { type: size === "1" ? { kind: "boolean" } : size === "64" ? UNSIGNED_64 : INT64, sql: `(${sql} + 0)` };
  // FLOAT by itself prints six digits.
  if (base === "float" || base === "double")
    return { type: { kind: base === "float" ? "float32" : "float64" }, sql: `(${sql} + 0e0)` };
  if (BINARY.test(base)) return { type: { kind: "bytes" }, sql };
  return { type: base.endsWith("char") && Number(size) > 0 ? { kind: "text", length: Number(size) } : TEXT, sql };
}

/** By the protocol's number for a type. */
const DECLARATIONS: Record<number, string> = {
  1: "tinyint",
  2: "smallint",
  3: "int",
  4: "float",
  5: "double",
  6: "text",
  7: "timestamp",
  8: "bigint",
  9: "mediumint",
  10: "date",
  11: "time",
  12: "datetime",
  13: "year",
  245: "json",
};
const [BIT, DECIMAL, BINARY_CHARSET] = [16, 246, 63];
export const UNSIGNED_FLAG = 32;

/** What a column of a query's result would be declared as. */
export function declarationOf(field: FieldPacket & { extendedFormat?: string; extendedTypeName?: string }): string {
  const { columnType = 0, columnLength = 0, decimals } = field;
  const unsigned = (Number(field.flags) & UNSIGNED_FLAG) !== 0;
  // The length of a decimal counts its point and its sign.
  if (columnType === DECIMAL)
    return `decimal(${Math.max(columnLength - Number(decimals > 0) - Number(!unsigned), decimals, 1)},${decimals})`;
  if (columnType === BIT) return `bit(${columnLength})`;
  const name = field.extendedFormat ?? field.extendedTypeName ?? DECLARATIONS[columnType];
  return name ? `${name}${unsigned ? " unsigned" : ""}` : field.characterSet === BINARY_CHARSET ? "blob" : "text";
}
