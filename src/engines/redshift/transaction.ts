import { hasCode, KakehiError } from "../../errors.ts";
import type { Parts } from "../../formats/part.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import type { Column } from "../../model/types.ts";
import { whereClause } from "../dialect.ts";
import { columnInUse, DroppedColumns, mentions } from "../dropped-columns.ts";
import type { Session } from "../postgres/session.ts";
import {
  type ColumnChange,
  type CreateOptions,
  createTableSql,
  type DeclaredColumn,
  declaredColumns,
  type Row,
  type Transaction,
} from "../warehouse.ts";
import {
  boundViews,
  classOf,
  foreignKeysTo,
  keysOf,
  lateViewDefinitions,
  lateViews,
  named,
  saveExtras,
} from "./catalog.ts";
import { alterBriefly } from "./ddl.ts";
import { dialect, fold, qualified, quote, text } from "./dialect.ts";
import type { Loader } from "./loader.ts";
import { aroundViews, deepCopy, keyColumns, keyCovers, placementSql, type Redesign, viewsOfOthers } from "./rebuild.ts";
import { guardRecreating, type Traits } from "./traits.ts";

export class RedshiftTransaction implements Transaction {
  readonly session: Session;
  private readonly dropped = new DroppedColumns();
  private readonly loader: Loader;
  private readonly lease: string;
  private readonly traits: Traits | undefined;

  /** A transaction without a lease changes no table, and has no `traits`. */
  constructor(session: Session, loader: Loader, lease: string, traits: Traits | undefined) {
    this.traits = traits;
    this.session = session;
    this.loader = loader;
    this.lease = lease;
  }

  execute(sql: string): Promise<number> {
    return this.session.written(sql);
  }

  query(sql: string): Promise<Row[]> {
    return this.session.rows(sql);
  }

  alter(sql: string): Promise<void> {
    return alterBriefly(this.session, sql);
  }

  async create(
    relation: Relation,
    columns: readonly Column[],
    { scratch, placement = {} }: CreateOptions = {},
  ): Promise<void> {
    const present = (name: string): boolean => columns.some((column) => column.name === name);
    const layout = {
      distkey: [placement.distkey ?? []].flat().find(present),
      sortkey: placement.sortkey?.filter(present),
    };
    await this.execute(
      createTableSql(dialect, relation, columns) + (scratch ? " BACKUP NO" : "") + placementSql(layout),
    );
  }

  // The statement's own tag carries no count here.
  async createAs(relation: Relation, select: string): Promise<number> {
    const table = qualified(relation);
    return Number(
      (await this.query(`CREATE TABLE ${table} BACKUP NO AS ${select}; SELECT count(*) FROM ${table}`))[0]?.[0],
    );
  }

  schemas(): Promise<string[]> {
    return this.session.column("SELECT nspname FROM pg_namespace");
  }

  tablesIn(schema: string): Promise<string[]> {
    return this.session.column(`SELECT tablename FROM pg_tables WHERE schemaname = ${text(fold(schema))}`);
  }

  async columnsOf(relation: Relation): Promise<string[] | undefined> {
    // All work on a table starts here. A policy would hide rows from it, and not survive a deep copy.
    if (this.traits?.secured.has(qualified(relation))) {
      const fix = "Turn that off, and put the policy on a late-binding view of it.";
      throw new KakehiError(
        "refused",
        `${relationLabel(relation)} is under row-level security, so it is left alone. ${fix}`,
      );
    }
    // svv_columns shows only what this user may read, and a name is taken all the same.
    if ((await this.query(`SELECT 1 FROM ${classOf(relation)}`)).length === 0) return undefined;
    return this.session.column(
      `SELECT column_name FROM svv_columns WHERE ${named(relation, "table_schema", "table_name")} ORDER BY ordinal_position`,
    );
  }

  async declarationsOf(table: Relation): Promise<DeclaredColumn[]> {
    return declaredColumns(
      await this.query(
        `SELECT column_name, data_type, CASE WHEN lower(is_nullable) = 'no' AND coalesce(column_default, '') = '' THEN 1 ELSE 0 END FROM svv_redshift_columns
         WHERE database_name = current_database() AND ${named(table, "schema_name", "table_name")} ORDER BY ordinal_position`,
      ),
    );
  }

