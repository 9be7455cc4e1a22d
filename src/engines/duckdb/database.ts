import {
  chmodSync,
  closeSync,
  existsSync,
  fdatasync,
  mkdirSync,
  openSync,
  realpathSync,
  rmSync,
  statSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { KakehiError, messageOf } from "../../errors.ts";
import { copyDatabase, DETACH_COPY } from "./copy.ts";
import { SESSION_SQL } from "./dialect.ts";
import { isOutOfMemory, MemoryLimit, USUAL_MB } from "./memory.ts";
import { prepareLog, prepareSpills, removeEmptyLog, removeEmptySpills, removeSpills } from "./side-files.ts";
import { swapFile } from "./swap.ts";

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

const inodeOf = (path: string): number | undefined => (existsSync(path) ? statSync(path).ino : undefined);

/** Tries `attempt` until it gives no holder of the file, for up to `waitMs`. */
async function untilFree(
  path: string,
  options: OpenOptions,
  attempt: () => Promise<string | undefined>,
): Promise<void> {
  const deadline = Date.now() + options.waitMs;
  for (let tries = 0; ; tries++) {
    const holder = await attempt();
    if (!holder) return;
    const held = `${basename(path)} is locked by ${holder}`;
    if (Date.now() >= deadline)
      throw new KakehiError("locked", `${held}. A DuckDB file has one user at a time: close it there, then run again.`);
    if (tries === 4) options.notify(`${held}. Waiting for up to ${Math.round(options.waitMs / 1000)} s.`);
    await sleep(100);
    options.signal.throwIfAborted();
  }
}

/** An open DuckDB file, shared by everything in this process that uses it, and closed when the last one is done. */
export class Database {
  /**
   * For parts on their way in, and for what DuckDB spills. Only the holder of the file's lock uses it, so what a crash
   * left can be removed.
   */
  readonly scratch: string;
  /** The leases held in this process. The file's lock keeps every other process out. */
  readonly leases = new Set<string>();
  memory = new MemoryLimit((sql) => this.firstValue(sql));
  /** The names of the tables and views that have comments, indexes, defaults or constraints, once they have been listed. */
  adorned: Promise<Set<string>> | undefined;
  private readonly path: string;
  private readonly readOnly: boolean;
  /** Undefined until the file is opened, and again once it has been replaced. */
  private instance: DuckDBInstance | undefined;
  private opening: Promise<string | undefined> | undefined;
  private readonly idle: DuckDBConnection[] = [];
  private users = 0;
  /** The number of calls of `use` that are under way. */
  private busy = 0;
  private wiping: Promise<void> | undefined;
  /** Closing any descriptor of the file gives up its lock, so this one stays open for as long as DuckDB's own. */
  private descriptor: number | undefined;
  private syncing: Promise<void> | undefined;

  private constructor(path: string, readOnly: boolean) {
    this.path = path;
    this.readOnly = readOnly;
    this.scratch = `${path}.parts`;
  }

  private async create(): Promise<void> {
    if (!this.readOnly) mkdirSync(dirname(this.path), { recursive: true });
    const isNew = !existsSync(this.path);
    this.instance = await DuckDBInstance.create(this.path, {
      access_mode: this.readOnly && this.path !== IN_MEMORY ? "READ_ONLY" : "READ_WRITE",
      autoinstall_known_extensions: "false",
      enable_external_file_cache: "false",
      // The newest format is no smaller, and BI tools that carry a DuckDB 1.x could not open it.
      storage_compatibility_version: "v1.2.0",
      // Kept in order, the row groups of a Parquet file that are not of DuckDB's own size are all compressed twice.
      preserve_insertion_order: String(this.readOnly),
      // Asking after a table that is missing is how `columnsOf` finds out, so that must be cheap and harmless.
      default_transaction_invalidation_policy: "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE",
      ...(this.readOnly ? {} : { catalog_error_max_schemas: "0", temp_directory: this.scratch }),
      write_buffer_row_group_count: "1",
      // Every core gets a thread of DuckDB's own, as the caller's does not help with a load.
      external_threads: "0",
      memory_limit: `${USUAL_MB}MB`,
    });
    if (this.readOnly) return prepareSpills(this.path);
    if (isNew) chmodSync(this.path, 0o600);
    rmSync(this.scratch, { recursive: true, force: true });
    mkdirSync(this.scratch, { mode: 0o700 });
  }

  /** Opens the file unless it is open. Where another process holds it, returns that one's name. */
  private async tryOpening(): Promise<string | undefined> {
    if (this.instance) return undefined;
    const inode = inodeOf(this.path);
    this.opening ??= this.create()
      .then(
        () => undefined,
        (cause) => {
          this.close();
          const replaced = inode !== undefined && inode !== inodeOf(this.path);
          if (replaced || /Could not set lock|being used by another process/.test(messageOf(cause)))
            return /held in (.*?\(PID \d+\))/.exec(messageOf(cause))?.[1] ?? "another program";
          const message = `cannot open the warehouse ${this.path}: ${messageOf(cause).replace(/\.$/, "")}. Check the path in \`warehouse\`.`;
          throw new KakehiError("unreachable", message, { cause });
        },
      )
      .finally(() => {
        this.opening = undefined;
      });
    return this.opening;
  }

  /** Waits while another process holds the file. Each call needs its `release`. */
  static async open(path: string, options: OpenOptions): Promise<Database> {
    let opened: Database | undefined;
    await untilFree(path, options, async () => {
      const database = databases.get(path) ?? new Database(path, options.readOnly);
      databases.set(path, database);
      if (database.readOnly && !options.readOnly) return "a query in this process";
      database.users++;
      try {
        await database.wiping;
        const holder = await database.tryOpening();
        if (!holder) opened = database;
        return holder;
      } finally {
        if (!opened) await database.release();
      }
    });
    return opened as Database;
  }

  /** Runs `work`, during which the file stays open and is not replaced. */
  async use<T>(options: OpenOptions, work: () => Promise<T>): Promise<T> {
    while (this.wiping) await this.wiping;
    this.busy++;
    try {
      await untilFree(this.path, options, () => this.tryOpening());
      return await work();
    } finally {
      this.busy--;
    }
  }

  /** Only within `use`. */
  async connect(): Promise<DuckDBConnection> {
    const idle = this.idle.pop();
    if (idle) return idle;
    const connection = await (this.instance as DuckDBInstance).connect();
    await connection.run(SESSION_SQL);
    return connection;
  }

  prepareCommit(): void {
    if (!this.readOnly) prepareLog(this.path);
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

  /**
   * Replaces the file by a copy of what it holds now. Nothing less is sure to remove a value: free blocks keep their
   * bytes, and the last block of one table is shared with others.
   */
  wipe(options: OpenOptions): Promise<void> {
    return untilFree(this.path, options, async () => {
      while (this.wiping) await this.wiping;
      if (this.busy > 0 || this.syncing) return "other work in this process";
      const done = this.tryOpening().then((holder) => holder ?? this.replaceFile(options.signal));
      const finish = (): void => {
        this.wiping = undefined;
      };
      this.wiping = done.then(finish, finish);
      return done;
    });
  }

  /** Returns the path of the copy. */
  private async writeCopy(signal: AbortSignal): Promise<string> {
    const path = join(this.scratch, "copy.duckdb");
    const connection = await this.connect();
    const interrupt = (): void => connection.interrupt();
    signal.addEventListener("abort", interrupt);
    try {
      await copyDatabase(async (sql) => {
        signal.throwIfAborted();
        return (await connection.runAndReadAll(sql)).getRowsJS();
      }, path);
      return path;
    } catch (error) {
      if (!isOutOfMemory(messageOf(error)) || !(await this.memory.grow())) throw error;
    } finally {
      signal.removeEventListener("abort", interrupt);
      connection.closeSync();
    }
    await this.firstValue(DETACH_COPY);
    for (const file of [path, `${path}.wal`]) rmSync(file, { force: true });
    return this.writeCopy(signal);
  }

  private async replaceFile(signal: AbortSignal): Promise<undefined> {
    const problem = `the bytes of what was removed are still in ${this.path}`;
    if (statSync(this.path).nlink > 1)
      throw new KakehiError("refused", `${problem}, as it has another hard link. Remove that link, then run again.`);
    try {
      // With the WAL emptied, nothing can be replayed into the new file. Users' tables keep their order.
      await this.firstValue("CHECKPOINT; SET preserve_insertion_order = true");
      const copy = await this.writeCopy(signal);
      removeSpills(this.path);
      await swapFile(this.path, copy, () => this.close());
    } catch (cause) {
      signal.throwIfAborted();
      const fix = "Run again as the file's owner, with room on its disk for a second copy of it.";
      throw new KakehiError("warehouse", `${problem}, as it cannot be written afresh: ${messageOf(cause)}. ${fix}`, {
        cause,
      });
    } finally {
      this.close();
    }
  }

  private close(): void {
    if (!this.instance) return;
    if (this.readOnly) removeEmptySpills(this.path);
    else {
      rmSync(this.scratch, { recursive: true, force: true });
      removeEmptyLog(this.path);
    }
    for (const connection of this.idle.splice(0)) connection.closeSync();
    this.instance.closeSync();
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.instance = this.descriptor = this.adorned = undefined;
    this.memory = new MemoryLimit((sql) => this.firstValue(sql));
  }

  async release(): Promise<void> {
    while (this.users === 1 && (this.syncing ?? this.wiping)) await (this.syncing ?? this.wiping);
    if (--this.users > 0) return;
    databases.delete(this.path);
    this.close();
  }
}
