import { timeText } from "../model/clock.ts";
import type { Relation } from "../model/names.ts";
import { type Column, sameType, TEXT } from "../model/types.ts";
import { alterTable, widenSql } from "./alter.ts";
import { type TypeChange, widerType } from "./shape.ts";
import type { Unit } from "./unit.ts";

const DELETED_AT: Column = { name: "_deleted_at", type: { kind: "timestamptz" } };

export const archiveTable = (unit: Unit): Relation => unit.object("history", "__deleted");

/**
 * Adds `rows`, which have `columns`, to the table of deleted rows. That table is made on first use and only ever
 * widens, as its rows cannot be read again. Returns its columns afterwards.
 */
export async function archiveRows(
  unit: Unit,
  rows: string,
  columns: readonly Column[],
  known: readonly Column[] | undefined,
  now: Date,
): Promise<Column[]> {
  const { dialect } = unit;
  const archive = archiveTable(unit);
  const present = known && (await unit.tx.columnsOf(archive));
  const kept = new Map(
    known
      ?.filter(({ name }) => present?.map(dialect.fold).includes(dialect.fold(name)))
      .map(({ name, type }) => [name, type]),
  );
  const [added, widened]: [Column[], TypeChange[]] = [[], []];
  const values = columns.map(({ name, type: own }) => {
    const was = kept.get(name);
    const type = was ? (widerType(was, own, dialect) ?? TEXT) : own;
    if (!was) added.push({ name, type });
    else if (!sameType(was, type)) widened.push({ name, type, was });
    kept.set(name, type);
    return widenSql(dialect, dialect.quote(name), own, type);
  });
  await (present ? alterTable(unit, archive, { added, widened }) : unit.create(archive, [...added, DELETED_AT]));
  const deletedAt = dialect.literal(timeText(+now, DELETED_AT.type), DELETED_AT.type);
  await unit.tx.execute(
    `INSERT INTO ${unit.sql(archive)} (${unit.names([...columns, DELETED_AT])}) SELECT ${[...values, deletedAt].join(", ")} FROM ${rows}`,
  );
  return [...kept].map(([name, type]) => ({ name, type }));
}
