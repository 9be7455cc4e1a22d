import { closeSync, existsSync, fdatasync, mkdirSync, openSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { KakehiError, messageOf } from "../../errors.ts";
import { SESSION_SQL } from "./dialect.ts";
import { MemoryLimit, USUAL_MB } from "./memory.ts";

export const IN_MEMORY = ":memory:";

/** The files that this process has open, by real path. A second instance on one file would lose commits. */
const databases = new Map<string, Database>();

export interface OpenOptions {
  readOnly: boolean;
  waitMs: number;
  signal: AbortSignal;
  notify(message: string): void;
}

export function realPath(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}

/** An open DuckDB file, shared by everything in this process that uses it, and closed when the last one is done. */
export class Database {
  /** For parts on their way in. Only the holder of the file's lock uses it, so what a crash left can be removed. */
  readonly scratch: string;
  /** The leases held in this process. The file's lock keeps every other process out. */
  readonly leases = new Set<string>();
  readonly memory = new MemoryLimit((sql) => this.firstValue(sql));
  /** The names of the tables and views that have comments, indexes, defaults or constraints, once they have been listed. */
  adorned: Promise<Set<string>> | undefined;
  private readonly path: string;
  private readonly readOnly: boolean;
  private readonly instance: Promise<DuckDBInstance>;
  private readonly idle: DuckDBConnection[] = [];
  private users = 0;
  /** Closing any descriptor of the file gives up its lock, so this one stays open for as long as DuckDB's own. */
  private descriptor: number | undefined;
  private syncing: Promise<void> | undefined;

  private constructor(path: string, readOnly: boolean) {
    this.path = path;
    this.readOnly = readOnly;
    this.scratch = `${path}.parts`;
    this.instance = this.create();
  }

  private async create(): Promise<DuckDBInstance> {
    if (!this.readOnly) mkdirSync(dirname(this.path), { recursive: true });
    const instance = await DuckDBInstance.create(this.path, {
      access_mode: this.readOnly && this.path !== IN_MEMORY ? "READ_ONLY" : "READ_WRITE",
      autoinstall_known_extensions: "false",
      enable_external_file_cache: "false",
      // The newest format is no smaller, and BI tools that carry a DuckDB 1.x could not open it.
      storage_compatibility_version: "v1.2.0",
      // Kept in order, the row groups of a Parquet file that are not of DuckDB's own size are all compressed twice.
      preserve_insertion_order: String(this.readOnly),
      // Asking after a table that is missing is how `columnsOf` finds out, so that must be cheap and harmless.
      default_transaction_invalidation_policy: "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE",
      ...(this.readOnly ? {} : { catalog_error_max_schemas: "0" }),
      write_buffer_row_group_count: "1",
      // Every core gets a thread of DuckDB's own, as the caller's does not help with a load.
      external_threads: "0",
      memory_limit: `${USUAL_MB}MB`,
    });
    if (!this.readOnly) rmSync(this.scratch, { recursive: true, force: true });
    return instance;
  }

  /** Waits while another process holds the file. Each call needs its `release`. */
  static async open(path: string, options: OpenOptions): Promise<Database> {
    const seconds = Math.round(options.waitMs / 1000);
    const deadline = Date.now() + options.waitMs;
    for (let attempt = 0; ; attempt++) {
      const database = databases.get(path) ?? new Database(path, options.readOnly);
      databases.set(path, database);
      let holder = "a query in this process";
      if (options.readOnly || !database.readOnly) {
        database.users++;
        try {
          await database.instance;
          return database;
        } catch (cause) {
          if (databases.get(path) === database) databases.delete(path);
          if (!/Could not set lock|being used by another process/.test(messageOf(cause))) {
            const message = `cannot open the warehouse ${path}: ${messageOf(cause).replace(/\.$/, "")}. Check the path in \`warehouse\`.`;
            throw new KakehiError("unreachable", message, { cause });
          }
          holder = /held in (.*?\(PID \d+\))/.exec(messageOf(cause))?.[1] ?? "another program";
        }
      }
      const held = `${basename(path)} is locked by ${holder}`;
      if (Date.now() >= deadline) {
        throw new KakehiError(
          "locked",
          `${held}. A DuckDB file has one user at a time: close it there, then run again.`,
        );
      }
      if (attempt === 4) options.notify(`${held}. Waiting for up to ${seconds} s.`);
      await sleep(100);
      options.signal.throwIfAborted();
    }
  }

  async connect(): Promise<DuckDBConnection> {
    const idle = this.idle.pop();
    if (idle) return idle;
    const connection = await (await this.instance).connect();
    await connection.run(SESSION_SQL);
    return connection;
  }

  /** Takes back a connection that has no transaction open. */
  recycle(connection: DuckDBConnection): void {
    this.idle.push(connection);
  }

  /** Starts what a load has written on its way to the disk, so that the commit need not wait for all of it. */
  writeBehind(): void {
    if (process.platform === "win32") return;
    this.descriptor ??= openSync(this.path, "r");
    // The commit's own sync reports a failure.
    this.syncing ??= new Promise<void>((done) => fdatasync(this.descriptor as number, () => done())).then(() => {
      this.syncing = undefined;
    });
  }

  private async firstValue(sql: string): Promise<unknown> {
    const connection = await this.connect();
    try {
      return (await connection.runAndReadAll(sql)).getRows()[0]?.[0];
    } finally {
      this.recycle(connection);
    }
  }

  async release(): Promise<void> {
    const instance = await this.instance;
    while (this.syncing && this.users === 1) await this.syncing;
    if (--this.users > 0) return;
    databases.delete(this.path);
    if (!this.readOnly) rmSync(this.scratch, { recursive: true, force: true });
    for (const connection of this.idle) connection.closeSync();
    instance.closeSync();
    if (this.descriptor !== undefined) closeSync(this.descriptor);
  }
}
