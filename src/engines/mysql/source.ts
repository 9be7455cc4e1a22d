import { hasCode, type KakehiError } from "../../errors.ts";
import type { Position, ServerIdentity } from "../position.ts";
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
import { Connections, type Link } from "./connections.ts";
import { dialect, hashing } from "./dialect.ts";
import { readRows } from "./rows.ts";

const STATUS =
  "SELECT UNIX_TIMESTAMP(NOW(3)) * 1000, @@read_only, DATABASE() /*M! , '', @@gtid_current_pos */ /*!50700 , @@server_uuid, @@global.gtid_executed */";

/** How many transactions a GTID position counts: `0-1-100` in MariaDB, `uuid:1-100` in MySQL. */
function positionOf(gtids: string): Position | undefined {
  const sets = gtids.split(/,\s*/).filter(Boolean).sort();
  if (sets.length === 0) return undefined;
  const counts = sets.flatMap((set) =>
    set.includes(":")
      ? [...set.matchAll(/:(\d+)(?:-(\d+))?(?=:|$)/g)].map(
          ([, first = "", last = first]) => BigInt(last) - BigInt(first) + 1n,
        )
      : [BigInt(set.split("-")[2] as string)],
  );
  const [first = ""] = sets;
  return {
    system: `gtid ${first.split(first.includes(":") ? ":" : "-")[0]}`,
    offset: String(counts.reduce((sum, count) => sum + count, 0n)),
  };
}

async function statusOf(
  link: Link,
): Promise<{ now: Date; readOnly: boolean; position: Position | undefined; server: ServerIdentity }> {
  const [row = []] = await link.rows(STATUS);
  return {
    now: new Date(Number(row[0])),
    readOnly: !/^(0|OFF)$/.test(row[1] ?? ""),
    position: positionOf(row[4] ?? ""),
    // MariaDB has no id: server_id is mostly 1, and server_uid follows the network card. Without GTIDs, a replica has only its own.
    server: {
      ids: [...new Set(`${row[3]} ${row[4]}`.match(/(?!0{8}-0{4})[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g))],
      replicasDiffer: !row[4]?.includes(":"),
      database: row[2] ?? "",
    },
  };
}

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
      const { now, readOnly, position, server } = await statusOf(link);
      await link.rows("START TRANSACTION READ ONLY");
      for (const table of tables) {
        // Its own read reports a table's trouble.
        await link
          .rows(`SELECT 1 FROM ${table.sql} LIMIT 0`)
          .catch((error) => (hasCode(error, "source") && !error.transient ? undefined : Promise.reject(error)));
      }
      const reader: Reader = {
        now,
        server,
        position,
        replica: readOnly && position ? { applied: position, lagSeconds: undefined } : undefined,
        openTransactions: false,
        async *read(scan) {
          yield* readRows(link, scan, irreplaceable);
          if (position) reader.position = (await statusOf(link)).position;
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
