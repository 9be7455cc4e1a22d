import type { MappedColumn, SourceColumn } from "../source.ts";

export interface MysqlColumn extends SourceColumn {
  /** Its character set has characters that Unicode lacks. The server turns each into a question mark. */
  legacy?: boolean;
}

/** A collation's name starts with that of its character set. */
export const isLegacy = (collation: string): boolean => !/^(utf|ucs|uca|latin1|binary)/.test(collation);

// CAST gives NULL for a result past max_allowed_packet, and CONVERT does not.
export const inUtf8 = (value: string): string => `CONVERT(${value} USING utf8mb4)`;
const inBinary = (value: string): string => `CONVERT(${value} USING binary)`;

/** Whether a text in a legacy character set gains no question mark in UTF-8. */
export function convertsSql(value: string): string {
  const converted = inBinary(inUtf8(value));
  const marks = (text: string): string => `CHAR_LENGTH(${text}) - CHAR_LENGTH(REPLACE(${text}, '?', ''))`;
  return `(LOCATE('?', ${converted}) = 0 OR ${marks(converted)} = ${marks(value)})`;
}

/** A text in a legacy character set that is wanted as bytes arrives as it is stored. */
export const comesAsStored = ({ from, type }: MappedColumn): boolean =>
  type.kind === "bytes" && (from as MysqlColumn).legacy === true;

/** What to select for a column. A text that does not convert is sent as a byte that is refused for not being UTF-8. */
export function losslessSql(column: MappedColumn): string {
  const { sql, legacy } = column.from as MysqlColumn;
  if (comesAsStored(column)) return inBinary(sql);
  return legacy ? `IF(${sql} IS NULL OR ${convertsSql(sql)}, ${inBinary(inUtf8(sql))}, x'ff')` : sql;
}
