import { hasCode, type KakehiError } from "../../errors.ts";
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
import { describeTables, listEntries } from "./catalog.ts";
import { Connections } from "./connections.ts";
import { dialect, hashing } from "./dialect.ts";
import { readRows } from "./rows.ts";
import { readStatus } from "./status.ts";

export class MysqlSource implements Source {
  /** It gains `hashing` once the server is seen to have MD5, which MySQL 9.6 made optional. */
  readonly dialect: SourceDialect = { ...dialect };
  private readonly connections: Connections;

  constructor(options: SourceOptions) {
    this.connections = new Connections(options);
  }

  list(pattern = ""): Promise<SourceEntry[]> {
    return this.connections.use((link) => listEntries(link, pattern.split(".").slice(0, -1)));
  }

  describe(requests: readonly SourceRequest[]): Promise<(SourceTable | KakehiError)[]> {
    return this.connections.use(async (link) => {
      this.dialect.hashing ??= await link.rows("SELECT MD5('')").then(
        () => hashing,
        () => undefined,
      );
      return describeTables(link, requests);
    });
  }

  /**
   * InnoDB fixes the point in time at the first row that is read. Each table is touched before that, without
   * reading one: the lock that this takes keeps a table from being swapped for another, which would read as empty.
   */
  async open(tables: readonly SourceTable[], { irreplaceable = false }: ReaderOptions = {}): Promise<Reader> {
    const [link, close] = await this.connections.acquire();
    try {
      const status = await readStatus(link);
      await link.rows("START TRANSACTION READ ONLY");
      for (const table of tables) {
        // Its own read reports a table's trouble.
        await link
          .rows(`SELECT 1 FROM ${table.sql} LIMIT 0`)
          .catch((error) => (hasCode(error, "source") && !error.transient ? undefined : Promise.reject(error)));
      }
      const reader: Reader = {
        ...status,
        openTransactions: false,
        async *read(scan) {
          yield* readRows(link, scan, irreplaceable);
          reader.position = (await readStatus(link)).position;
        },
        close,
      };
      return reader;
    } catch (error) {
      await close();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.connections.close();
  }
}
