import { balanced } from "../../engines/dialect.ts";
import { chunksOf } from "../../model/lists.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { slotDigits } from "../../model/slots.ts";
import { type Column, sameType } from "../../model/types.ts";
import { sha256 } from "../../spool/manifest.ts";
import type { LedgerEntry } from "../../state/ledger.ts";
import type { StoredColumn } from "../../state/tables.ts";
import { widenSql } from "../alter.ts";
import { dropStoredColumn } from "../drop/stored.ts";
import { reloadTable } from "../reload.ts";
import {
  entryColumns,
  entrySql,
  type History,
  type Layout,
  latestEntry,
  MOST_BRANCHES,
  passedOver,
  slotSql,
  slotsSql,
} from "./layout.ts";

export function slotTable({ unit, every }: History, { slot, schema }: Pick<LedgerEntry, "slot" | "schema">): Relation {
  const relation = unit.object("history", `_${slotDigits(slot, every)}`);
  return schema ? { ...relation, schema } : relation;
}

/**
 * A slot's column in the table's present type. It is cast through each type that the column has had since, which
 * gives the very values that a delta table holds after being altered step by step.
 */
function valueSql({ unit: { dialect } }: History, column: StoredColumn, own: Column | undefined): string {
  const name = dialect.quote(column.name);
  if (!own) return `CAST(NULL AS ${dialect.typeName(column.type)})`;
  const types = [...(column.earlier ?? []), column.type];
  let [value, from] = [name, own.type];
  for (const to of types.slice(types.findLastIndex((type) => sameType(type, own.type)) + 1)) {
    [value, from] = [widenSql(dialect, value, from, to), to];
  }
  return value;
}

/** The columns of the view, from a table that has those of `entry`. */
function columnsSql(history: History, entry: LedgerEntry): string {
  const own = new Map(entry.columns.map((column) => [column.name, column]));
  const columns = history.columns.map((column) => {
    const [value, name] = [valueSql(history, column, own.get(column.name)), history.unit.dialect.quote(column.name)];
    return value === name ? name : `${value} AS ${name}`;
  });
  return columns.join(", ");
}

/** `_slot` is a constant in each branch, so a query for one slot reads one table. */
function branchSql(history: History, entry: LedgerEntry): string {
  return `SELECT ${entrySql(history, entry)}, ${columnsSql(history, entry)} FROM ${history.unit.sql(slotTable(history, entry))}`;
}

const unionSql = (branches: readonly string[]): string => balanced("\nUNION ALL ", branches);

/** The most slots that one statement reads. */
const SLOTS_PER_SELECT = 50;

/** The most slots that one transaction makes partitions of. Each takes locks, of which a server has only so many. */
const SLOTS_PER_GATHERING = 400;

/** The parent of the old slots that are stored alike. */
const parentTable = ({ unit }: History, hash = "00000000"): Relation => unit.object("history", `__slots_${hash}`);

/** The slots, among these, whose tables are partitions of one of kakehi's own parents. */
async function parentsOf(history: History, entries: readonly LedgerEntry[]): Promise<Map<LedgerEntry, Relation>> {
  const { tx } = history.unit;
  const all = entries.length > 0 ? await tx.partitions?.list(parentTable(history)) : undefined;
  return new Map(
    entries.flatMap((entry) => {
      const parent = all?.get(relationLabel(slotTable(history, entry)));
      return parent ? [[entry, parent]] : [];
    }),
  );
}

/** A partition's columns are its parent's, so a slot leaves its parent before they change. */
async function detach(history: History, entries: readonly LedgerEntry[]): Promise<void> {
  for (const [entry, parent] of await parentsOf(history, entries))
    await history.unit.tx.partitions?.detach(slotTable(history, entry), parent, entryColumns(history, entry));
}

