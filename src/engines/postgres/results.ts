import { exactInteger, type QueryResult, type QueryValue } from "../warehouse.ts";
import type { Pool } from "./pool.ts";
import type { Result } from "./session.ts";

const finite = (text: string): QueryValue => (Number.isFinite(Number(text)) ? Number(text) : text);

/** By type oid: bigint, smallint, integer, real, double precision and numeric. */
const NUMBERS: Record<number, (text: string) => QueryValue> = {
  20: exactInteger,
  21: Number,
  23: Number,
  700: finite,
  701: finite,
  1700: (text) => (/^-?\d+$/.test(text) ? exactInteger(text) : text),
};
const BOOLEAN = 16;

/** Runs one statement of a user's, in the read-only transaction that `begin` opens. */
export function readResult(pool: Pool, begin: string, sql: string): Promise<QueryResult> {
  return pool.use(async (session) => {
    await session.batch(begin);
    const [{ fields, rows }] = (await session.batch(sql, true)) as [Result];
    const readers = fields.map(({ dataTypeID }) =>
      dataTypeID === BOOLEAN ? (text: string) => text === "t" : (NUMBERS[dataTypeID] ?? String),
    );
    return {
      columns: fields.map(({ name, dataTypeID }) => ({ name, numeric: dataTypeID in NUMBERS })),
      rows: rows.map((row) => row.map((text, index) => (text === null ? null : (readers[index]?.(text) ?? null)))),
    };
  });
}
