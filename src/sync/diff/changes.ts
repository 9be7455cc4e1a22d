import { balanced, whereClause } from "../../engines/dialect.ts";
import type { WarehouseDialect } from "../../engines/warehouse.ts";
import { type Column, type ColumnType, TEXT } from "../../model/types.ts";
import { guardKeys } from "../guards.ts";
import type { Staged, Unit } from "../unit.ts";
import type { Sides, Suspects } from "./suspects.ts";

/** The stored rows that must go. */
export interface Gone extends Staged {
  /** How many keys are among them only because the warehouse holds them twice. These come back as new rows. */
  doubled: number;
  /** Filters that together find these rows in the table called `alias`. */
  filters(alias: string): string[];
}

/** The source rows that must be written. `IS_NEW` tells an insert from an update. */
export interface Fresh extends Staged {
  inserted: number;
  updated: number;
  missed: number;
}

export const IS_NEW = "_kakehi_new";

/** A filter for the rows of `alias` that the cursor shows. Where it is given, the other changed rows count as missed. */
export type Shown = (alias: string) => string;

export interface FreshOptions {
  /** Columns that the source no longer has, and that a row counts as changed for still holding. */
  absent?: readonly Column[];
  shown?: Shown;
}

/** Types in which two different values are equal (1.0 and 1.00, 0 and -0, a day and 24 hours) or that have no `=`. */
export function comparesAsText({ kind, native, precision }: ColumnType): boolean {
  return native !== undefined || /^(json|float|interval)/.test(kind) || (kind === "decimal" && precision === undefined);
}

/** The forms of a column that are all equal only where its values are the same. */
function formsOf(dialect: WarehouseDialect, { name, type }: Column, alias?: string): [string, ColumnType][] {
  const value = (alias ? `${alias}.` : "") + dialect.quote(name);
  if (!comparesAsText(type)) return [[value, type]];
  const asText: [string, ColumnType] = [dialect.hashing.text(value, type), TEXT];
  // Not every warehouse prints all of a float's digits.
  return type.kind.startsWith("float") ? [[value, type], asText] : [asText];
}

/** Whether a column differs between a staged row and a stored one. */
export function differsSql(dialect: WarehouseDialect, column: Column, s = "s", t = "t"): string {
  const stored = formsOf(dialect, column, t);
  const tests = formsOf(dialect, column, s).map(([value, type], index) =>
    dialect.distinct(value, stored[index]?.[0] as string, type),
  );
  return tests.length > 1 ? `(${tests.join(" OR ")})` : tests.join();
}

/** What to GROUP BY, so that the groups are those of the same value. */
export function distinguishingSql(dialect: WarehouseDialect, column: Column): string[] {
  return formsOf(dialect, column).flatMap(([value, type]) => dialect.identity(value, type));
}

export function sameKeySql(unit: Unit, key: readonly Column[], a: string, b: string): string {
  const others = unit.identities(key, b);
  return unit
    .identities(key, a)
    .map((value, index) => `${value} = ${others[index]}`)
    .join(" AND ");
}

/** Whether the row `alias` has a key that `rows` has too. */
export function keyInSql(unit: Unit, key: readonly Column[], alias: string, rows: string): string {
  return `EXISTS (SELECT 1 FROM ${rows} AS kakehi_k WHERE ${sameKeySql(unit, key, "kakehi_k", alias)})`;
}

/** Checks the staged keys, and finds the stored rows that the source lacks or that stand twice. */
export async function findGone(sides: Sides, { staged, stored, complete }: Suspects): Promise<Gone | undefined> {
  const { unit, key } = sides;
  await guardKeys(unit, staged.sql, key, sides.feed.table);
  if (!complete) return undefined;
  const inSource = keyInSql(unit, key, "t", staged.sql);
  const twice = `(SELECT ${unit.names(key)} FROM ${stored} AS d GROUP BY ${unit.identities(key).join(", ")} HAVING count(*) > 1)`;
  const selects = [
    `SELECT t.*, 1 AS _kakehi_twice FROM ${stored} AS t WHERE ${keyInSql(unit, key, "t", twice)} AND ${inSource}`,
  ];
  if (!sides.keepGone)
    selects.push(`SELECT t.*, 0 FROM ${stored} AS t${whereClause([sides.expected, `NOT ${inSource}`])}`);
  const gone = await unit.derive(selects.join(" UNION ALL "));
  if (gone.rows === 0) return undefined;
  const anyNull = key.map(({ name }) => `${unit.dialect.quote(name)} IS NULL`).join(" OR ");
  const doubled = await unit.count(
    `(SELECT 1 AS one FROM ${gone.sql} WHERE _kakehi_twice = 1 GROUP BY ${unit.identities(key).join(", ")}) AS d`,
  );
  const nulls = await unit.count(`${gone.sql} WHERE ${anyNull}`);
  return {
    ...gone,
    doubled,
    filters: (alias) => [keyInSql(unit, key, alias, gone.sql), ...(nulls > 0 ? [`(${anyNull})`] : [])],
  };
}

/** Stages `select`, which gives rows with the flags `IS_NEW` and `_kakehi_missed`, and counts them. */
export async function stageFresh(unit: Unit, select: string): Promise<Fresh | undefined> {
  const fresh = await unit.derive(select);
  if (fresh.rows === 0) return undefined;
  const [[inserted, missed] = []] = await unit.tx.query(`SELECT sum(${IS_NEW}), sum(_kakehi_missed) FROM ${fresh.sql}`);
  return { ...fresh, inserted: Number(inserted), updated: fresh.rows - Number(inserted), missed: Number(missed) };
}

/** Finds the staged rows that are new, or differ from their stored row in any value. */
export async function findFresh(
  { unit, key, cursor, feed }: Sides,
  { staged, stored, comparable }: Suspects,
  gone: Gone | undefined,
  { absent = [], shown }: FreshOptions = {},
): Promise<Fresh | undefined> {
  if (staged.rows === 0) return undefined;
  const { dialect } = unit;
  const staying = gone?.doubled
    ? `(SELECT * FROM ${stored} AS d WHERE NOT ${keyInSql(unit, key, "d", gone.sql)})`
    : stored;
  const join = (rows: string, alias: string): string =>
    `LEFT JOIN ${rows} AS ${alias} ON ${sameKeySql(unit, key, "s", alias)}`;
  // In a column store the pass over the whole table reads keys alone (`k`), and only a few rows are read whole (`t`).
  const whole = comparable && dialect.columnar ? join(`(SELECT * FROM ${stored} WHERE ${comparable})`, "t") : undefined;
  const joins = whole ? `${join(stored, "k")} ${whole}` : join(staying, "t");
  const [isNew, unmatched] = [whole ? "k" : "t", "t"].map((alias) => `${unit.names(key.slice(0, 1), alias)} IS NULL`);
  const differences = [
    ...feed.columns.map((column) => differsSql(dialect, column)),
    ...absent.map(({ name }) => `t.${dialect.quote(name)} IS NOT NULL`),
  ];
  const moved = [unmatched, ...cursor.map((column) => differsSql(dialect, column))].join(" OR ");
  return stageFresh(
    unit,
    `SELECT ${unit.names(feed.columns, "s")}, CASE WHEN ${isNew} THEN 1 ELSE 0 END AS ${IS_NEW},
       ${shown ? `CASE WHEN (${shown("s")}) AND (${moved}) THEN 0 ELSE 1 END` : 0} AS _kakehi_missed
     FROM ${staged.sql} AS s ${joins} WHERE ${unmatched} OR ${balanced(" OR ", differences)}`,
  );
}
