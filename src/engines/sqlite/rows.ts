import { setImmediate as breathe } from "node:timers/promises";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { PART_BYTES, type Parts } from "../../formats/part.ts";
import { PartWriter } from "../../formats/part-writer.ts";
import { nestedCall, whereClause } from "../dialect.ts";
import type { MappedColumn, Scan } from "../source.ts";
import type { SqliteTable } from "./catalog.ts";

const [COMMA, COLON, LETTER_N, LETTER_X, LETTER_E] = [0x2c, 0x3a, 0x4e, 0x58, 0x65];

/**
 * The driver makes an object of every row and value that it returns, so SQLite is asked to pack many rows into one
 * blob. A text is `:length:bytes`. Any other value is as `quote` prints it, then a comma.
 */
function packedRow(columns: readonly MappedColumn[]): string {
  return nestedCall(
    "concat",
    columns.map(
      ({ from: { sql } }) =>
        `CASE typeof(${sql}) WHEN 'text' THEN concat(':', octet_length(${sql}), ':', ${sql}) ELSE quote(${sql}) || ',' END`,
    ),
  );
}

function unpack(packed: Buffer, columns: readonly MappedColumn[], writer: PartWriter): void {
  const binary = columns.map(({ type }) => type.kind === "bytes");
  for (let at = 0, column = 0; at < packed.length; column = column + 1 < binary.length ? column + 1 : 0) {
    const first = packed[at];
    if (first === COLON) {
      let length = 0;
      while (packed[++at] !== COLON) length = length * 10 + (packed[at] as number) - 0x30;
      if (binary[column]) writer.binary(packed, at + 1, at + 1 + length);
      else writer.text(packed, at + 1, at + 1 + length);
      at += 1 + length;
      continue;
    }
    let end = at + 1;
    while (packed[end] !== COMMA) end++;
    if (first === LETTER_N) writer.null();
    else if (first === LETTER_X) {
      const bytes = Buffer.from(packed.toString("latin1", at + 2, end - 1), "hex");
      if (binary[column]) writer.binary(bytes, 0, bytes.length);
      else writer.text(bytes, 0, bytes.length);
    } else if (end - at > 17 || packed[end - 5] === LETTER_E)
      writer.string(shortest(packed.toString("latin1", at, end)));
    else writer.text(packed, at, end);
    at = end + 1;
  }
}

/** SQLite prints some floats with a digit more than they need, and infinity as 9.0e+999. */
function shortest(number: string): string {
  return number.includes(".") ? String(Number(number)) : number;
}

const asBuffer = (blob: Uint8Array): Buffer => Buffer.from(blob.buffer, blob.byteOffset, blob.byteLength);

/** Runs of rows by their numbers, each run sized from the last to be about one part. */
function* packedRuns(database: DatabaseSyncInstance, scan: Scan, rowid: string): Iterable<Buffer> {
  const statement = database.prepare(
    `SELECT CAST(group_concat(packed, '') AS BLOB) AS packed, max(number) AS last, count(*) AS rows
     FROM (SELECT ${rowid} AS number, ${packedRow(scan.columns)} AS packed
       FROM ${scan.table.sql}${whereClause([...scan.filters, `${rowid} >= ?`])} ORDER BY ${rowid} LIMIT ?)`,
  );
  statement.setReadBigInts(true);
  for (let [next, limit] = [-(2n ** 63n), 16]; next < 2n ** 63n; ) {
    const { packed, last, rows } = statement.get(next, BigInt(limit)) as {
      packed: Uint8Array;
      last: bigint;
      rows: bigint;
    };
    if (rows > 0) yield asBuffer(packed);
    if (rows < limit) return;
    next = last + 1n;
    limit = Math.max(1, Math.min(limit * 8, 8192, Math.floor((limit * PART_BYTES) / packed.length)));
  }
}

/** Views, queries and WITHOUT ROWID tables have no row numbers to cut runs by, so each row is a blob of its own. */
function* packedRows(database: DatabaseSyncInstance, scan: Scan): Iterable<Buffer> {
  const select = `SELECT CAST(${packedRow(scan.columns)} AS BLOB) AS packed FROM ${scan.table.sql}`;
  for (const row of database.prepare(`${select}${whereClause(scan.filters)} ${scan.tail ?? ""}`).iterate()) {
    yield asBuffer((row as { packed: Uint8Array }).packed);
  }
}

export async function* readRows(database: DatabaseSyncInstance, scan: Scan, signal: AbortSignal): Parts {
  const { rowid } = scan.table as SqliteTable;
  const writer = new PartWriter(scan.columns);
  for (const packed of rowid && !scan.tail ? packedRuns(database, scan, rowid) : packedRows(database, scan)) {
    unpack(packed, scan.columns, writer);
    const part = writer.full && writer.take();
    if (!part) continue;
    yield part;
    // The driver is synchronous. This lets the loads and signals through.
    await breathe();
    signal.throwIfAborted();
  }
  const last = writer.take();
  if (last) yield last;
}
