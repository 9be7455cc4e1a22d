import { pipeline } from "node:stream/promises";
import { from as copyFrom } from "pg-copy-streams";
import { decodeRow } from "../../formats/decode.ts";
import { Misfit } from "../../formats/misfit.ts";
import type { Part, Parts } from "../../formats/part.ts";
import type { Column } from "../../model/types.ts";
import { quoteName } from "../dialect.ts";
import { COPY_HEADER, COPY_TRAILER } from "./copy-out.ts";
import { serverError } from "./errors.ts";
import type { Session } from "./session.ts";

/** More than the sockets between here and the server hold, so a row that it refuses is still among them. */
const RECENT_BYTES = 16 << 20;

/** The row and column that the server names in its error, as a `Misfit`. */
function misfitOf(error: unknown, columns: readonly Column[], recent: readonly Part[], rowsBefore: number): unknown {
  const refusal = serverError(error);
  const [, line, name] = /^COPY .*?, line (\d+), column (.+?)(?:: ".*)?$/m.exec(refusal?.where ?? "") ?? [];
  const column = columns.find((each) => each.name === name);
  if (!column || !refusal?.code?.startsWith("22")) return error;
  let row = Number(line) - 1 - rowsBefore;
  for (const part of row >= 0 ? recent : []) {
    if (row >= part.rows) row -= part.rows;
    else {
      const values = decodeRow(part, columns, row);
      return values[column.name]?.includes("\0")
        ? new Misfit(column, values, "holds a NUL character, which PostgreSQL cannot store in text", "bytes")
        : new Misfit(column, values, `is refused by PostgreSQL (${refusal.message})`);
    }
  }
  return new Misfit(column, {}, `is refused by PostgreSQL (${refusal.message})`);
}

/** An infinite interval in a binary COPY: its length, then every field at its limit. */
const INFINITE_INTERVALS = ["7fffffffffffffff7fffffff7fffffff", "80000000000000008000000080000000"].map((hex) =>
  Buffer.from(`00000010${hex}`, "hex"),
);

function infiniteInterval(part: Part, columns: readonly Column[]): Misfit | undefined {
  const intervals = columns.filter(({ type }) => type.kind === "interval");
  if (intervals.length === 0 || !INFINITE_INTERVALS.some((bytes) => part.data.includes(bytes))) return undefined;
  for (let row = 0; row < part.rows; row++) {
    const values = decodeRow(part, columns, row);
    const column = intervals.find(({ name }) => values[name]?.endsWith("infinity"));
    if (column) return new Misfit(column, values, "does not fit an interval of PostgreSQL before 17");
  }
  return undefined;
}

/** Streams parts into a table. They are already in the form of a binary COPY. */
export async function copyIn(
  session: Session,
  table: string,
  columns: readonly Column[],
  parts: Parts,
  freeze: boolean,
): Promise<void> {
  const recent: Part[] = [];
  let [recentBytes, rowsBefore] = [0, 0];
  let readFailure: { error: unknown } | undefined;
  let infinite: Misfit | undefined;
  async function* chunks(): AsyncIterable<Buffer> {
    yield COPY_HEADER;
    try {
      session.feeding = true;
      for await (const part of parts) {
        session.feeding = false;
        infinite ??= infiniteInterval(part, columns);
        recent.push(part);
        recentBytes += part.data.length;
        while (recentBytes > RECENT_BYTES && recent.length > 2) {
          const oldest = recent.shift() as Part;
          recentBytes -= oldest.data.length;
          rowsBefore += oldest.rows;
        }
        yield part.data;
        session.feeding = true;
      }
    } catch (error) {
      // The COPY ends cleanly, which keeps the connection fit for the rollback that follows.
      readFailure = { error };
    }
    session.feeding = false;
    yield COPY_TRAILER;
  }
  const names = columns.map(({ name }) => quoteName(name)).join(", ");
  const sql = `COPY ${table} (${names}) FROM STDIN (FORMAT binary${freeze ? ", FREEZE" : ""})`;
  if (session.instead) return session.instead(sql);
  const source = chunks()[Symbol.asyncIterator]();
  try {
    await pipeline({ [Symbol.asyncIterator]: () => source }, session.client.query(copyFrom(sql)));
  } catch (error) {
    // After an error in mid-stream the driver may still hold data that the server no longer expects.
    session.destroy();
    await source.return?.();
    throw misfitOf(session.failure(error), columns, recent, rowsBefore);
  }
  if (readFailure) throw readFailure.error;
  // An older server has taken it for the longest finite one.
  if (infinite && Number(await session.column("SHOW server_version_num")) < 170_000) throw infinite;
}
