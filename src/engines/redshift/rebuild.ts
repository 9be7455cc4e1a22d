import { randomBytes } from "node:crypto";
import { hasCode, KakehiError } from "../../errors.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { mentions } from "../dropped-columns.ts";
import { serverError } from "../postgres/errors.ts";
import type { Session } from "../postgres/session.ts";
import type { ColumnChange, Placement } from "../warehouse.ts";
import { boundViews, classOf, foreignKeysTo, keysOf, named, saveExtras } from "./catalog.ts";
import { alterBriefly } from "./ddl.ts";
import { fold, qualified, quote, typeName } from "./dialect.ts";

export function placementSql({ distkey, sortkey = [] }: Placement, style = ""): string {
  const spread = distkey ? ` DISTKEY (${quote(distkey)})` : style;
  return spread + (sortkey.length > 0 ? ` SORTKEY (${sortkey.map(quote).join(", ")})` : "");
}

/** Every view that is bound to `relation` or to such a view, each after those that it reads. */
async function viewsAbove(session: Session, relation: Relation): Promise<Relation[]> {
  const found = new Map<string, Relation>();
  for (const queue = [relation]; queue.length > 0; ) {
    for (const view of await boundViews(session, queue.shift() as Relation)) {
      found.delete(qualified(view));
      found.set(qualified(view), view);
      queue.push(view);
    }
  }
  return [...found.values()];
}

/** The views above `relation` that this user could not make again. */
export async function viewsOfOthers(session: Session, relation: Relation): Promise<Relation[]> {
  const views = [];
  for (const view of await viewsAbove(session, relation)) {
    const mine = await session.rows(
      `SELECT 1 FROM pg_user AS u, ${classOf(view)} AND u.usename = current_user AND (u.usesuper OR u.usesysid = c.relowner)`,
    );
    if (mine.length === 0) views.push(view);
  }
  return views;
}

/** Drops the foreign keys that reference a table, and adds them again after `work`. */
async function aroundForeignKeys(session: Session, relation: Relation, work: () => Promise<void>): Promise<void> {
  const keys = await foreignKeysTo(session, relation);
  for (const { table, name, label } of keys) {
    await alterBriefly(session, `ALTER TABLE ${qualified(table)} DROP CONSTRAINT ${quote(name)}`).catch((cause) => {
      if (!hasCode(cause, "warehouse") || cause.transient) throw cause;
      const problem = `a column must change, and ${label} cannot be rebuilt (${serverError(cause)?.message}).`;
      throw new KakehiError("refused", `${problem} Drop that constraint, run again, then add it anew.`, { cause });
    });
  }
  await work();
  for (const { table, name, sql } of keys)
    await session.batch(`ALTER TABLE ${qualified(table)} ADD CONSTRAINT ${quote(name)} ${sql}`);
}

/** Drops the views that would block `work`, and makes them again as they were. Never CASCADE. */
export async function aroundViews(session: Session, relation: Relation, work: () => Promise<void>): Promise<void> {
  const views = [];
  for (const view of await viewsAbove(session, relation)) {
    const [[select] = []] = await session.rows(
      `SELECT definition FROM pg_views WHERE ${named(view, "schemaname", "viewname")}`,
    );
    views.push({ view, select: select?.replace(/;\s*$/, ""), restore: await saveExtras(session, view, "VIEW") });
  }
  const blaming = (view: Relation, step: Promise<unknown>) =>
    step.catch((cause) => {
      if (!hasCode(cause, "warehouse") || cause.transient) throw cause;
      const problem = `a column must change, and the view ${relationLabel(view)} cannot be rebuilt (${serverError(cause)?.message}).`;
      throw new KakehiError("refused", `${problem} Create it WITH NO SCHEMA BINDING, or drop it and run again.`, {
        cause,
      });
    });
  for (const { view } of views.toReversed()) await blaming(view, alterBriefly(session, `DROP VIEW ${qualified(view)}`));
  await work();
  for (const { view, select, restore } of views)
    await blaming(
      view,
      session.batch(`CREATE VIEW ${qualified(view)} AS ${select}`).then(() => restore()),
    );
}

/** How a deep copy differs from its table. */
export interface Redesign {
  changes?: readonly ColumnChange[];
  placement?: Placement;
  /** The column to leave out. */
  dropped?: string;
}

