import { Readable } from "node:stream";
import type { FieldPacket } from "mysql2";
import type { Part, Parts } from "../../formats/part.ts";
import { whereClause } from "../dialect.ts";
import { columnsChanged, type MappedColumn, type Scan } from "../source.ts";
import type { MysqlTable } from "./catalog.ts";
import { losslessSql } from "./charsets.ts";
import type { Link } from "./connections.ts";
import { comesInBinary, PacketWriter } from "./packets.ts";
import { refuseWarnings } from "./warnings.ts";

interface RowPacket {
  buffer: Buffer;
  offset: number;
}

/** The driver's handler of a statement's packets. */
interface Command {
  execute(packet: { eofWarningCount(): number } | undefined, connection: unknown): boolean;
}

/** The count of a statement's warnings once it has ended. It comes in the last packet, and the driver drops it. */
function warningCounter(command: Command): () => number {
  const execute = command.execute.bind(command);
  let last: Parameters<Command["execute"]>[0];
  command.execute = (packet, connection) => {
    last = packet;
    return execute(packet, connection);
  };
  return () => (last?.eofWarningCount() ?? 0) & 0xffff;
}

/**
 * A prepared statement's rows come in binary, which nearly halves the server's work. It costs a round trip, and on a
 * view the server may keep asking for it to be prepared again, so it is used for a table's own rows alone.
 */
const isPrepared = ({ table, columns, tail }: Scan): boolean =>
  (table as MysqlTable).plain === true && !tail && columns.every(({ from }) => table.columns.includes(from));

function valueSql(column: MappedColumn, prepared: boolean): string {
  const sql = losslessSql(column);
  return prepared && !comesInBinary(column) && !/text|json|bytes/.test(column.from.type.kind) ? `CONCAT(${sql})` : sql;
}

/** Streams a scan's rows from packet bytes into parts. With `drain`, leaving early keeps the connection usable. */
export async function* readRows(link: Link, scan: Scan, drain: boolean): Parts {
  const { table, columns, filters, tail = "" } = scan;
  const prepared = isPrepared(scan);
  const rows = new PacketWriter(columns);
  const socket = link.stream;
  const parts = new Readable({ objectMode: true, highWaterMark: 2, read: () => void socket.resume() });
  const emit = (): void => {
    const part = rows.writer.take();
    if (part && !parts.push({ ...part, zeroDates: rows.zeroDates } satisfies Part)) socket.pause();
    rows.zeroDates = 0;
  };

  const values = columns.map((column) => valueSql(column, prepared));
  const sql = `SELECT ${values.join(", ")} FROM ${table.sql}${whereClause(filters)} ${tail}`;
  const query = prepared ? link.connection.execute(sql) : link.connection.query(sql);
  query.on("fields", (fields: FieldPacket[]) => {
    if (prepared && !rows.expect(fields)) parts.destroy(columnsChanged(table));
  });
  const next = ({ buffer, offset }: RowPacket): void => {
    try {
      if (parts.destroyed) return;
      if (prepared) rows.binaryRow(buffer, offset);
      else rows.textRow(buffer, offset);
      if (rows.writer.full) emit();
    } catch (error) {
      parts.destroy(error as Error);
    }
  };
  // This takes the place of the driver's row parser, which would make an object of every row and value.
  const parser = { next };
  Object.defineProperty(query, "_rowParser", { get: () => parser, set() {} });
  const countWarnings = warningCounter(query as unknown as Command);
  let warnings = 0;
  let running = true;
  link.awaited = true;
  // When the connection breaks, the driver tells the connection and not the query, which would wait for ever.
  const ended = new Promise<void>((resolve) => {
    const end = (error?: Error): void => {
      running = link.awaited = false;
      link.connection.off("error", end);
      if (error) parts.destroy(error);
      else if (!parts.destroyed) {
        warnings = countWarnings();
        emit();
        parts.push(null);
      }
      socket.resume();
      resolve();
    };
    query.once("error", end).once("end", () => running && end());
    link.connection.on("error", end);
  });
  try {
    yield* parts;
    if (warnings > 0) await refuseWarnings(link, table, warnings);
  } catch (error) {
    throw link.failure(error);
  } finally {
    if (running && !drain) link.destroy();
    else if (running) await Promise.all([socket.resume(), ended]);
    if (prepared && !link.broken) link.connection.unprepare(sql);
  }
}
