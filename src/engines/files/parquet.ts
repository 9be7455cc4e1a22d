import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { messageOf } from "../../errors.ts";
import { FileProblem, type Records } from "../../formats/tabular/cells.ts";
import { csvRecords } from "../../formats/tabular/csv.ts";
import { type Column, type ColumnType, holderOf } from "../../model/types.ts";
import { quoteName, quoteText } from "../dialect.ts";
import { hashing, readParquetSql } from "../duckdb/dialect.ts";
import type { Scratch } from "./store.ts";

const NESTED = /\]$|^(STRUCT|MAP|UNION|VARIANT)/;

async function withDuckDb<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    enable_external_file_cache: "false",
    // More threads hold row groups back to keep their order, and the reader of the CSV is the slower anyway.
    threads: "1",
  });
  const connection = await instance.connect();
  try {
    await connection.run("SET TimeZone = 'UTC'");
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

/** A Parquet file's columns, and its rows by way of CSV: DuckDB knows every encoding and codec that such files use. */
export async function openParquet(path: string, scratch: Scratch): Promise<{ columns: Column[]; records: Records }> {
  const from = readParquetSql(path);
  const described = await withDuckDb(
    async (connection) => (await connection.runAndReadAll(`DESCRIBE FROM ${from}`)).getRows() as string[][],
  );
  const typeOf = (declared: string): ColumnType => (NESTED.test(declared) ? { kind: "json" } : holderOf(declared));
  const values = described.map(([name = "", declared = ""]) => {
    const type = typeOf(declared);
    if (NESTED.test(declared)) return `to_json(${quoteName(name)})`;
    return ["bytes", "interval", "timestamptz"].includes(type.kind)
      ? hashing.text(quoteName(name), type)
      : quoteName(name);
  });
  const records: Records = async function* (take) {
    const csv = await scratch.newPath();
    try {
      // The constant keeps a row of NULLs from being a blank line.
      await withDuckDb((connection) =>
        connection.run(
          `COPY (SELECT ${values.join(", ")}, 0 FROM ${from}) TO ${quoteText(csv)} (FORMAT csv, HEADER false, NEW_LINE '\\n')`,
        ),
      );
      yield* csvRecords(() => createReadStream(csv, { highWaterMark: 1 << 18 }), ",")(take);
    } finally {
      await rm(csv, { force: true });
    }
  };
  return { columns: described.map(([name = "", declared = ""]) => ({ name, type: typeOf(declared) })), records };
}
