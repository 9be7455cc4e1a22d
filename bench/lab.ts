import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { DuckDBInstance } from "@duckdb/node-api";
import { stringify } from "yaml";
import { providePostgres, provideProgram, providePython } from "../test/support/programs.ts";
import { runOnPostgres, startPostgres } from "../test/support/servers.ts";

export const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const PEERS = providePython("peers", new URL("peers/requirements.txt", import.meta.url));

export const peer = (program) => join(PEERS, program);

/** A checksum of the orders' values that every engine, and every tool's choice of types, computes alike. */
function checksumSql(table, duckdb) {
  const micros = (column) => (duckdb ? `epoch_us(${column})` : `(extract(epoch FROM ${column}) * 1000000)::bigint`);
  const row = `md5(concat_ws('|', id, customer_id, status, round(amount * 100)::bigint, floor(tax * 1e9)::bigint, quantity,
    is_gift::integer, ordered_on::date, note, token, ${micros("created_at")}, ${micros("updated_at")}))`;
  return `SELECT count(*), sum(${duckdb ? `('0x' || left(${row}, 15))::bigint` : `('x' || ${row})::bit(60)::bigint`}) FROM ${table}`;
}

/** A throwaway PostgreSQL with default settings, which serves as source and warehouse, and a folder to work in. */
export async function openLab() {
  const time = join(provideProgram({ program: "time", debian: ["time"], conda: "time" }), "time");
  const bin = providePostgres();
  const server = await startPostgres(bin, { settings: {} });
  let made = 0;

  async function postgres() {
    const name = `bench_${made++}`;
    await runOnPostgres(server.url(), `CREATE DATABASE ${name}`);
    const url = server.url(name).replace("postgres:", "postgresql:");
    const sql = (text) => runOnPostgres(url, text);
    return { url, sql, drop: () => runOnPostgres(server.url(), `DROP DATABASE ${name} WITH (FORCE)`) };
  }

  function duckdb(folder) {
    const path = join(folder, "warehouse.duckdb");
    const use = async (work) => {
      const instance = await DuckDBInstance.create(path, { access_mode: "READ_ONLY" });
      const connection = await instance.connect();
      const rows = async (text) => (await connection.runAndReadAll(text)).getRows().map((row) => row.map(String));
      return work(rows).finally(() => [connection, instance].map((each) => each.closeSync()));
    };
    return { url: `duckdb:${path}`, path, use, sql: (text) => use((rows) => rows(text)), drop() {} };
  }

  return {
    bin,
    port: server.port,
    close: server.destroy,

    /** A source database with the table `orders`. */
    async orders(rows) {
      const source = await postgres();
      execFileSync(join(bin, "psql"), [source.url, "-q", "-v", `rows=${rows}`, "-f", inRepository("bench/orders.sql")]);
      return { ...source, checksum: async () => String(await source.sql(checksumSql("orders", false))) };
    },

    /** An empty warehouse, with a folder for whatever tool fills it. */
    async warehouse(engine) {
      const folder = join(server.folder, `work_${made++}`);
      mkdirSync(folder);
      const warehouse = engine === "duckdb" ? duckdb(folder) : await postgres();
      return {
        ...warehouse,
        folder,
        async expectChecksum(expected, table = "original.orders") {
          const found = String(await warehouse.sql(checksumSql(table, engine === "duckdb")));
          if (found !== expected)
            throw new Error(`${table} in ${engine} has checksum ${found}, and its source ${expected}.`);
        },
        async drop() {
          await warehouse.drop();
          rmSync(folder, { recursive: true });
        },
      };
    },

    /** Runs a whole process, once earlier writes have reached the disk. Memory is that of its largest process. */
    async measure(command, exitCode = 0) {
      await runOnPostgres(server.url(), "CHECKPOINT");
      execFileSync("sync");
      const start = performance.now();
      const child = spawn(time, ["-f", "%M", ...command], { stdio: ["ignore", "pipe", "pipe"] });
      const [stdout, stderr, [status]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, "close"),
      ]);
      const seconds = (performance.now() - start) / 1000;
      if (status !== exitCode) throw new Error(`${command.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
      return { seconds, megabytes: (Number(stderr.trim().split("\n").at(-1)) * 1024) / 1e6, stdout };
    },
  };
}

export function writeConfig(source, warehouse, tables) {
  const file = join(warehouse.folder, "kakehi.yaml");
  writeFileSync(file, stringify({ warehouse: warehouse.url, sources: { main: source.url }, tables }));
  return file;
}

export function kakehi(source, warehouse, tables, command = "run") {
  return [
    process.execPath,
    inRepository("dist/cli.js"),
    command,
    "--json",
    "--config",
    writeConfig(source, warehouse, tables),
  ];
}

export function dlt(source, warehouse, strategy) {
  return [
    peer("python"),
    inRepository("bench/peers/run_dlt.py"),
    source.url,
    "orders",
    warehouse.url,
    warehouse.folder,
    strategy,
  ];
}
