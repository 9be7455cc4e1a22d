import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DuckDBDecimalValue, DuckDBTypeId, type DuckDBValue, StatementType } from "@duckdb/node-api";
import { pathIn } from "../../config/urls.ts";
import { KakehiError } from "../../errors.ts";
import { DECODERS } from "../../formats/decode.ts";
import { durationMs } from "../../model/durations.ts";
import { whyUnwritable } from "../../system/disk.ts";
import { eitherSignal } from "../../system/signals.ts";
import {
  exactInteger,
  type QueryResult,
  type QueryValue,
  type Transaction,
  type TransactionOptions,
  type Warehouse,
  type WarehouseDialect,
  type WarehouseOptions,
} from "../warehouse.ts";
import { Database, IN_MEMORY, type OpenOptions, realPath } from "./database.ts";
import { duckDbDialect } from "./dialect.ts";
import { attempt, DuckDbTransaction } from "./transaction.ts";

/** The system frees a dead process's lock on the file at once, so only a live holder is waited for. */
const LOCK_WAIT_MS = 30_000;

/** The name that DuckDB gives the database in a file. */
function catalogName(path: string): string {
  const name = basename(path).split(".").find(Boolean) as string;
  return ["main", "temp", "system"].includes(name.toLowerCase()) ? `${name}_db` : name;
}

function queryValue(value: DuckDBValue, type: DuckDBTypeId): QueryValue {
  if (typeof value === "bigint") return exactInteger(String(value));
  if (value instanceof DuckDBDecimalValue && value.scale === 0) return exactInteger(String(value));
  if (typeof value !== "number") return typeof value === "object" && value !== null ? String(value) : value;
  if (!Number.isFinite(value)) return String(value);
  if (type !== DuckDBTypeId.FLOAT) return value;
  const bytes = Buffer.alloc(4);
  bytes.writeFloatBE(value);
  return Number(DECODERS.float32(bytes, 0, 4));
}

export class DuckDbWarehouse implements Warehouse {
  readonly dialect: WarehouseDialect;
  private readonly options: WarehouseOptions & OpenOptions;
  private readonly path: string;
  private database: Promise<Database> | undefined;

  constructor(options: WarehouseOptions) {
    this.options = { ...options, waitMs: options.lock_wait ? durationMs(options.lock_wait) : LOCK_WAIT_MS };
    this.path = realPath(resolve(options.folder, pathIn(options.url)));
    this.dialect = duckDbDialect(catalogName(this.path));
  }

  async exists(): Promise<boolean> {
    return existsSync(this.path);
  }

  async obstacles(): Promise<string[]> {
    const problem = whyUnwritable(this.path);
    return problem ? [`cannot write ${this.path}: ${problem}. Check the path in \`warehouse\`, and its owner.`] : [];
  }

  private open(): Promise<Database> {
    // A file that is not there yet reads as an empty database.
    const path = this.options.readOnly && !existsSync(this.path) ? IN_MEMORY : this.path;
    this.database ??= Database.open(path, this.options);
    return this.database;
  }

  private async use<T>(work: (database: Database) => Promise<T>): Promise<T> {
    const database = await this.open();
    return database.use(this.options, () => work(database));
  }

  private async takeLease(database: Database, lease: string, signal: AbortSignal): Promise<void> {
    for (const deadline = Date.now() + this.options.waitMs; database.leases.has(lease); await sleep(20)) {
      signal.throwIfAborted();
      if (Date.now() > deadline)
        throw new KakehiError("locked", `another run holds ${lease}. Run again when it has finished.`);
    }
    database.leases.add(lease);
  }

  transaction<T>(work: (transaction: Transaction) => Promise<T>, options: TransactionOptions = {}): Promise<T> {
    return this.use((database) => this.perform(database, work, options));
  }

  private async perform<T>(
    database: Database,
    work: (transaction: Transaction) => Promise<T>,
    options: TransactionOptions,
  ): Promise<T> {
    const signal = eitherSignal(this.options.signal, options.signal);
    const connection = await database.connect();
    const interrupt = (): void => connection.interrupt();
    const transaction = new DuckDbTransaction(database, connection, this.dialect, signal);
    let lease: string | undefined;
    try {
      if (options.lease) await this.takeLease(database, this.dialect.fold(options.lease), signal);
      lease = options.lease && this.dialect.fold(options.lease);
      signal.addEventListener("abort", interrupt);
      await transaction.alter(options.instead ? "BEGIN TRANSACTION READ ONLY" : "BEGIN");
      transaction.instead = options.instead;
      const result = await work(transaction);
      if (!options.instead) await transaction.refuseBrokenViews();
      transaction.instead = undefined;
      database.prepareCommit();
      await transaction.alter(options.discard ? "ROLLBACK" : "COMMIT");
      if (transaction.adorns) database.adorned = undefined;
      database.recycle(connection);
      if (transaction.hasDeleted) await database.memory.freeMarks();
      return result;
    } catch (error) {
      // Closing rolls back whatever is open.
      connection.closeSync();
      throw error;
    } finally {
      signal.removeEventListener("abort", interrupt);
      if (lease) database.leases.delete(lease);
    }
  }

  read(sql: string): Promise<QueryResult> {
    return this.use((database) => this.select(database, sql));
  }

  private async select(database: Database, sql: string): Promise<QueryResult> {
    const connection = await database.connect();
    const interrupt = (): void => connection.interrupt();
    this.options.signal.addEventListener("abort", interrupt);
    try {
      const result = await attempt(database, this.options.signal, async () => {
        await connection.run("BEGIN TRANSACTION READ ONLY");
        // Preparing refuses a second statement, which could end the read-only transaction.
        const statement = await connection.prepare(sql);
        try {
          const reads = [StatementType.SELECT, StatementType.EXPLAIN, StatementType.CALL, StatementType.PRAGMA];
          // EXPLAIN ANALYZE runs its statement, and a read-only transaction still lets COPY write a file.
          const copies =
            statement.statementType === StatementType.EXPLAIN && /\banaly[sz]e\b.*\b(copy|export)\b/is.test(sql);
          return reads.includes(statement.statementType) && !copies ? await statement.runAndReadAll() : undefined;
        } finally {
          statement.destroySync();
        }
      });
      if (!result) throw new KakehiError("refused", "`query` is read-only. Give it a SELECT.");
      const types = result.columnTypes().map((type) => type.typeId);
      const numeric = (type: DuckDBTypeId): boolean => /INT$|INTEGER|FLOAT|DOUBLE|DECIMAL/.test(DuckDBTypeId[type]);
      return {
        columns: result.columnNames().map((name, index) => ({ name, numeric: numeric(types[index] as DuckDBTypeId) })),
        rows: result.getRows().map((row) => row.map((value, index) => queryValue(value, types[index] as DuckDBTypeId))),
      };
    } finally {
      this.options.signal.removeEventListener("abort", interrupt);
      connection.closeSync();
    }
  }

  /** `purge` has written the table afresh. A checkpoint frees its old blocks. */
  reclaim(): Promise<void> {
    return this.use((database) => database.memory.checkpoint());
  }

  async wipe(): Promise<void> {
    await (await this.open()).wipe(this.options);
  }

  async close(): Promise<void> {
    await (await this.database?.catch(() => undefined))?.release();
  }
}
