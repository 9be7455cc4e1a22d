import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { pathIn } from "../../config/urls.ts";
import { KakehiError, messageOf } from "../../errors.ts";
import type { Parts } from "../../formats/part.ts";
import { isInteger, isTemporal } from "../../model/types.ts";
import { quoteName, quoteText } from "../dialect.ts";
import type {
  Reader,
  Scan,
  Source,
  SourceDialect,
  SourceEntry,
  SourceOptions,
  SourceRequest,
  SourceTable,
} from "../source.ts";
import { describeTable, listEntries } from "./catalog.ts";
import { readRows } from "./rows.ts";

// It has no `hashing`: the file is at hand, and reading its rows costs less than hashing them here would.
const dialect: SourceDialect = {
  quote: quoteName,
  literal: (text, type) => (isInteger(type) ? String(BigInt(text)) : quoteText(text.replace(/(:[\d.]+)\+00$/, "$1"))),
  // Times are texts here, in several spellings that do not sort together. One that SQLite cannot read gives NULL.
  comparable: (value, type) => (isTemporal(type) ? `julianday(replace(${value}, '/', '-'))` : value),
};

function translate(cause: unknown): KakehiError {
  if (cause instanceof KakehiError) return cause;
  const message = messageOf(cause);
  const busy = message.includes("database is locked");
  const fix = busy ? "Run again when its writer has finished." : "Check the file, and the SQL and names in the config.";
  return new KakehiError("source", `the source says: ${message}. ${fix}`, { cause, transient: busy, failover: true });
}

export class SqliteSource implements Source {
  readonly dialect = dialect;
  readonly looselyTyped = true;
  private readonly path: string;
  private readonly signal: AbortSignal;
  private readonly idle: DatabaseSyncInstance[] = [];

  constructor(options: SourceOptions) {
    this.path = resolve(options.folder, pathIn(options.url));
    this.signal = options.signal;
  }

  /** A connection whose transaction has begun to read, which fixes its point in time. */
  private begin(): DatabaseSyncInstance {
    if (!existsSync(this.path)) {
      throw new KakehiError(
        "unreachable",
        `there is no SQLite file at ${this.path}. Check the path in the source's URL.`,
        { failover: true },
      );
    }
    let database = this.idle.pop();
    try {
      database ??= new DatabaseSync(this.path, { readOnly: true, timeout: 5000 });
      database.exec("BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1");
      const { encoding } = database.prepare("PRAGMA encoding").get() as { encoding: string };
      if (encoding === "UTF-8") return database;
      throw new KakehiError(
        "source",
        `${this.path} is stored as ${encoding}. Copy it to a UTF-8 database with sqlite3's .dump.`,
      );
    } catch (error) {
      database?.close();
      throw translate(error);
    }
  }

  private end(database: DatabaseSyncInstance): void {
    database.exec("ROLLBACK");
    this.idle.push(database);
  }

  private inspect<T>(work: (database: DatabaseSyncInstance) => T): T {
    const database = this.begin();
    try {
      return work(database);
    } finally {
      this.end(database);
    }
  }

  async list(): Promise<SourceEntry[]> {
    return this.inspect(listEntries);
  }

  async describe(requests: readonly SourceRequest[]): Promise<(SourceTable | KakehiError)[]> {
    return this.inspect((database) => {
      const entries = listEntries(database);
      return requests.map((request) => {
        try {
          return describeTable(database, entries, request);
        } catch (error) {
          return translate(error);
        }
      });
    });
  }

  async open(): Promise<Reader> {
    const database = this.begin();
    const { signal } = this;
    return {
      now: new Date(),
      openTransactions: false,
      async *read(scan: Scan): Parts {
        try {
          yield* readRows(database, scan, signal);
        } catch (error) {
          signal.throwIfAborted();
          throw translate(error);
        }
      },
      close: async () => this.end(database),
    };
  }

  async close(): Promise<void> {
    for (const database of this.idle.splice(0)) database.close();
  }
}
