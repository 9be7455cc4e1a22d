import { availableParallelism } from "node:os";
import { KakehiError } from "../../errors.ts";
import { convertParts } from "../../formats/convert.ts";
import type { Part, Parts } from "../../formats/part.ts";
import { castsExactly, sameType } from "../../model/types.ts";
import { quoteName, quoteText, whereClause } from "../dialect.ts";
import { interleave } from "../interleave.ts";
import type { Position } from "../position.ts";
import { columnsChanged, type Reader, type ReaderOptions, type Scan, type SourceColumn } from "../source.ts";
import type { Row } from "../warehouse.ts";
import { type PostgresTable, resultType } from "./catalog.ts";
import { CopyOut } from "./copy-out.ts";
import { cast, GROUPING_SETTINGS, NO_TRANSACTION_TIMEOUT, PINNED_SETTINGS } from "./dialect.ts";
import { serverError } from "./errors.ts";
import type { LogSql } from "./log.ts";
import type { Pool } from "./pool.ts";
import type { Result, Session } from "./session.ts";

// A scan of part of the pages is only worth a connection of its own from about 64 MB.
const PAGES_PER_CONNECTION = 8192;

const UNDEFINED_COLUMN = "42703";

// work_mem holds the diff's buckets. A synchronized scan starts mid-table, which spoils the warehouse's row order.
// A fuzzy search limit drops matching rows at random, and a warning may tell of a lost value.
const BEGIN = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${PINNED_SETTINGS};
  SET LOCAL lock_timeout = '60s'; SET LOCAL work_mem = '64MB'; SET LOCAL synchronize_seqscans = off; SET LOCAL jit = off;
  SET LOCAL gin_fuzzy_search_limit = 0; SET LOCAL client_min_messages = warning`;

// Every user sees who has a transaction open; only its start is hidden. A replica sees none of the primary's.
const beforeSql = ({ offset }: LogSql): string => `BEGIN; SELECT ${offset}, pg_is_in_recovery() OR EXISTS (
    SELECT FROM pg_locks l JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'virtualxid' AND l.pid <> pg_backend_pid() AND a.datname = current_database()
      AND a.usesysid IS NOT NULL AND a.application_name <> 'kakehi' AND a.backend_type IS DISTINCT FROM 'parallel worker'
      AND (a.backend_xid IS NOT NULL OR a.xact_start IS NULL OR a.xact_start < now() - interval '1 second')
  ) OR EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database()); COMMIT`;

const pointSql = ({ offset, timeline, lag }: LogSql): string =>
  `SELECT extract(epoch FROM clock_timestamp()) * 1000, txid_snapshot_xmin(txid_current_snapshot()), ${offset},
  (SELECT system_identifier FROM pg_control_system()), pg_is_in_recovery(), ${lag}, current_setting('server_version_num'),
  current_database(), ${timeline}, (${NO_TRANSACTION_TIMEOUT})`;

// The catalog is read as of the point in time, and the function tells the present.
const REWRITTEN = `SELECT FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relfilenode <> pg_relation_filenode(oid)
  AND oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid())`;

const lockSql = (locks: readonly string[], wait = ""): string =>
  locks.length > 0 ? `LOCK ${locks.join(", ")} IN ACCESS SHARE MODE${wait};` : "";

const isAsDescribed = (table: PostgresTable, field: Result["fields"][number]): boolean =>
  table.resultTypes.get(field.name) === resultType(field.dataTypeID, field.dataTypeModifier);

/** A REPEATABLE READ transaction, which further connections join to read a large table. */
export class PostgresReader implements Reader {
  now = new Date(0);
  server: Reader["server"];
  position: Position | undefined;
  replica: Reader["replica"];
  mark: string | undefined;
  openTransactions = false;
  private readonly pool: Pool;
  private readonly session: Session;
  private readonly beginSql: string;
  private readonly options: ReaderOptions;
  private readsPageRanges = false;
  /** The last scan failed, or changed settings. */
  private unsettled = false;
  private readonly checked = new Set<SourceColumn>();
  /** The tables that could not be locked, and why. */
  private readonly refused = new Map<PostgresTable, unknown>();

  constructor(pool: Pool, session: Session, searchPath: string, options: ReaderOptions) {
    this.beginSql = `${BEGIN}; ${searchPath}`;
    this.pool = pool;
    this.session = session;
    this.options = options;
  }

  /**
   * Fixes the point in time. The locks come first: without them, a table that its owner truncates and refills
   * in the meantime would read as empty.
   */
  async begin(tables: readonly PostgresTable[], log: LogSql): Promise<void> {
    const { session } = this;
    const only = tables.length === 1 ? tables[0] : undefined;
    // Where every column may be read, their types are asked for now, which spares `check` its round trip.
    const look = only?.locks.includes(only.sql) ? `SELECT * FROM ${only.sql} LIMIT 0;` : "";
    const finish = `${pointSql(log)}; SAVEPOINT scan`;
    const results = await session.batch(
      `${beforeSql(log)}; ${this.beginSql} ${only ? lockSql(only.locks) + look + finish : ""}`,
    );
    for (const field of look ? (results.at(-3) as Result).fields : []) {
      const column = only?.columns.find(({ name }) => name === field.name);
      if (column && only && isAsDescribed(only, field)) this.checked.add(column);
    }
    if (!only) {
      for (const table of tables) {
        await session.batch(`SAVEPOINT locking; ${lockSql(table.locks)} RELEASE locking`).catch(async (error) => {
          this.refused.set(table, error);
          await session.batch("ROLLBACK TO locking; RELEASE locking");
        });
      }
      results.push(...(await session.batch(finish)));
    }
    const [applied, open] = (results[1] as Result).rows[0] as [string | null, string];
    const [ms, mark, offset, system, replica, lag, version, database, timeline] = (results.at(-2) as Result)
      .rows[0] as Row & string[];
    this.now = new Date(Number(ms));
    this.server = { ids: [system as string], database: database as string };
    this.mark = mark;
    this.openTransactions = open === "t";
    const lagSeconds = replica === "t" && lag !== null ? Number(lag) : undefined;
    this.position = {
      system: system as string,
      offset: offset ?? undefined,
      timeline: Number(timeline) || undefined,
      at: this.now.getTime() - Math.round((lagSeconds ?? 0) * 1000),
    };
    if (replica === "t") this.replica = { applied: { ...this.position, offset: applied ?? undefined }, lagSeconds };
    this.readsPageRanges = Number(version) >= 140_000;
  }

  async *read(scan: Scan): Parts {
    const table = scan.table as PostgresTable;
    if (this.refused.has(table)) throw this.refused.get(table);
    if (this.unsettled) await this.session.batch("ROLLBACK TO scan");
    this.unsettled = true;
    await this.check(table, scan);
    if (table.lockedLate && (await this.session.rows(`SELECT FROM ${table.sql} LIMIT 0; ${REWRITTEN}`)).length > 0) {
      throw new KakehiError("source", `${table.label} was truncated or rewritten during the run. Run again.`, {
        transient: true,
      });
    }
    // The server makes the casts that are exact. The others go through `convertParts`, which checks each value.
    const sent = scan.columns.map(({ name, type, from }) => ({
      name,
      type: castsExactly(from.type, type) ? type : from.type,
    }));
    const values = scan.columns.map(({ from }, index) => {
      const { type } = sent[index] as (typeof sent)[number];
      return sameType(from.type, type) ? from.sql : cast(from.sql, type);
    });
    const select = (range?: string): string =>
      `SELECT ${values.join(", ")} FROM ${table.sql}${whereClause([...scan.filters, range])} ${scan.tail ?? ""}`;
    const grouping = scan.tail?.startsWith("GROUP BY") ?? false;
    if (grouping) await this.session.batch(GROUPING_SETTINGS);
    const workers = scan.bulk ? await this.joinWorkers(table) : [];
    try {
      const sessions = [this.session, ...workers];
      const page = (index: number): string => `'(${Math.floor((table.pages * index) / sessions.length)},0)'`;
      const streams = sessions.map((session, index) => {
        const bounds = [index > 0 && `ctid >= ${page(index)}`, index < workers.length && `ctid < ${page(index + 1)}`];
        return this.copy(session, select(bounds.filter(Boolean).join(" AND ") || undefined));
      });
      yield* convertParts(interleave(streams), sent, scan.columns);
      this.unsettled = grouping;
    } finally {
      await Promise.all(workers.map((worker) => worker.release(true)));
    }
  }

  /** Binary values carry no type, so a column whose type changed since it was described would be misread. */
  private async check(table: PostgresTable, scan: Scan): Promise<void> {
    const names = scan.columns
      .filter(({ from }) => table.columns.includes(from) && !this.checked.has(from))
      .map(({ from }) => from.name);
    if (names.length === 0) return;
    const select = `SELECT ${names.map(quoteName).join(", ")} FROM ${table.sql} LIMIT 0`;
    const [{ fields }] = (await this.session.batch(select).catch((error) => {
      throw serverError(error)?.code === UNDEFINED_COLUMN ? columnsChanged(table) : error;
    })) as [Result];
    if (!fields.every((field) => isAsDescribed(table, field))) throw columnsChanged(table);
    for (const { from } of scan.columns) this.checked.add(from);
  }

  /** Further connections at this point in time: as many as the table's size and this machine repay. */
  private async joinWorkers(table: PostgresTable): Promise<Session[]> {
    const wanted = Math.min(
      Math.floor(table.pages / PAGES_PER_CONNECTION),
      Math.max(availableParallelism() >> 1, 2),
      4,
    );
    if (wanted < 2 || !this.readsPageRanges || !this.pool.hasSpare) return [];
    // A snapshot cannot be exported from within a savepoint.
    const exported = await this.session.batch("RELEASE scan; SELECT pg_export_snapshot(); SAVEPOINT scan");
    const snapshot = quoteText((exported[1] as Result).rows[0]?.[0] as string);
    const workers: Session[] = [];
    while (workers.length < wanted - 1 && this.pool.hasSpare) {
      // The read goes on with fewer where the server has no room, or where DDL is queued behind the first lock.
      const worker = await this.pool.acquire().catch(() => undefined);
      const join = `${this.beginSql} SET TRANSACTION SNAPSHOT ${snapshot}; ${lockSql(table.locks, " NOWAIT")}`;
      if (!worker || !(await worker.batch(join).catch(() => worker.release(true)))) break;
      workers.push(worker);
    }
    return workers;
  }

  private async *copy(session: Session, select: string): Parts {
    const stream = session.client.query(new CopyOut(select));
    try {
      yield* stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Part>;
      if (stream.loss) {
        throw new KakehiError(
          "data",
          `the source warns: ${stream.loss}. A value was changed or lost: correct it in the source, or in the \`query\` or view.`,
        );
      }
    } catch (error) {
      throw session.failure(error);
    } finally {
      if (!stream.readableEnded && !stream.errored) {
        // A COPY cannot be stopped from its own connection: it is read to its end, or the connection is cut.
        if (session !== this.session || !this.options.irreplaceable) session.destroy();
        await stream.forEach(() => {}).catch(() => {});
      }
    }
  }

  close(): Promise<void> {
    return this.session.release(true);
  }
}
