import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { messageOf } from "../../errors.ts";
import { durationsIn } from "../../formats/arrow-schema.ts";
import { PART_BYTES } from "../../formats/part.ts";
import { FileProblem } from "../../formats/tabular/cells.ts";
import { type Column, type ColumnType, holderOf } from "../../model/types.ts";
import { quoteName, quoteText } from "../dialect.ts";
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

/** JSON has no NaN or infinity, so they become strings, as they do in PostgreSQL's. */
function jsonSql(value: string, declared: string): string {
  if (!/FLOAT|DOUBLE/.test(declared)) return `to_json(${value})`;
  // Each string and each such number is followed by two marks, and only a number stands between them.
  const marked = String.raw`regexp_replace(to_json(${value}), '("(?:[^"\\]|\\.)*")|(-?Infinity|NaN)', '\1' || chr(1) || '\2' || chr(1), 'g')`;
  return `replace(replace(${marked}, chr(1) || chr(1), ''), chr(1), '"')`;
}

/** A duration that is no whole number of microseconds stays as it is, and so is refused unless its column is text. */
function intervalSql(value: string, unitNanos: number): string {
  const nanos = `(CAST(${value} AS HUGEINT) * ${unitNanos})`;
  return `CASE WHEN ${nanos} % 1000 = 0 THEN '0 months 0 days ' || (${nanos} // 1000) || ' microseconds' ELSE ${nanos} || ' nanoseconds' END`;
}

/** An INT96 timestamp with all its digits. TIMESTAMP_NS would not reach the year 9999. */
const WHOLE_INT96 = 'STRUCT(date DATE, "time" TIME_NS)';

type Query = (sql: string) => Promise<unknown[][]>;

/** How to read a file. DuckDB cuts INT96 timestamps to microseconds, so it may only where none has more digits. */
async function readerFor(path: string, rows: Query): Promise<string> {
  const usual = readParquetSql(path);
  if ((await rows(`FROM parquet_schema(${pathSql(path)}) WHERE type = 'INT96'`)).length === 0) return usual;
  const whole = `${usual.slice(0, -1)}, int96_as = 'struct')`;
  const finer = ((await rows(`DESCRIBE FROM ${whole}`)) as [string, string][])
    .filter(([, declared]) => declared.includes(WHOLE_INT96))
    .map(([name, declared]) =>
      declared === WHOLE_INT96
        ? `nanosecond(${quoteName(name)}."time") % 1000 <> 0`
        : String.raw`regexp_matches(to_json(${quoteName(name)}), '"time":"[\d:]+\.\d{7}')`,
    );
  return (await rows(`SELECT 1 FROM ${whole} WHERE ${finer.join(" OR ")} LIMIT 1`)).length > 0 ? whole : usual;
}

/** A column's type, and the SQL that gives its values as the text of that type. */
function readingOf(declared: string, value: string, unitNanos: number | undefined): [ColumnType, string] {
  if (declared === WHOLE_INT96) return [{ kind: "timestamp" }, `${value}.date || ' ' || ${value}."time"`];
  if (NESTED.test(declared)) return [{ kind: "json" }, jsonSql(value, declared)];
  if (unitNanos && declared === "BIGINT") return [{ kind: "interval" }, intervalSql(value, unitNanos)];
  const type = holderOf(declared);
  return [type, /^(BLOB|INTERVAL|TIMESTAMP WITH TIME ZONE)$/.test(declared) ? hashing.text(value, type) : value];
}

/** A Parquet file's columns, and its rows by way of CSV: DuckDB knows every encoding and codec that such files use. */
export async function openParquet(path: string, scratch: Scratch): Promise<ParquetFile> {
  const [from, described, groups, [tooWide], [arrow]] = await withDuckDb(async (connection) => {
    const rows: Query = async (sql) => (await connection.runAndReadAll(sql)).getRows();
    const sizes = `SELECT any_value(row_group_num_rows)::DOUBLE, sum(total_uncompressed_size)::DOUBLE
      FROM parquet_metadata(${pathSql(path)}) GROUP BY row_group_id ORDER BY row_group_id`;
    const reader = await readerFor(path, rows);
    return [
      reader,
      (await rows(`DESCRIBE FROM ${reader}`)) as [string, string][],
      (await rows(sizes)) as [number, number][],
      await rows(`SELECT name FROM parquet_schema(${pathSql(path)}) WHERE precision > 38`),
      await rows(`SELECT decode(value) FROM parquet_kv_metadata(${pathSql(path)}) WHERE key = 'ARROW:schema'`),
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
  const durations = arrow && durationsIn(String(arrow[0]));
  const readings = described.map(([name, declared], index) => readingOf(declared, `c${index}`, durations?.get(name)));
  const values = readings.map(([, sql]) => sql);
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
  const columns = described.map(([name, declared], index) => {
    const [type] = readings[index] as [ColumnType, string];
    return {
      name,
      type,
      exact: declared.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ") === typeName(type) && type.kind !== "json",
    };
  });
  return { columns, path, rows: ends.at(-1) ?? 0, open };
}