/** One table a slot. */
export const series: Layout = {
  async lost(history) {
    const { tx, schemas, dialect } = history.unit;
    const tables = new Set<string>();
    for (const schema of new Set(history.kept.map((entry) => entry.schema ?? schemas.history)))
      for (const name of await tx.tablesIn(schema)) tables.add(dialect.fold(relationLabel({ schema, name })));
    return history.kept.filter((entry) => !tables.has(dialect.fold(relationLabel(slotTable(history, entry)))));
  },

  async write(history, slot, shape, feed) {
    const { unit } = history;
    const before = history.kept.find((entry) => entry.slot === slot);
    const table = slotTable(history, before ?? { slot });
    const columns = new Map(before?.columns.map(({ name, type }) => [name, type]));
    const added = shape.columns.filter(({ name }) => !columns.has(name));
    const reset = shape.columns.flatMap(({ name, type }) => {
      const was = columns.get(name);
      return was && !sameType(was, type) ? [{ name, type, was }] : [];
    });
    // A retake keeps the table, and with it what users have built on it.
    await detach(history, before ? [before] : []);
    if (!before) await unit.create(table, shape.columns);
    const { inserted: rows, deleted } = before
      ? await reloadTable({ unit, table, shape, feed, alterations: { added, reset } })
      : { inserted: await unit.load(table, shape.columns, feed.rows(), { fresh: true }), deleted: 0 };
    for (const { name, type } of shape.columns) columns.set(name, type);
    return {
      rows,
      inserted: rows,
      deleted,
      schema: before?.schema,
      columns: [...columns].map(([name, type]) => ({ name, type })),
    };
  },

  async views(history) {
    const { unit, kept } = history;
    const parents = await parentsOf(history, kept);
    const gathered = new Map([...parents].map(([entry, parent]) => [unit.sql(parent), entry]));
    const all = unionSql([
      ...[...gathered].map(
        ([parent, entry]) => `SELECT _slot, _captured_at, ${columnsSql(history, entry)} FROM ${parent}`,
      ),
      ...kept.filter((entry) => !parents.has(entry)).map((entry) => branchSql(history, entry)),
    ]);
    const latest = latestEntry(history) as LedgerEntry;
    if (!unit.dialect.latestByLedger) return { all, latest: branchSql(history, latest) };

    const newest = `SELECT max(slot) FROM (${slotsSql(history, passedOver(history))}) AS l`;
    // The planner can only leave the partitions out by a constant.
    const floor = kept.findLast((entry) => parents.has(entry) && entry.slot < latest.slot);
    const recent = floor ? ` AND _slot > ${slotSql(history, floor.slot)}` : "";
    return { all, latest: `SELECT * FROM ${unit.sql(unit.object("original"))} WHERE _slot = (${newest})${recent}` };
  },

  tablePerSlot: true,

  async gather(history) {
    const { partitions } = history.unit.tx;
    if (!partitions || history.kept.length <= MOST_BRANCHES) return false;
    const old = new Map(history.kept.slice(0, -MOST_BRANCHES / 2).map((entry) => [entry, slotTable(history, entry)]));
    const forms = await partitions.attachable([...new Set([...old.values()].map(({ schema }) => schema))]);
    const loose = [...old].filter(([, table]) => forms.has(relationLabel(table)));
    if (loose.length <= MOST_BRANCHES / 2) return false;
    for (const [entry, table] of loose.slice(0, SLOTS_PER_GATHERING)) {
      const hash = sha256(JSON.stringify([entry.columns, forms.get(relationLabel(table))])).slice(0, 8);
      await partitions.attach(table, parentTable(history, hash), entryColumns(history, entry));
    }
    return true;
  },

  release: detach,

  selects: (history, entries) =>
    chunksOf(entries, SLOTS_PER_SELECT).map((some) => unionSql(some.map((entry) => branchSql(history, entry)))),

  async blocked(history, entry) {
    const { unit } = history;
    const table = slotTable(history, entry);
    const own = [unit.object("original"), unit.object("original", "__latest")]
      .map(relationLabel)
      .map(unit.dialect.fold);
    const views = (await unit.tx.viewsOn(table))
      .map(relationLabel)
      .filter((view) => !own.includes(unit.dialect.fold(view)));
    if (views.length === 0) return undefined;
    const fix = `Drop that view, or point it at ${own[0]}.`;
    return `slot ${entry.slot} is past its retention and has been kept, because ${views.join(", ")} reads ${relationLabel(table)}. ${fix}`;
  },

  async remove(history, expired) {
    const { unit } = history;
    for (const entry of expired) await unit.tx.alter(`DROP TABLE ${unit.sql(slotTable(history, entry))}`);
    await unit.tx.partitions?.dropEmpty(parentTable(history));
  },

  async dropColumn(history, entries, name) {
    const changed: Relation[] = [];
    for (const entry of entries)
      changed.push(...(await dropStoredColumn(history.unit, slotTable(history, entry), name)));
    return changed;
  },

  async erase(history, entries, filter) {
    for (const entry of entries) {
      const named = <C extends Column>(columns: readonly C[], name: string): C | undefined =>
        columns.find((each) => each.name === name);
      const value = (name: string): string =>
        valueSql(history, named(history.columns, name) as StoredColumn, named(entry.columns, name));
      await history.unit.tx.execute(
        `DELETE FROM ${history.unit.sql(slotTable(history, entry))} WHERE ${filter(value)}`,
      );
    }
  },
};