  async viewsOn(relation: Relation): Promise<Relation[]> {
    return [...(await boundViews(this.session, relation)), ...(await lateViews(this.session, relation))];
  }

  async viewObstacles(relation: Relation): Promise<string[]> {
    return (await viewsOfOthers(this.session, relation)).map(
      (view) =>
        `the view ${relationLabel(view)} cannot be rebuilt by the user in the URL. Have its owner create it WITH NO SCHEMA BINDING.`,
    );
  }

  load(relation: Relation, columns: readonly Column[], parts: Parts): Promise<void> {
    return this.loader.load(this.session, this.lease, relation, columns, parts);
  }

  // TRUNCATE would commit the transaction.
  purge(relation: Relation, filter?: string): Promise<number> {
    return this.execute(`DELETE FROM ${qualified(relation)}${whereClause([filter])}`);
  }

  // ALTER COLUMN TYPE only resizes a VARCHAR, and never within a transaction.
  retype(relation: Relation, changes: readonly ColumnChange[]): Promise<void> {
    return this.deepCopy(relation, { changes });
  }

  private async deepCopy(relation: Relation, redesign: Redesign): Promise<void> {
    guardRecreating(this.traits, relation);
    await deepCopy(this.session, relation, redesign);
  }

  async dropColumn(table: Relation, name: string): Promise<void> {
    const [[place, distkey, sortkey] = []] = await this.query(
      `SELECT ordinal_position, distkey, sortkey FROM svv_redshift_columns WHERE database_name = current_database()
         AND ${named(table, "schema_name", "table_name")} AND column_name = ${text(fold(name))}`,
    );
    const keys = (await keysOf(this.session, table)).filter((key) => keyCovers(key, name));
    const users = [
      ...(await boundViews(this.session, table, Number(place))).map((view) => `view ${relationLabel(view)}`),
      ...keys.filter((key) => keyColumns(key).includes(",")).map((key) => `its ${key}`),
    ];
    for (const { label, sql } of await foreignKeysTo(this.session, table))
      if (mentions(sql.slice(sql.lastIndexOf("(")), name)) users.push(label);
    if (users.length > 0) throw columnInUse(table, name, users);
    this.dropped.add(table, name);
    // ALTER TABLE drops no column that is in a key of any kind.
    if (distkey === "t" || Number(sortkey) || keys.length > 0) await this.deepCopy(table, { dropped: fold(name) });
    else await this.alter(`ALTER TABLE ${qualified(table)} DROP COLUMN ${quote(name)}`);
  }

  /** Before the commit. A failure ends the transaction here, so only a view that names the column is tried. */
  refuseBrokenViews(): Promise<void> {
    return this.dropped.refuseBrokenViews(
      () => lateViewDefinitions(this.session),
      async (view, column) =>
        mentions(view.sql, column) &&
        this.query(`SELECT * FROM ${qualified(view)} LIMIT 0`).then(
          () => false,
          (error) => (hasCode(error, "warehouse") && !error.transient) || Promise.reject(error),
        ),
    );
  }

  /** A late-binding view lets the tables beneath it be copied and dropped. */
  async defineView(relation: Relation, select: string, reshaped: boolean): Promise<void> {
    const definition = `VIEW ${qualified(relation)} AS ${select} WITH NO SCHEMA BINDING`;
    // OR REPLACE takes only the very same columns.
    const before = reshaped && (await this.columnsOf(relation));
    if (!before) return this.alter(`CREATE OR REPLACE ${definition}`);
    guardRecreating(this.traits, relation);
    const restore = await saveExtras(this.session, relation, "VIEW");
    await aroundViews(this.session, relation, async () => {
      await this.alter(`DROP VIEW ${qualified(relation)}; CREATE ${definition}`);
      const after = await this.columnsOf(relation);
      const gone = before.filter((name) => !after?.includes(name));
      for (const name of gone) this.dropped.add(relation, name);
      await restore(gone);
    });
  }
}
