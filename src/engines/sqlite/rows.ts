import { randomBytes } from "node:crypto";
import { setImmediate as breathe } from "node:timers/promises";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { release } from "../../formats/bytes.ts";
import { type Packing, packingFor, unpacker } from "../../formats/packed.ts";
import { PART_BYTES, type Part, type Parts } from "../../formats/part.ts";
import { isInteger, isTemporal } from "../../model/types.ts";
import { whereClause } from "../dialect.ts";
import type { MappedColumn, Scan } from "../source.ts";
import { withHelp } from "../threads/pool.ts";
import type { SqliteTable } from "./catalog.ts";

const blob = (bytes: Uint8Array): string => `x'${Buffer.from(bytes).toString("hex")}'`;

const affinityOf = ({ table }: Scan, { from }: MappedColumn): string | undefined =>
  (table as SqliteTable).affinities?.get(from.name);

/** In such a column every number is a double, so whatever SQLite prints for one is that double. */
const isDouble = (scan: Scan, column: MappedColumn): boolean =>
  column.type.kind === "float64" && affinityOf(scan, column) === "real";

/** The driver makes an object of every row and value that it returns, so SQLite is asked to pack many rows into one blob. */
function packedRow(scan: Scan, { separator, absent, float }: Packing): string {
  const values = scan.columns.map((column) => {
    const {
      from: { sql },
      type,
    } = column;
    // Asking a value for its type doubles its cost, so that is only done where a float would be taken otherwise than its text.
    const plain =
      affinityOf(scan, column) === "text" ||
      isDouble(scan, column) ||
      isInteger(type) ||
      isTemporal(type) ||
      type.kind === "boolean";
    return `ifnull(${plain ? sql : `iif(typeof(${sql}) = 'real', ${blob(float)} || ${sql}, ${sql})`}, ${blob(absent)})`;
  });
  // A function takes at most 1000 arguments.
  const groups: string[] = [];
  while (values.length > 0) groups.push(`concat_ws(${blob(separator)}, ${values.splice(0, 900).join(", ")})`);
  return groups.join(` || ${blob(separator)} || `);
}

const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Runs of rows by their numbers, each run sized from the last to be about one part. */
function* packedRuns(database: DatabaseSyncInstance, scan: Scan, packing: Packing, rowid: string): Iterable<Buffer> {
  const rows = (range: string): string => `${scan.table.sql}${whereClause([...scan.filters, `${rowid} ${range}`])}`;
  const end = database.prepare(`SELECT ${rowid} AS last FROM ${rows(">= ?")} ORDER BY ${rowid} LIMIT 1 OFFSET ?`);
  const run = database.prepare(
    `SELECT CAST(group_concat(${packedRow(scan, packing)}, ${blob(packing.separator)}) AS BLOB) AS packed FROM ${rows("BETWEEN ? AND ?")}`,
  );
  end.setReadBigInts(true);
  for (let [next, limit] = [-(2n ** 63n), 16]; next < 2n ** 63n; ) {
    const { last = 2n ** 63n - 1n } = (end.get(next, BigInt(limit - 1)) ?? {}) as { last?: bigint };
    const { packed } = run.get(next, last) as { packed: Uint8Array | null };
    if (!packed) return;
    limit = Math.max(1, Math.min(limit * 8, 8192, Math.floor((limit * PART_BYTES) / packed.length)));
    next = last + 1n;
    yield asBuffer(packed);
  }
}

/** Views, queries and WITHOUT ROWID tables have no row numbers to cut runs by, so each row is a blob of its own. */
function* packedRows(database: DatabaseSyncInstance, scan: Scan, packing: Packing): Iterable<Buffer> {
  const select = `SELECT CAST(${packedRow(scan, packing)} AS BLOB) AS packed FROM ${scan.table.sql}`;
  let [pieces, size]: [Uint8Array[], number] = [[], 0];
  for (const row of database.prepare(`${select}${whereClause(scan.filters)} ${scan.tail ?? ""}`).iterate()) {
    const { packed } = row as { packed: Uint8Array };
    pieces.push(packing.separator, packed);
    size += packed.length + packing.separator.length;
    if (size < PART_BYTES) continue;
    yield Buffer.concat(pieces.slice(1));
    [pieces, size] = [[], 0];
  }
  if (pieces.length > 0) yield Buffer.concat(pieces.slice(1));
}

export async function* readRows(database: DatabaseSyncInstance, scan: Scan, signal: AbortSignal): Parts {
  const { rowid } = scan.table as SqliteTable;
  const packing = packingFor(
    scan.columns.map((column) => ({
      name: column.name,
      type: column.type,
      from: isDouble(scan, column) ? column.from : undefined,
    })),
    randomBytes(7),
  );
  async function* runs(): AsyncIterable<Buffer> {
    for (const packed of rowid && !scan.tail
      ? packedRuns(database, scan, packing, rowid)
      : packedRows(database, scan, packing)) {
      yield packed;
      // The driver is synchronous. This lets the loads and signals through.
      await breathe();
      signal.throwIfAborted();
    }
  }
  const unpack = unpacker(packing);
  for await (const [packed, helped] of withHelp({ format: "packed", ...packing }, runs())) {
    yield (helped ?? unpack(packed)) as Part;
    release(packed);
  }
}
