import type { Relation } from "../../model/names.ts";
import type { Unit } from "../unit.ts";

export async function hasColumn({ tx, dialect }: Unit, table: Relation, name: string): Promise<boolean> {
  return (await tx.columnsOf(table))?.some((own) => dialect.fold(own) === dialect.fold(name)) ?? false;
}

/** Drops a column, unless a user already has. Returns the table where it did. */
export async function dropStoredColumn(unit: Unit, table: Relation, name: string): Promise<Relation[]> {
  if (!(await hasColumn(unit, table, name))) return [];
  await unit.tx.dropColumn(table, name);
  return [table];
}
