import type { KakehiError } from "../../errors.ts";
import { quoteName } from "../dialect.ts";
import type {
  Reader,
  ReaderOptions,
  Source,
  SourceDialect,
  SourceEntry,
  SourceOptions,
  SourceRequest,
  SourceTable,
} from "../source.ts";
import { describeTables, listEntries, type PostgresTable } from "./catalog.ts";
import { cast, hashing, literal } from "./dialect.ts";
import { serverError } from "./errors.ts";
import { LOGS } from "./log.ts";
import { Pool } from "./pool.ts";
import { PostgresReader } from "./reader.ts";
import { searchPathSql } from "./search-path.ts";

const dialect: SourceDialect = {
  quote: quoteName,
  literal,
  comparable: (value) => value,
  hashing: { ...hashing, cast },
  writtenSince(table, mark) {
    if (!(table as PostgresTable).showsWriter) return undefined;
    // A row holds 32 bits of its transaction's number. `age` compares those across a wraparound.
    return `age(xmin) <= age('${BigInt(mark) % 2n ** 32n}'::xid)`;
  },
};

export class PostgresSource implements Source {
  readonly dialect = dialect;
  private readonly pool: Pool;
  private readonly searchPath: string;
  /** The first of `LOGS` that the server has answered. */
  private log = 0;

  constructor(options: SourceOptions) {
    this.pool = new Pool("source", options);
    this.searchPath = searchPathSql(options.url);
  }

  async list(): Promise<SourceEntry[]> {
    // A partition's rows come with its parent.
    return (await this.pool.use((session) => listEntries(session, this.searchPath))).filter(
      (entry) => !entry.partition,
    );
  }

  describe(requests: readonly SourceRequest[]): Promise<(SourceTable | KakehiError)[]> {
    return this.pool.use((session) => describeTables(session, requests, this.searchPath));
  }

  async open(tables: readonly SourceTable[], options: ReaderOptions = {}): Promise<Reader> {
    for (let index = this.log; ; index++) {
      const [log, refusals] = LOGS[index] as (typeof LOGS)[number];
      const reader = new PostgresReader(this.pool, await this.pool.acquire(), this.searchPath, options);
      try {
        await reader.begin(tables as PostgresTable[], log);
        this.log = index;
        return reader;
      } catch (error) {
        await reader.close();
        if (!refusals.includes(serverError(error)?.code)) throw error;
      }
    }
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
