import type { Config } from "../config/load.ts";
import type { TableConfig } from "../config/tables.ts";
import type { MappedColumn, SourceDialect, SourceTable } from "../engines/source.ts";
import type { WarehouseDialect } from "../engines/warehouse.ts";
import { KakehiError } from "../errors.ts";
import { horizonText } from "../model/clock.ts";
import { type Column, type ColumnType, formatType, isTemporal, type TypeKind } from "../model/types.ts";
import { columnFor } from "./selection.ts";

/** A column as one side's SQL sorts it, and a literal to set against it. */
export interface Operand {
  value: string;
  /** Whether it has no value. */
  absent: string;
  literal(text: string): string;
  atLeast(text: string): string;
}

/**
 * The type in which the source can sort a column. It is the source's own unless the config says that the column
 * is something else, as for a time that is kept as text.
 */
export function sortType({ type, from }: MappedColumn): ColumnType {
  const own: TypeKind[] = ["text", "bytes"];
  return own.includes(from.type.kind) ? type : from.type;
}

function plainOperand(value: string, literal: Operand["literal"]): Operand {
  return { value, absent: `${value} IS NULL`, literal, atLeast: (text) => `${value} >= ${literal(text)}` };
}

export function sourceOperand(dialect: SourceDialect, column: MappedColumn): Operand {
  const type = sortType(column);
  const value =
    type === column.from.type ? column.from.sql : (dialect.hashing?.cast(column.from.sql, type) ?? column.from.sql);
  const plain = plainOperand(dialect.comparable(value, type), (text) =>
    dialect.comparable(dialect.literal(text, type), type),
  );
  return {
    ...plain,
    absent: dialect.absent?.(value, type) ?? `${value} IS NULL`,
    atLeast: (text) => dialect.atLeast?.(value, text, type) ?? plain.atLeast(text),
  };
}

export function storedOperand(dialect: WarehouseDialect, { name, type }: Column, alias = ""): Operand {
  return plainOperand(alias + dialect.quote(name), (text) => dialect.literal(text, type));
}

/** The rows that `retention` keeps. One without a date never expires. */
export function withinRetention({ absent, atLeast }: Operand, horizon: string): string {
  return `${atLeast(horizon)} OR ${absent}`;
}

/** The oldest value of `column` that an incremental table's `retention` keeps. */
export function horizonOf(project: Config, config: TableConfig, column: Column, now: Date): string {
  if (config.mode !== "incremental" || !config.retention || !isTemporal(column.type)) {
    const fix = `Choose a date or timestamp column, or set its type with \`columns: { ${column.name}: timestamp }\`.`;
    throw new KakehiError("refused", `retention column "${column.name}" is ${formatType(column.type)}. ${fix}`);
  }
  const columnZone = project.sources[config.source]?.timezone ?? project.timezone;
  return horizonText(now, config.retention.for, column.type, project.timezone, columnZone);
}

export function retentionColumn(
  config: TableConfig,
  columns: readonly MappedColumn[],
  table: SourceTable,
): MappedColumn | undefined {
  if (config.mode !== "incremental" || !config.retention) return undefined;
  return columnFor("retention", config.retention.column, columns, table);
}
