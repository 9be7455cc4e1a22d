import type { WarehouseDialect } from "../engines/warehouse.ts";
import type { Relation } from "../model/names.ts";
import { type Column, type ColumnType, sameType } from "../model/types.ts";
import type { TypeChange } from "./shape.ts";
import type { Unit } from "./unit.ts";

/** A value in a wider type. Text is the canonical text, the same as a source's value gives. */
export function widenSql(dialect: WarehouseDialect, value: string, from: ColumnType, to: ColumnType): string {
  if (sameType(from, to)) return value;
  return `CAST(${to.kind === "text" ? dialect.hashing.text(value, from) : value} AS ${dialect.typeName(to)})`;
}

export interface Alterations {
  added?: readonly Column[];
  widened?: readonly TypeChange[];
  reset?: readonly TypeChange[];
}

export async function alterTable(
  unit: Unit,
  relation: Relation,
  { added = [], widened = [], reset = [] }: Alterations,
): Promise<void> {
  const { tx, dialect } = unit;
  const changes = [
    ...widened.map(({ name, type, was }) => ({ name, type, using: widenSql(dialect, dialect.quote(name), was, type) })),
    ...reset.map(({ name, type }) => ({ name, type, using: "NULL" })),
  ];
  if (changes.length > 0) await tx.retype(relation, changes);
  for (const { name, type } of added) {
    await tx.alter(`ALTER TABLE ${unit.sql(relation)} ADD COLUMN ${dialect.quote(name)} ${dialect.typeName(type)}`);
  }
}
