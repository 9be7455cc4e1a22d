import { setTimeout as sleep } from "node:timers/promises";
import { type DuckDBConnection, type DuckDBMaterializedResult, DuckDBTimestampTZValue } from "@duckdb/node-api";
import bindings from "@duckdb/node-bindings";
import { hasCode, KakehiError, messageOf } from "../../errors.ts";
import type { ParquetRows, Parts } from "../../formats/part.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { type Column, isTextual } from "../../model/types.ts";
import { quoteName, quoteText, whereClause } from "../dialect.ts";
import { columnInUse, DroppedColumns, mentions, type ViewDefinition } from "../dropped-columns.ts";
import {
  type ColumnChange,
  createTableSql,
  type DeclaredColumn,
  declaredColumns,
  type Instead,
  isRead,
  type LoadOptions,
  type NewColumn,
  type Row,
  type RowDependents,
  type Transaction,
  type WarehouseDialect,
} from "../warehouse.ts";
import type { Database } from "./database.ts";
import { readParquetSql } from "./dialect.ts";
import { ADORNED_SQL, type Extras, extrasFrom, extrasSql, inSchema, type Subject } from "./extras.ts";
import { blockedByKeys, type ForeignKey, foreignKeysFrom, foreignKeysSql } from "./foreign-keys.ts";
import { loadThroughParquet } from "./load.ts";
import { isOutOfMemory } from "./memory.ts";

// The driver prints instants in the machine's zone unless it is told otherwise.
DuckDBTimestampTZValue.timezoneOffsetInMinutes = 0;

/** Runs a call into DuckDB, and words its failure. */
export async function attempt<T>(database: Database, signal: AbortSignal, call: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  try {
    return await call();
  } catch (cause) {
    signal.throwIfAborted();
    // The key of a referenced row may be the very value that is to be erased.
    const message = messageOf(cause)
      .replace(/\n+LINE \d+:.*/s, "")
      .replace(/key ".*" is still referenced/s, "a key is still referenced");
    const transient = isOutOfMemory(message) ? await database.memory.grow() : /conflict/i.test(message);
    throw new KakehiError("warehouse", `the warehouse says: ${message}`, { cause, transient });
  }
}

export class DuckDbTransaction implements Transaction {
  /** While this is set, it is given the statements that would write. */
  instead: Instead | undefined;
  /** It may have given something a comment, an index or a constraint, as a hook can. */
  adorns = false;
  hasDeleted = false;
  private lastCreated: { relation: Relation; columns: readonly NewColumn[] } | undefined;
  private readonly dropped = new DroppedColumns();
  private readonly foreignKeys = new Map<string, ForeignKey[]>();
  private readonly database: Database;
  private readonly connection: DuckDBConnection;
  private readonly dialect: WarehouseDialect;
  private readonly signal: AbortSignal;

  constructor(database: Database, connection: DuckDBConnection, dialect: WarehouseDialect, signal: AbortSignal) {
    this.database = database;
    this.connection = connection;
    this.dialect = dialect;
    this.signal = signal;
  }

  private async run(sql: string): Promise<DuckDBMaterializedResult | undefined> {
    if (this.instead && !isRead(sql)) return void this.instead(sql);
    return attempt(this.database, this.signal, () => this.connection.run(sql));
  }

  /** `connection.run` waits for DuckDB's threads by spinning, on a core that reading the source has a use for. */
  private inBackground(sql: string): Promise<unknown> {
    return attempt(this.database, this.signal, async () => {
      const pending = await this.connection.start(sql);
      // The driver's own way to ask would also do some of the work, on this thread.
      const { pending_result } = pending as unknown as { pending_result: bindings.PendingResult };
      try {
        do await sleep(2);
        while (!bindings.pending_execution_is_finished(bindings.pending_execute_check_state(pending_result)));
        return await pending.getResult();
      } finally {
        pending.closeSync();
      }
    });
  }

  async execute(sql: string): Promise<number> {
    this.adorns ||= /\b(COMMENT ON|INDEX|ALTER TABLE|PRIMARY KEY)\b/i.test(sql.replace(/\s+/g, " "));
    if (!(await this.deletes(sql))) return this.rowsWrittenBy(sql);
    this.hasDeleted = true;
    return this.database.memory.whileDeleting(() => this.rowsWrittenBy(sql));
  }

