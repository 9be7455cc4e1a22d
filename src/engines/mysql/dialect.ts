import { type ColumnType, isInteger } from "../../model/types.ts";
import { balanced, HASH_MODULUS, quoteText } from "../dialect.ts";
import type { MappedColumn, SourceDialect } from "../source.ts";
import { comesAsStored, convertsSql, inUtf8, type MysqlColumn } from "./charsets.ts";

export const quote = (name: string): string => `\`${name.replaceAll("`", "``")}\``;

/** A backslash is an escape here, as the session's sql_mode is empty. */
export const text = (value: string): string => quoteText(value.replaceAll("\\", "\\\\"));

const char = (value: string): string => `CAST(${value} AS CHAR)`;

const withoutZeros = (number: string): string => `TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM ${number}))`;

function canonical(value: string, type: ColumnType): string {
  // NULLIF would print the value twice. The cast may give NULL for a day that does not exist.
  const moment = `IF(${value} = 0, NULL, IFNULL(${withoutZeros(`CAST(${value} AS DATETIME(6))`)}, ${char(value)}))`;
  const micros = `((HOUR(${value}) * 60 + MINUTE(${value})) * 60 + SECOND(${value})) * 1000000 + MICROSECOND(${value})`;
  // Adding zero drops the padding of a ZEROFILL column.
  if (isInteger(type) || type.kind === "decimal") return char(`${value} + 0`);
  const texts: Partial<Record<ColumnType["kind"], string>> = {
    text: inUtf8(value),
    json: inUtf8(value),
    boolean: `ELT(${value} + 1, 'false', 'true')`,
    bytes: `CONCAT('\\\\x', LOWER(HEX(${value})))`,
    date: `NULLIF(${char(value)}, '0000-00-00')`,
    timestamp: moment,
    timestamptz: `CONCAT(${moment}, '+00')`,
    interval: `CONCAT('0 months 0 days ', IF(${value} < 0, -1, 1) * (${micros}), ' microseconds')`,
  };
  return texts[type.kind] ?? char(value);
}

/** A text with an offset, as a time in UTC. The server's own cast would drop the offset or the Z, with a warning. */
function instant(value: string): string {
  const text = `REPLACE(UPPER(${value}), 'UTC', 'Z')`;
  // The dashes of the date stand before the twelfth character.
  const zoneAt = `(${["+", "-", "Z"].map((sign) => `LOCATE('${sign}', ${text}, 12)`).join(" + ")})`;
  const digits = `RPAD(REPLACE(SUBSTRING(${text}, ${zoneAt} + 1), ':', ''), 4, '0')`;
  const minutes = `(LEFT(${digits}, 2) * 60 + RIGHT(${digits}, 2)) * IF(LOCATE('-', ${text}, 12), -1, 1)`;
  const local = (time: string): string => cast(time, { kind: "timestamp" });
  return `IF(${zoneAt} = 0, ${local(value)}, ${local(`LEFT(${text}, ${zoneAt} - 1)`)} - INTERVAL ${minutes} MINUTE)`;
}

function cast(value: string, type: ColumnType): string {
  if (isInteger(type)) return `CAST(${value} AS SIGNED)`;
  if (type.kind === "float64") return `(${value} + 0e0)`;
  if (type.kind === "timestamptz") return instant(value);
  if (type.kind !== "date" && type.kind !== "timestamp") return value;
  // MySQL warns of each slash or spare blank in a time.
  return `CAST(TRIM(REPLACE(${value}, '/', '-')) AS ${type.kind === "date" ? "DATE" : "DATETIME(6)"})`;
}

/** Room for the values of limited length, which a row holds 64 kB of, in UTF-8. */
const SHORT_VALUES_BYTES = 256 * 1024;

/** A text past max_allowed_packet becomes NULL, which would hash as a NULL value does. */
function unhashable(columns: readonly MappedColumn[]): string | undefined {
  if (columns.some(comesAsStored)) return "TRUE";
  // A byte takes two hex digits, and up to three bytes in UTF-8.
  const sizes = columns
    .filter(({ from: { type } }) => /text|json|bytes/.test(type.kind) && type.length === undefined)
    .map(({ from }) => `IFNULL(OCTET_LENGTH(${from.sql}), 0) * ${from.type.kind === "bytes" ? 2 : 3}`);
  const conditions = [
    ...(sizes.length > 0 ? [`${balanced(" + ", sizes)} + ${SHORT_VALUES_BYTES} > @@max_allowed_packet`] : []),
    ...columns.filter(({ from }) => (from as MysqlColumn).legacy).map(({ from }) => `NOT ${convertsSql(from.sql)}`),
  ];
  return conditions.join(" OR ") || undefined;
}

export const hashing: SourceDialect["hashing"] = {
  text: canonical,
  cast,
  unhashable,
  byteLength: (value) => `OCTET_LENGTH(${value})`,
  concat: (pieces) => `CONCAT_WS('', ${pieces.join(", ")})`,
  trimmedDecimal: (value) => withoutZeros(char(`${value} + 0.0`)),
  // A row that has no text, and so no hash, must count as differing, not drop out of the sum.
  hexInteger: (value) => `COALESCE(CAST(CONV(LEFT(${value}, 15), 16, 10) AS SIGNED), 1)`,
  sum: (hash) => `CAST(MOD(SUM(${hash}), ${HASH_MODULUS}) AS SIGNED)`,
  among: (value, integers) => `${value} IN (${integers.join(", ")})`,
};

export const dialect: SourceDialect = {
  quote,
  // A number is never set against a text, where 1 would equal '01' and '1a'.
  literal: (value, type) =>
    isInteger(type) || type.kind === "decimal"
      ? String(BigInt(value))
      : text(type.kind === "timestamptz" ? value.replace(/\+00$/, "") : value),
  comparable: (value) => value,
  absent: (value, type) =>
    isInteger(type) || type.kind === "decimal" ? `${value} IS NULL` : `(${value} IS NULL OR ${value} = 0)`,
};
