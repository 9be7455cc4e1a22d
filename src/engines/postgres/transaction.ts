import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, KakehiError } from "../../errors.ts";
import type { Parts } from "../../formats/part.ts";
import type { Relation } from "../../model/names.ts";
import { type Column, TEXT } from "../../model/types.ts";
import { quoteName, quoteText, whereClause } from "../dialect.ts";
import { columnInUse } from "../dropped-columns.ts";
import {
  type ColumnChange,
  type CreateOptions,
  createTableSql,
  type DeclaredColumn,
  declaredColumns,
  type LoadOptions,
  type Row,
  type RowDependents,
  type Transaction,
} from "../warehouse.ts";
import { copyIn } from "./copy-in.ts";
import { type SavedView, saveViews, viewObstacles, viewsReading } from "./dependents.ts";
import { cast, GROUPING_SETTINGS, oidOf, qualified, typeName, warehouseDialect } from "./dialect.ts";
import { serverError } from "./errors.ts";
import { ForeignKeys, MAY_HAVE_TRIGGERS } from "./foreign-keys.ts";
import { PostgresPartitions } from "./partitions.ts";
import { ViewRebuild } from "./rebuild.ts";
import type { Session } from "./session.ts";

/** How long new readers may have to queue behind DDL that waits for an old one. */
export const DDL_LOCK_MS = 500;

/** A small sample tells the planner enough, and the default one takes longer than a small merge. */
const SMALL_SAMPLE = "SET LOCAL default_statistics_target = 5";

const INVALID_DEFINITION = "42P16";
const STILL_DEPENDED_ON = "2BP01";
const NOT_SUPPORTED = "0A000";

/** The objects that an error's detail lists as depending on another. */
const dependentsIn = (detail: string): string[] => detail.split("\n").map((line) => line.replace(/ depends on .*/, ""));

/** Tries `work` again and again while it meets a lock, for up to `waitMs`. */
export async function untilUnlocked(waitMs: number, work: (attempt: number) => Promise<unknown>): Promise<void> {
  for (let [deadline, attempt] = [Date.now() + waitMs, 1]; ; await sleep(DDL_LOCK_MS)) {
    try {
      return void (await work(attempt++));
    } catch (error) {
      if (!hasCode(error, "locked") || Date.now() > deadline) throw error;
    }
  }
}

export class PostgresTransaction implements Transaction {
  readonly views: ViewRebuild;
  private readonly foreignKeys: ForeignKeys;
  /** The tables whose rows have all been deleted, and whether a change of type has written each afresh since. */
  private readonly emptied = new Map<string, boolean>();
  readonly partitions: PostgresPartitions = new PostgresPartitions(this);
  private readonly session: Session;
  private readonly lockWaitMs: number;

  constructor(session: Session, lockWaitMs: number) {
    this.session = session;
    this.foreignKeys = new ForeignKeys(session);
    this.views = new ViewRebuild(session);
    this.lockWaitMs = lockWaitMs;
  }

  execute(sql: string): Promise<number> {
    return this.session.written(sql);
  }

  query(sql: string): Promise<Row[]> {
    return this.session.rows(sql);
  }

  async summarize(sql: string): Promise<Row[]> {
    const results = await this.session.batch(
      `SAVEPOINT summary; ${GROUPING_SETTINGS}; ${sql}; ROLLBACK TO summary; RELEASE summary`,
    );
    return results.at(-3)?.rows ?? [];
  }

  alter(sql: string): Promise<void> {
    const timeout = (ms: number): string => `SET LOCAL lock_timeout = ${ms}`;
    // The server only looks for a deadlock after a second, and a reader that waits for this transaction would make one.
    const patience = (attempt: number): number => (attempt % 3 === 0 ? 3 * DDL_LOCK_MS : DDL_LOCK_MS);
    return untilUnlocked(this.lockWaitMs, (attempt) =>
      this.session
        .batch(`SAVEPOINT ddl; ${timeout(patience(attempt))}; ${sql}; ${timeout(this.lockWaitMs)}; RELEASE ddl`)
        .catch(async (error) => {
          if (serverError(error)) await this.session.batch("ROLLBACK TO ddl; RELEASE ddl");
          throw error;
        }),
    );
  }

  async create(relation: Relation, columns: readonly Column[], { scratch }: CreateOptions = {}): Promise<void> {
    await this.execute(createTableSql(warehouseDialect, relation, columns, scratch ? "UNLOGGED TABLE" : "TABLE"));
  }