  private async deletes(sql: string): Promise<boolean> {
    if (this.instead) return false;
    if (/\b(DELETE\s+FROM|MERGE\s+INTO|TRUNCATE|OR\s+REPLACE\s+INTO|ON\s+CONFLICT)\b/i.test(sql)) return true;
    // An UPDATE of an indexed column deletes the rows and inserts them again. One that is a merge joins another table.
    if (!/^UPDATE .*\bFROM\b/s.test(sql)) return false;
    const [adorned, folded] = [await this.adornedNames(), this.dialect.fold(sql)];
    return !adorned || [...adorned].some((name) => folded.includes(quoteName(name)));
  }

  private async rowsWrittenBy(sql: string): Promise<number> {
    const result = await this.run(sql);
    if (!result) return 0;
    // CREATE TABLE AS gives its count as a row.
    return result.rowsChanged || (result.rowCount === 1 ? Number(result.getChunk(0).getColumnValues(0)[0]) : 0);
  }

  async query(sql: string): Promise<Row[]> {
    const result = await this.run(sql);
    if (!result) return [];
    const chunks = Array.from({ length: result.chunkCount }, (_, index) => result.getChunk(index).getRows());
    return chunks.flat().map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  async alter(sql: string): Promise<void> {
    await this.run(sql);
  }

  async create(relation: Relation, columns: readonly NewColumn[]): Promise<void> {
    await this.run(createTableSql(this.dialect, relation, columns));
    this.lastCreated = { relation, columns };
  }

  createAs(relation: Relation, select: string): Promise<number> {
    return this.execute(`CREATE TABLE ${this.dialect.relation(relation)} AS ${select}`);
  }

  async schemas(): Promise<string[]> {
    return (
      await this.query("SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()")
    ).flat() as string[];
  }

  async tablesIn(schema: string): Promise<string[]> {
    return (await this.query(`SELECT table_name FROM duckdb_tables() WHERE ${inSchema(schema)}`)).flat() as string[];
  }

  async columnsOf(relation: Relation): Promise<string[] | undefined> {
    // duckdb_tables() and its like list every table before they filter, which takes long once there are thousands.
    const table = quoteText(this.dialect.relation(relation));
    return this.query(`SELECT name FROM pragma_table_info(${table})`).then(
      (rows) => rows.flat() as string[],
      (error) =>
        /Catalog Error: Table with name .* does not exist/s.test(messageOf(error)) ? undefined : Promise.reject(error),
    );
  }

  async declarationsOf(table: Relation): Promise<DeclaredColumn[]> {
    const info = `pragma_table_info(${quoteText(this.dialect.relation(table))})`;
    return declaredColumns(
      await this.query(`SELECT name, type, CAST("notnull" AND dflt_value IS NULL AS INTEGER) FROM ${info}`),
    );
  }

  /** DuckDB keeps no record of what a view reads, so this looks for the table's name in each view's SQL. */
  async viewsOn(relation: Relation): Promise<Relation[]> {
    const name = relation.name.replaceAll('"', '""').replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const rows = await this.query(
      `SELECT schema_name, view_name FROM duckdb_views() WHERE NOT internal
       AND regexp_matches(sql, ${quoteText(`(?is) AS .*[ .,("]${name}([ ,);"]|$)`)}) ORDER BY ALL`,
    );
    return rows.map(([schema, view]) => ({ schema, name: view }) as Relation);
  }

  private async foreignKeysTo(table: Relation): Promise<ForeignKey[]> {
    // Only a table with a key can be referenced.
    if ((await this.adornedNames())?.has(this.dialect.fold(table.name)) === false) return [];
    const sql = foreignKeysSql(table);
    const keys = this.foreignKeys.get(sql) ?? foreignKeysFrom(await this.query(sql));
    this.foreignKeys.set(sql, keys);
    return keys;
  }

  async rowDependents(table: Relation): Promise<RowDependents | undefined> {
    const keys = await this.foreignKeysTo(table);
    return keys.length > 0 ? { keys: keys.map(({ referenced }) => referenced) } : undefined;
  }

  async modify(table: Relation, sql: string): Promise<number> {
    const keys = await this.foreignKeysTo(table);
    return this.execute(sql).catch((error) => {
      if (keys.length === 0 || !/still referenced by a foreign key/.test(messageOf(error))) throw error;
      const needed = sql.startsWith("DELETE")
        ? "referenced rows must go"
        : "an indexed column of a referenced row must change";
      throw blockedByKeys(table, keys, needed);
    });
  }

  private insertSql(relation: Relation, columns: readonly Column[], values: string, path: string): string {
    const names = columns.map(({ name }) => quoteName(name)).join(", ");
    return `INSERT INTO ${this.dialect.relation(relation)} (${names}) SELECT ${values} FROM ${readParquetSql(path)}`;
  }

  async loadParquet(
    relation: Relation,
    columns: readonly Column[],
    { path, rows, values }: ParquetRows,
  ): Promise<void> {
    const sql = values.map((value) =>
      "column" in value ? quoteName(value.column) : value.constant === null ? "NULL" : quoteText(value.constant),
    );
    if ((await this.execute(this.insertSql(relation, columns, sql.join(", "), path))) === rows) return;
    throw new KakehiError(
      "source",
      `${path} changed while it was being read. Run again once it has been written in full.`,
      { transient: true },
    );
  }

  /**
   * DuckDB tries a dictionary on every text column of every row group, which takes a fifth of a load where the texts
   * all differ. So where those in a new table's first file do, the table is declared with the method that would win.
   */
  private async declareCompression(relation: Relation, columns: readonly Column[], path: string): Promise<void> {
    const texts = [...columns.entries()].filter(([, { type }]) => isTextual(type));
    if (this.lastCreated?.relation !== relation || texts.length === 0) return;
    const tests = texts.map(
      ([index]) =>
        `approx_count_distinct(c${index}) > 0.7 * count(c${index}) AND count(c${index}) > 5000 AND max(strlen(c${index})) < 4096`,
    );
    const [differ = []] = await this.query(`SELECT ${tests.join(", ")} FROM ${readParquetSql(path)}`);
    const names = texts.filter((_, index) => differ[index] === "true").map(([, { name }]) => name);
    const declared = this.lastCreated.columns.map((column) =>
      names.includes(column.name) ? { ...column, clause: "USING COMPRESSION fsst" } : column,
    );
    if (names.length > 0) await this.run(createTableSql(this.dialect, relation, declared, "OR REPLACE TABLE"));
  }

  async load(relation: Relation, columns: readonly Column[], parts: Parts, options: LoadOptions = {}): Promise<void> {
    let empty = options.fresh;
    const sqlFor = (path: string): string => this.insertSql(relation, columns, "*", path);
    if (this.instead) return this.instead(sqlFor("….parquet"));
    await loadThroughParquet(this.database.scratch, columns, parts, async ({ path, more, groupBytes }) => {
      await this.database.memory.reserve(groupBytes);
      if (!more) return this.execute(sqlFor(path));
      if (empty) await this.declareCompression(relation, columns, path);
      empty = false;
      await this.inBackground(sqlFor(path));
      return this.database.writeBehind();
    });
  }

  async purge(relation: Relation, filter?: string): Promise<number> {
    const table = this.dialect.relation(relation);
    const extras = await this.extrasOf(relation, "TABLE");
    if (extras.constrained) return this.modify(relation, `DELETE FROM ${table}${whereClause([filter])}`);
    const [[before] = []] = await this.query(`SELECT count(*) FROM ${table}`);
    // DELETE would leave the rows' blocks in the file for as long as the table has an index.
    const select = `SELECT * FROM ${table} WHERE ${filter ? `(${filter}) IS NOT TRUE` : "false"}`;
    return Number(before) - (await this.rewrite(table, select, extras.restore));
  }

  async retype(relation: Relation, changes: readonly ColumnChange[]): Promise<void> {
    const table = this.dialect.relation(relation);
    const optional = changes.filter((change) => change.optional || change.using === "NULL").map(({ name }) => name);
    const extras = await this.extrasOf(relation, "TABLE", { optional });
    const keys = await this.foreignKeysTo(relation);
    if (keys.length > 0) throw blockedByKeys(relation, keys, "a column's type must change");
    if (extras.constrained) {
      for (const name of optional) await this.run(`ALTER TABLE ${table} ALTER ${quoteName(name)} DROP NOT NULL`);
      for (const { name, type, using } of changes)
        await this.run(
          `ALTER TABLE ${table} ALTER ${quoteName(name)} TYPE ${this.dialect.typeName(type)} USING ${using}`,
        );
      return;
    }
    // An index blocks ALTER TYPE, even one that the same transaction has dropped.
    const replaced = changes.map(
      ({ name, type, using }) => `CAST(${using} AS ${this.dialect.typeName(type)}) AS ${quoteName(name)}`,
    );
    await this.rewrite(table, `SELECT * REPLACE (${replaced.join(", ")}) FROM ${table}`, extras.restore);
  }

  async dropColumn(relation: Relation, name: string): Promise<void> {
    const table = this.dialect.relation(relation);
    const { restore, constrained, blocking, indexed } = await this.extrasOf(relation, "TABLE", { dropped: [name] });
    const users = [...blocking, ...(await this.foreignKeysTo(relation)).map(({ label }) => label)];
    if (users.length > 0) throw columnInUse(relation, name, users);
    this.dropped.add(relation, name);
    // An index blocks dropping its own column, and any column before that one.
    if (indexed && !constrained)
      return void (await this.rewrite(table, `SELECT * EXCLUDE (${quoteName(name)}) FROM ${table}`, restore));
    await this.run(`ALTER TABLE ${table} DROP COLUMN ${quoteName(name)}`).catch((cause) => {
      if (!constrained || !hasCode(cause, "warehouse") || cause.transient) throw cause;
      throw columnInUse(
        relation,
        name,
        [`a constraint or index on ${relationLabel(relation)} (${messageOf(cause.cause)})`],
        cause,
      );
    });
  }

  /** Before the commit. */
  refuseBrokenViews(): Promise<void> {
    const list = async (): Promise<ViewDefinition[]> =>
      (await this.query("SELECT schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal ORDER BY 1, 2")).map(
        ([schema, name, sql]) => ({ schema, name, sql }) as ViewDefinition,
      );
    return this.dropped.refuseBrokenViews(list, async (view, column) => {
      // Binding a view of thousands of slots takes seconds.
      if (!mentions(view.sql, column) && !view.sql.includes("*")) return false;
      return this.query(`SELECT * FROM ${this.dialect.relation(view)} LIMIT 0`).then(
        () => false,
        (error) => /Binder Error/.test(messageOf(error)),
      );
    });
  }

  /** Writes a table afresh, and returns its count of rows. Views find it by name. */
  private async rewrite(table: string, select: string, restore: readonly string[]): Promise<number> {
    const rows = await this.execute(`CREATE OR REPLACE TABLE ${table} AS ${select}`);
    for (const statement of restore) await this.run(statement);
    return rows;
  }

  async defineView(relation: Relation, select: string, reshaped: boolean): Promise<void> {
    // A view whose table has lost a column cannot be described, and that column has been noted already.
    const before = reshaped && !this.instead ? await this.columnsOf(relation).catch(() => undefined) : undefined;
    const after = before && (await this.query(`SELECT column_name FROM (DESCRIBE ${select})`)).flat();
    const dropped = before?.filter((name) => !after?.includes(name)) ?? [];
    for (const name of dropped) this.dropped.add(relation, name);
    const { restore } = await this.extrasOf(relation, "VIEW", { dropped });
    await this.run(`CREATE OR REPLACE VIEW ${this.dialect.relation(relation)} AS ${select}`);
    for (const statement of restore) await this.run(statement);
  }

  /** Nobody else can write to the file meanwhile, so one slow look at the whole catalog serves every table. */
  private async adornedNames(): Promise<Set<string> | undefined> {
    if (this.adorns) return undefined;
    this.database.adorned ??= this.query(ADORNED_SQL).then(
      (rows) => new Set(rows.map(([name]) => this.dialect.fold(name as string))),
    );
    return this.database.adorned.catch(() => {
      this.database.adorned = undefined;
      return undefined;
    });
  }

  private async extrasOf(
    relation: Relation,
    kind: "TABLE" | "VIEW",
    change: Pick<Subject, "optional" | "dropped"> = {},
  ): Promise<Extras> {
    const adorned = await this.adornedNames();
    const rows =
      adorned?.has(this.dialect.fold(relation.name)) === false ? [] : await this.query(extrasSql(relation, kind));
    return extrasFrom(rows, { dialect: this.dialect, relation, kind, ...change });
  }
}
