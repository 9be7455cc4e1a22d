import { type ColumnType, TEXT, type TypeKind } from "../../model/types.ts";
import { foldAscii as fold, HASH_MODULUS, type Hashing, nestedCall, quoteName, quoteText } from "../dialect.ts";
import { type WarehouseDialect, withinDigits } from "../warehouse.ts";

const TYPE_NAMES: Record<TypeKind, string> = {
  boolean: "BOOLEAN",
  int16: "SMALLINT",
  int32: "INTEGER",
  int64: "BIGINT",
  float32: "FLOAT",
  float64: "DOUBLE",
  decimal: "DECIMAL",
  text: "VARCHAR",
  bytes: "BLOB",
  date: "DATE",
  time: "TIME",
  timestamp: "TIMESTAMP",
  timestamptz: "TIMESTAMPTZ",
  interval: "INTERVAL",
  uuid: "UUID",
  json: "JSON",
  jsonb: "JSON",
};

const MAX_PRECISION = 38;

/** Fetching a local Parquet file's row group ahead only adds a copy, in memory that is new each time. */
export const SESSION_SQL = "SET TimeZone = 'UTC'; SET disable_parquet_prefetching = true";

export function typeName(type: ColumnType): string {
  return type.kind === "decimal" ? `DECIMAL(${type.precision},${type.scale})` : TYPE_NAMES[type.kind];
}

function storedType(type: ColumnType): ColumnType {
  if (type.kind === "text") return TEXT;
  return withinDigits(type, MAX_PRECISION);
}

const varchar = (value: string): string => `CAST(${value} AS VARCHAR)`;

export const hashing: Hashing = {
  text(value, type) {
    const part = (name: string): string => `date_part('${name}', ${value})`;
    switch (type.kind) {
      case "float32":
      case "float64":
        return `CASE WHEN isfinite(${value}) THEN regexp_replace(${varchar(value)}, '\\.0$', '')
          WHEN isnan(${value}) THEN 'NaN' ELSE replace(${varchar(value)}, 'inf', 'Infinity') END`;
      case "decimal":
        // With no room for a whole digit, 0.5 prints as .5
        return type.scale === type.precision ? `replace(${varchar(value)}, '.', '0.')` : varchar(value);
      case "bytes":
        return `('\\x' || lower(hex(${value})))`;
      case "timestamptz":
        // Several times faster than printing through the time zone database.
        return `CASE WHEN isfinite(${value}) THEN ${varchar(`make_timestamp(epoch_us(${value}))`)} || '+00' ELSE ${varchar(value)} END`;
      case "interval":
        return `((${part("year")} * 12 + ${part("month")}) || ' months ' || ${part("day")} || ' days ' ||
          (${part("hour")} * 3600000000 + ${part("minute")} * 60000000 + ${part("microseconds")}) || ' microseconds')`;
      default:
        return varchar(value);
    }
  },
  byteLength: (text) => `strlen(${text})`,
  concat: (pieces) => nestedCall("concat", pieces),
  trimmedDecimal: (value) =>
    `regexp_replace(regexp_replace(${varchar(value)}, '^(-?)\\.', '\\10.'), '(\\.\\d*[1-9])0+$|\\.0+$', '\\1')`,
  hexInteger: (text) => `CAST('0x' || left(${text}, 15) AS BIGINT)`,
  sum: (hash) => `CAST(sum(${hash}) % ${HASH_MODULUS} AS BIGINT)`,
  among: (value, integers) => `${value} IN (SELECT unnest(CAST('[${integers}]' AS BIGINT[])))`,
};

/** A path is a glob here. */
export const pathSql = (path: string): string => quoteText(path.replace(/[*?[]/g, "[$&]"));

/** Left to itself, DuckDB would have a folder called `a=9` overwrite column `a`. */
export const readParquetSql = (path: string): string => `read_parquet(${pathSql(path)}, hive_partitioning = false)`;

/**
 * A file called original.duckdb makes `original.orders` ambiguous, so then `catalog` goes in front. Only then: a view
 * that names its catalog breaks when the file is renamed, or attached under another name.
 */
export function duckDbDialect(catalog: string): WarehouseDialect {
  return {
    maxIdentifierBytes: 255,
    latestByLedger: false,
    columnar: true,
    // An UPDATE makes the next checkpoint compress each touched column of each touched row group again.
    updatesByReinsert: true,
    rowAddress: "rowid",
    hashing,
    quote: quoteName,
    // In a cast to BLOB, `\x` stands before each byte.
    literal: (text, type) =>
      type.kind === "bytes" ? `unhex(${quoteText(text.slice(2))})` : `CAST(${quoteText(text)} AS ${typeName(type)})`,
    typeName,
    storedType,
    relation: ({ schema, name }) =>
      [...(fold(catalog) === fold(schema) ? [catalog] : []), schema, name].map(quoteName).join("."),
    fold,
    inByteOrder: (text) => text,
    identity: (value) => [value],
    distinct: (a, b) => `${a} IS DISTINCT FROM ${b}`,
  };
}