  createAs(relation: Relation, select: string): Promise<number> {
    return this.execute(`CREATE UNLOGGED TABLE ${qualified(relation)} AS ${select}`);
  }

  schemas(): Promise<string[]> {
    return this.session.column("SELECT nspname FROM pg_namespace");
  }

  tablesIn(schema: string): Promise<string[]> {
    return this.session.column(`SELECT tablename FROM pg_tables WHERE schemaname = ${quoteText(schema)}`);
  }

  async columnsOf(relation: Relation): Promise<string[] | undefined> {
    const rows = await this.query(
      `SELECT attname, ${MAY_HAVE_TRIGGERS} FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
       WHERE c.oid = ${oidOf(relation)} ORDER BY attnum`,
    );
    if (rows[0]?.[1] === "f") this.foreignKeys.notePlain(relation);
    return rows.length > 0 ? rows.flatMap(([name]) => name ?? []) : undefined;
  }

  async declarationsOf(table: Relation): Promise<DeclaredColumn[]> {
    // An array is spelled as `ColumnType.native` spells it.
    return declaredColumns(
      await this.query(
        `SELECT attname, CASE WHEN t.typcategory = 'A' THEN substr(t.typname, 2) || '[]' ELSE format_type(atttypid, atttypmod) END,
           (attnotnull AND NOT atthasdef AND attidentity = '')::integer
         FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = ${oidOf(table)} AND attnum > 0 ORDER BY attnum`,
      ),
    );
  }

  async viewsOn(relation: Relation): Promise<Relation[]> {
    const rows = await this.query(
      `SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
       WHERE c.oid IN (${viewsReading(oidOf(relation))}) ORDER BY 1, 2`,
    );
    return rows.map(([schema, name]) => ({ schema, name }) as Relation);
  }

  async viewObstacles(relation: Relation): Promise<string[]> {
    return viewObstacles(await saveViews(this.session, qualified(relation)));
  }

  rowDependents(table: Relation): Promise<RowDependents | undefined> {
    return this.foreignKeys.dependents(table);
  }

  modify(table: Relation, sql: string): Promise<number> {
    return this.foreignKeys.modify(table, sql);
  }

  async load(relation: Relation, columns: readonly Column[], parts: Parts, options: LoadOptions = {}): Promise<void> {
    const table = qualified(relation);
    const rewritten = this.emptied.get(table) ?? false;
    this.emptied.delete(table);
    // Parts spell arrays and the like as text, which a binary COPY cannot put into a column of their own type.
    if (columns.every(({ type }) => !type.native || type.native === "bpchar")) {
      // Frozen rows are also visible to a reader whose transaction began before the table was made or rewritten.
      if (rewritten) await this.execute(`TRUNCATE ${table}`);
      await copyIn(this.session, table, columns, parts, options.fresh || rewritten);
    } else {
      const fields = columns.map(({ name, type }) => `${quoteName(name)} ${typeName(type.native ? TEXT : type)}`);
      const values = columns.map(({ name, type }) => cast(quoteName(name), type));
      await this.execute(`CREATE TEMPORARY TABLE kakehi_text (${fields.join(", ")})`);
      await copyIn(this.session, "pg_temp.kakehi_text", columns, parts, false);
      await this.execute(
        `INSERT INTO ${table} (${columns.map(({ name }) => quoteName(name)).join(", ")})
         SELECT ${values.join(", ")} FROM pg_temp.kakehi_text; DROP TABLE pg_temp.kakehi_text`,
      );
    }
    if (options.analyze) await this.execute(`${SMALL_SAMPLE}; ANALYZE ${table}`);
  }

  // TRUNCATE and a rename would both show a REPEATABLE READ reader an empty table.
  purge(relation: Relation, filter?: string): Promise<number> {
    if (!filter && this.foreignKeys.isPlain(relation)) this.emptied.set(qualified(relation), false);
    return this.modify(relation, `DELETE FROM ${qualified(relation)}${whereClause([filter])}`);
  }