/** What follows the name in CREATE TABLE for a table like `relation`, and the values that fill it. */
async function definitionOf(session: Session, relation: Relation, redesign: Redesign) {
  const { changes = [], placement: wanted = {}, dropped } = redesign;
  const all = (await session.rows(
    `SELECT column_name, data_type, is_nullable, distkey, sortkey, column_default FROM svv_redshift_columns
     WHERE database_name = current_database() AND ${named(relation, "schema_name", "table_name")} ORDER BY ordinal_position`,
  )) as [string, string, string, string, string, string | null][];
  const columns = all.filter(([name]) => name !== dropped);
  const changeOf = (name: string): ColumnChange | undefined => changes.find((change) => fold(change.name) === name);
  const values = columns.map(([name]) => changeOf(name)?.using ?? quote(name)).join(", ");
  const own = {
    distkey: columns.find(([, , , distkey]) => distkey === "t")?.[0],
    sortkey: columns
      .filter((column) => column[4] !== "0")
      .sort((a, b) => Math.abs(+a[4]) - Math.abs(+b[4]))
      .map(([name]) => name),
  };
  const present = (name: string): boolean => columns.some(([other]) => other === fold(name));
  const placement = {
    distkey: wanted.distkey && present(wanted.distkey) ? wanted.distkey : own.distkey,
    sortkey: wanted.sortkey?.every(present) ? wanted.sortkey : own.sortkey,
  };
  // LIKE also keeps each column's encoding, but can change nothing.
  if (changes.length === 0 && !dropped && placementSql(placement) === placementSql(own))
    return { values, definition: `(LIKE ${qualified(relation)} INCLUDING DEFAULTS)` };

  const fields = columns.map(([name, type, nullable, , , fallback]) => {
    const change = changeOf(name);
    // An identity column is copied as a plain one.
    const counted = /^"?(default_)?identity"?\(/.test(fallback ?? "");
    const required = /^no$/i.test(nullable) && !change?.optional && !counted;
    return `${quote(name)} ${change ? typeName(change.type) : type}${fallback && !counted ? ` DEFAULT ${fallback}` : ""}${required ? " NOT NULL" : ""}`;
  });
  const [[style] = []] = await session.rows(`SELECT c.reldiststyle FROM ${classOf(relation)}`);
  return {
    values,
    definition: `(${fields.join(", ")})${placementSql(placement, { 0: " DISTSTYLE EVEN", 8: " DISTSTYLE ALL" }[Number(style)])}`,
  };
}

/** The list of a table's own columns in a key's SQL. */
export const keyColumns = (key: string): string => /\(.*?\)/.exec(key)?.[0] ?? "";

export const keyCovers = (key: string, column: string): boolean => mentions(keyColumns(key), column);

/** A deep copy: the table is written afresh, with its keys, layout, owner, grants and comments. */
export async function deepCopy(session: Session, relation: Relation, redesign: Redesign): Promise<void> {
  const table = qualified(relation);
  const copy = qualified({ schema: relation.schema, name: `_kakehi_copy_${randomBytes(8).toString("hex")}` });
  const { definition, values } = await definitionOf(session, relation, redesign);
  const gone = redesign.dropped ? [redesign.dropped] : [];
  const keys = (await keysOf(session, relation)).filter((key) => !gone.some((name) => keyCovers(key, name)));
  // A foreign key may reference one of the others.
  keys.sort((a, b) => Number(a.startsWith("FOREIGN")) - Number(b.startsWith("FOREIGN")));
  const restore = await saveExtras(session, relation, "TABLE");
  await session.batch(`CREATE TABLE ${copy} ${definition}; INSERT INTO ${copy} SELECT ${values} FROM ${table}`);
  await aroundViews(session, relation, async () => {
    const swap = [`DROP TABLE ${table}`, `ALTER TABLE ${copy} RENAME TO ${quote(relation.name)}`];
    const sql = [...swap, ...keys.map((key) => `ALTER TABLE ${table} ADD ${key}`)].join("; ");
    await aroundForeignKeys(session, relation, () => alterBriefly(session, sql));
    await restore(gone);
  });
}

/** Whether dropping the table would take a user's view or foreign key with it. */
export async function hasDependents(session: Session, relation: Relation): Promise<boolean> {
  return (await foreignKeysTo(session, relation)).length > 0 || (await boundViews(session, relation)).length > 0;
}
