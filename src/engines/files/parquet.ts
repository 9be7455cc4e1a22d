import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { messageOf } from "../../errors.ts";
import { PART_BYTES } from "../../formats/part.ts";
import { FileProblem } from "../../formats/tabular/cells.ts";
import { type Column, type ColumnType, holderOf } from "../../model/types.ts";
import { quoteText } from "../dialect.ts";
import { hashing, pathSql, readParquetSql, SESSION_SQL, typeName } from "../duckdb/dialect.ts";
import type { Scratch } from "./store.ts";

const NESTED = /\]$|^(STRUCT|MAP|UNION|VARIANT)/;

/** About this much of a file, unpacked, is on the scratch disk as CSV at a time, and as much again is being written. */
const BATCH_BYTES = 24e6;

export interface ParquetFile {
  columns: (Column & { /** DuckDB reads it in just that type. */ exact: boolean })[];
  path: string;
  rows: number;
  /** Its rows as CSV. */
  open(): AsyncIterable<Buffer>;
}

async function withDuckDb<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    enable_external_file_cache: "false",
    // More threads hold row groups back to keep their order, and the reader of the CSV needs the other cores.
    threads: "1",
    async_threads: "0",
  });
  const connection = await instance.connect();
  try {
    await connection.run(SESSION_SQL);
    return await work(connection);
  } catch (error) {
    throw new FileProblem(
      undefined,
      `it cannot be read as Parquet (${messageOf(error).split("\n")[0]}). Have it sent again.`,
    );
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

/** Where runs of whole row groups end. */
function batchEnds(groups: readonly [rows: number, bytes: number][]): number[] {
  const ends: number[] = [];
  let [row, size] = [0, 0];
  for (const [index, [rows, bytes]] of groups.entries()) {
    [row, size] = [row + rows, size + Math.max(bytes, rows * 50)];
    if (size < BATCH_BYTES && index < groups.length - 1) continue;
    ends.push(row);
    size = 0;
  }
  return ends;
}

/** A Parquet file's columns, and its rows by way of CSV: DuckDB knows every encoding and codec that such files use. */
export async function openParquet(path: string, scratch: Scratch): Promise<ParquetFile> {
  const from = readParquetSql(path);
  const [described, groups, [tooWide]] = await withDuckDb(async (connection) => {
    const rows = async (sql: string) => (await connection.runAndReadAll(sql)).getRows();
    const sizes = `SELECT any_value(row_group_num_rows)::DOUBLE, sum(total_uncompressed_size)::DOUBLE
      FROM parquet_metadata(${pathSql(path)}) GROUP BY row_group_id ORDER BY row_group_id`;
    return [
      (await rows(`DESCRIBE FROM ${from}`)) as [string, string][],
      (await rows(sizes)) as [number, number][],
      await rows(`SELECT name FROM parquet_schema(${pathSql(path)}) WHERE precision > 38`),
    ] as const;
  });
  // DuckDB would round it to a double.
  if (tooWide) {
    const fix = "Have it sent as text, or as a decimal of up to 38 digits.";
    throw new FileProblem(
      undefined,
      `column "${tooWide[0]}" is a decimal of more digits than can be read exactly. ${fix}`,
    );
  }
  const typeOf = (declared: string): ColumnType => (NESTED.test(declared) ? { kind: "json" } : holderOf(declared));
  const values = described.map(([, declared], index) => {
    const [type, value] = [typeOf(declared), `c${index}`];
    if (NESTED.test(declared)) return `to_json(${value})`;
    return /^(BLOB|INTERVAL|TIMESTAMP WITH TIME ZONE)$/.test(declared) ? hashing.text(value, type) : value;
  });
  const ends = batchEnds(groups);
  // The file's own column of that name would hide DuckDB's numbers for its rows.
  if (described.some(([name]) => name.toLowerCase() === "file_row_number")) ends.splice(0, ends.length - 1);
  const write = async (batch: number): Promise<string> => {
    const csv = await scratch.newPath();
    const range =
      ends.length > 1 ? ` WHERE file_row_number >= ${ends[batch - 1] ?? 0} AND file_row_number < ${ends[batch]}` : "";
    const rows = `(SELECT * FROM ${from}${range}) AS p(${described.map((_, index) => `c${index}`)})`;
    // The constant keeps a row of NULLs from being a blank line.
    const copy = `COPY (SELECT ${values.join(", ")}, 0 FROM ${rows}) TO ${quoteText(csv)} (FORMAT csv, HEADER false, NEW_LINE '\\n')`;
    await withDuckDb((connection) => connection.run(copy));
    return csv;
  };
  async function* open(): AsyncIterable<Buffer> {
    let next = ends.length > 0 ? write(0) : undefined;
    try {
      for (let batch = 1; next; batch++) {
        const csv = await next;
        next = batch < ends.length ? write(batch) : undefined;
        // Its failure is thrown where it is awaited.
        next?.catch(() => {});
        yield* createReadStream(csv, { highWaterMark: PART_BYTES });
        await rm(csv);
      }
    } finally {
      await next?.catch(() => {});
    }
  }
  const columns = described.map(([name, declared]) => {
    const type = typeOf(declared);
    return {
      name,
      type,
      exact: declared.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ") === typeName(type) && type.kind !== "json",
    };
  });
  return { columns, path, rows: ends.at(-1) ?? 0, open };
}