  async retype(relation: Relation, changes: readonly ColumnChange[]): Promise<void> {
    const clauses = changes.map(
      ({ name, type, using, optional }) =>
        `ALTER ${quoteName(name)} TYPE ${typeName(type)} USING ${using}${optional ? `, ALTER ${quoteName(name)} DROP NOT NULL` : ""}`,
    );
    // With the table locked first, no view can be added between the look at the catalog and the change.
    await this.alter(`LOCK ${qualified(relation)}`);
    const views = await saveViews(
      this.session,
      qualified(relation),
      changes.map(({ name }) => name),
    );
    await this.aroundViews(views, [`ALTER TABLE ${qualified(relation)} ${clauses.join(", ")}`]);
    if (this.emptied.has(qualified(relation))) this.emptied.set(qualified(relation), true);
  }

  async dropColumn(table: Relation, name: string): Promise<void> {
    // The server would drop an index, a constraint or statistics with any one of their columns, and say nothing.
    const users = await this.session.column(
      `SELECT DISTINCT coalesce('view ' || r.ev_class::regclass::text, pg_describe_object(d.classid, d.objid, d.objsubid))
       FROM pg_depend d JOIN pg_attribute ON attrelid = d.refobjid AND attnum = d.refobjsubid
         LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.rulename = '_RETURN'
       WHERE d.refclassid = 'pg_class'::regclass AND attname = ${quoteText(name)}
         AND d.refobjid = ANY (${oidOf(table)}::oid || ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = ${oidOf(table)}))
         AND coalesce((SELECT relname !~ '^_kakehi_key_' FROM pg_class WHERE d.classid = tableoid AND oid = d.objid), true)
         AND (r.oid IS NOT NULL OR EXISTS (
           SELECT FROM pg_depend o WHERE (o.classid, o.objid, o.refclassid, o.refobjid) = (d.classid, d.objid, d.refclassid, d.refobjid)
             AND o.refobjsubid NOT IN (0, d.refobjsubid)))
       ORDER BY 1`,
    );
    if (users.length > 0) throw columnInUse(table, name, users);
    await this.alter(`ALTER TABLE ${qualified(table)} DROP COLUMN ${quoteName(name)}`).catch((cause) => {
      const { code, detail = "" } = serverError(cause) ?? {};
      throw code === STILL_DEPENDED_ON ? columnInUse(table, name, dependentsIn(detail), cause) : cause;
    });
  }

  async defineView(relation: Relation, select: string): Promise<void> {
    if (await this.views.redefine(relation, select)) return;
    // OR REPLACE resets options such as security_barrier unless they are given again.
    const [[options] = []] = await this.query(
      `SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = ${oidOf(relation)}`,
    );
    try {
      await this.alter(`CREATE OR REPLACE VIEW ${qualified(relation)} ${options ?? ""} AS ${select}`);
    } catch (error) {
      if (serverError(error)?.code !== INVALID_DEFINITION) throw error;
      const [own, ...above] = await saveViews(this.session, qualified(relation));
      await this.aroundViews([{ ...(own as SavedView), select }, ...above], []);
    }
  }

  private aroundViews(views: SavedView[], statements: string[]): Promise<void> {
    return this.views.around(views, statements, (sql) =>
      this.alter(sql).catch((cause) => {
        const { code = "", detail } = serverError(cause) ?? {};
        if (!detail || ![STILL_DEPENDED_ON, NOT_SUPPORTED].includes(code)) throw cause;
        const problem = `a column must change, which ${dependentsIn(detail).join(", ")} does not allow.`;
        throw new KakehiError("refused", `${problem} Drop that, run again, then create it anew.`, { cause });
      }),
    );
  }

  async indexKey(relation: Relation, key: readonly string[]): Promise<void> {
    const [table, first] = [qualified(relation), quoteText(key[0] as string)];
    const [[indexed, analyzed] = []] = await this.query(
      `SELECT EXISTS (SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
           WHERE indrelid = ${oidOf(relation)} AND indisvalid AND indpred IS NULL AND attname = ${first}),
         EXISTS (SELECT FROM pg_stats WHERE schemaname = ${quoteText(relation.schema)} AND tablename = ${quoteText(relation.name)} AND attname = ${first})`,
    );
    // The default name, from the table's, could be one that a table is about to take.
    const [name, columns] = [`_kakehi_key_${randomBytes(6).toString("hex")}`, key.map(quoteName).join(", ")];
    if (indexed === "f") await this.execute(`CREATE INDEX ${name} ON ${table} (${columns})`);
    // Until the planner knows that the key is unique, it expects a huge join, and scans the whole table for it.
    if (analyzed === "f") await this.execute(`${SMALL_SAMPLE}; ANALYZE ${table} (${columns})`);
  }
}
