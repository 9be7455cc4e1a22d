import type { RowDependents } from "../engines/warehouse.ts";
import type { Relation } from "../model/names.ts";
import { type Alterations, alterTable } from "./alter.ts";
import { findFresh, findGone } from "./diff/changes.ts";
import { findKeylessChanges } from "./diff/keyless.ts";
import { type Sides, suspectAll } from "./diff/suspects.ts";
import type { Feed } from "./feed.ts";
import type { Shape } from "./shape.ts";
import type { Unit } from "./unit.ts";
import { RowWriter } from "./write.ts";

/** A table that is to hold a feed's rows in place of its own. */
export interface Reload {
  unit: Unit;
  table: Relation;
  shape: Pick<Shape, "columns" | "key" | "stored">;
  feed: Feed;
  alterations: Alterations;
}

export interface Reloaded {
  /** The rows that the table held before. */
  deleted: number;
  /** The rows that it holds now. */
  inserted: number;
}

/** Writes only the rows that differ, so that those which stay are never deleted. */
async function reloadInPlace(reload: Reload, dependents: RowDependents): Promise<Reloaded> {
  const { unit, table, shape, feed, alterations } = reload;
  const { fold, quote } = unit.dialect;
  const stored = unit.sql(table);
  const referenced = new Set(dependents.keys.flat().map(fold));
  const isReferenced = ({ name }: { name: string }): boolean => referenced.has(fold(name));
  const { added, widened = [], reset = [] } = alterations;
  // A column that is referenced cannot be emptied for a change of its type, so its values are cast.
  const emptied = reset.filter((column) => !isReferenced(column));
  await alterTable(unit, table, { added, widened: [...widened, ...reset.filter(isReferenced)], reset: emptied });
  const deleted = await unit.count(stored);
  const isKey = (names: readonly string[]): boolean =>
    names.length === shape.key.length && shape.key.every(({ name }) => names.map(fold).includes(fold(name)));
  const keyStays = !emptied.some(({ name }) => shape.key.some((column) => column.name === name));
  // Without a key, rows are matched by the columns that are referenced.
  const key = keyStays && (dependents.keys.length === 0 || dependents.keys.some(isKey)) ? shape.key : [];
  const writer = new RowWriter(unit, table, shape.columns, key);
  const sides: Sides = { unit, feed, stored, key, cursor: [], keepGone: false };
  const suspects = await suspectAll(sides);
  if (key.length > 0) {
    const gone = await findGone(sides, suspects);
    if (gone) await writer.remove(gone);
    const fresh = await findFresh(sides, suspects, gone);
    if (fresh) await writer.write(fresh);
  } else {
    const changes = await findKeylessChanges(sides, suspects);
    if (changes) await writer.writeKeyless(changes);
  }
  const present = new Set((await unit.tx.columnsOf(table))?.map(fold));
  for (const { name } of shape.columns) present.delete(fold(name));
  for (const { name } of shape.stored.filter((column) => present.has(fold(column.name)) && !isReferenced(column)))
    await unit.modify(table, `UPDATE ${stored} SET ${quote(name)} = NULL WHERE ${quote(name)} IS NOT NULL`);
  return { deleted, inserted: suspects.staged.rows };
}

/** The rows go straight into the table where nothing depends on the old ones: staging them would double the cost. */
export async function reloadTable(reload: Reload): Promise<Reloaded> {
  const { unit, table, shape, feed, alterations } = reload;
  const dependents = await unit.rowDependents(table);
  if (dependents) return reloadInPlace(reload, dependents);
  const deleted = await unit.tx.purge(table);
  await alterTable(unit, table, alterations);
  return { deleted, inserted: await unit.load(table, shape.columns, feed.rows()) };
}
