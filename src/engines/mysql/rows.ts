import { Readable } from "node:stream";
import type { Part, Parts } from "../../formats/part.ts";
import { PartWriter } from "../../formats/part-writer.ts";
import { isTemporal } from "../../model/types.ts";
import { whereClause } from "../dialect.ts";
import type { Scan } from "../source.ts";
import type { MysqlColumn } from "./catalog.ts";
import type { Link } from "./connections.ts";

/** A row as the server sends it: each value as text, after its length. */
interface RowPacket {
  buffer: Buffer;
  offset: number;
}

const [NULL, TWO_BYTES, THREE_BYTES, ZERO] = [0xfb, 0xfc, 0xfd, 0x30];

/** Streams a scan's rows from packet bytes into parts. With `drain`, leaving early keeps the connection usable. */
export async function* readRows(link: Link, { table, columns, filters, tail = "" }: Scan, drain: boolean): Parts {
  const values = columns.map(({ from, type }) => (type.kind !== "bytes" && (from as MysqlColumn).selected) || from.sql);
  const binary = columns.map(({ from, type }) => from.type.kind === "bytes" && type.kind === "bytes");
  const dated = columns.map(({ from, type }) => isTemporal(from.type) && isTemporal(type));
  const writer = new PartWriter(columns, true);
  const socket = (link.connection as unknown as { stream: Readable }).stream;
  const parts = new Readable({ objectMode: true, highWaterMark: 2, read: () => void socket.resume() });
  let zeroDates = 0;
  const emit = (): void => {
    const part = writer.take();
    if (part && !parts.push({ ...part, zeroDates } satisfies Part)) socket.pause();
    zeroDates = 0;
  };
  const readRow = ({ buffer, offset }: RowPacket): void => {
    for (let column = 0, at = offset; column < binary.length; column++) {
      let length = buffer[at++] as number;
      if (length === NULL) {
        writer.null();
        continue;
      }
      if (length > NULL) {
        const size = length === TWO_BYTES ? 2 : length === THREE_BYTES ? 3 : 8;
        length = buffer.readUIntLE(at, Math.min(size, 6));
        at += size;
      }
      if (binary[column]) writer.binary(buffer, at, at + length);
      else if (dated[column] && buffer[at] === ZERO && !/[1-9]/.test(buffer.toString("latin1", at, at + length))) {
        zeroDates++;
        writer.null();
      } else writer.text(buffer, at, at + length);
      at += length;
    }
    if (writer.full) emit();
  };

  const query = link.connection.query(`SELECT ${values.join(", ")} FROM ${table.sql}${whereClause(filters)} ${tail}`);
  const next = (packet: RowPacket): void => {
    try {
      if (!parts.destroyed) readRow(packet);
    } catch (error) {
      parts.destroy(error as Error);
    }
  };
  // This takes the place of the driver's row parser, which would make an object of every row and value.
  const parser = { next };
  Object.defineProperty(query, "_rowParser", { get: () => parser, set() {} });
  let running = true;
  link.awaited = true;
  // When the connection breaks, the driver tells the connection and not the query, which would wait for ever.
  const ended = new Promise<void>((resolve) => {
    const end = (error?: Error): void => {
      running = link.awaited = false;
      link.connection.off("error", end);
      if (error) parts.destroy(error);
      else if (!parts.destroyed) {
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
  } catch (error) {
    throw link.failure(error);
  } finally {
    if (running && !drain) link.destroy();
    else if (running) await Promise.all([socket.resume(), ended]);
  }
}
