import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { DuckDBInstance } from "@duckdb/node-api";
import { runOnPostgres, startPostgres } from "../test/support/servers.ts";
import { checksumSql } from "./checksum.ts";
import { PROGRAMS } from "./programs.ts";
import { SHAPES } from "./shapes.ts";

const busySeconds = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0) / 1000;

/** The bytes in the contenders' folders, but for the warehouses themselves. A file may go while it is being counted. */
function scratchBytes(folder) {
  try {
    return readdirSync(folder, { withFileTypes: true }).reduce((sum, entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return sum + scratchBytes(path);
      return entry.name === "warehouse.duckdb" ? sum : sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0);
    }, 0);
  } catch {
    return 0;
  }
}

function duckdbIn(folder) {
  const path = join(folder, "warehouse.duckdb");
  const use = async (work) => {
    const instance = await DuckDBInstance.create(path, { access_mode: "READ_ONLY" });
    const connection = await instance.connect();
    await connection.run("SET TimeZone = 'UTC'");
    const rows = async (text) => (await connection.runAndReadAll(text)).getRows().map((row) => row.map(String));
    return work(rows).finally(() => [connection, instance].map((each) => each.closeSync()));
  };
  const sql = (text) => use((rows) => rows(text));
  return { url: `duckdb:${path}`, path, use, sql, bytes: () => statSync(path).size, drop() {} };
}

/** A throwaway PostgreSQL with default settings, which serves as source and warehouse, and a folder to work in. */
export async function openLab() {
  // dlt's pyarrow backend keeps a connection for each table.
  const server = await startPostgres(PROGRAMS.postgres, { settings: { max_connections: 300 } });
  let made = 0;
  const work = join(server.folder, "work");
  mkdirSync(work);

  async function postgres() {
    const name = `bench_${made++}`;
    await runOnPostgres(server.url(), `CREATE DATABASE ${name}`);
    const url = server.url(name).replace("postgres:", "postgresql:");
    const sql = (text) => runOnPostgres(url, text);
    const size = async () => Number(await sql("SELECT pg_database_size(current_database())"));
    const empty = await size();
    const drop = () => runOnPostgres(server.url(), `DROP DATABASE ${name} WITH (FORCE)`);
    return { url, sql, bytes: async () => (await size()) - empty, drop };
  }

  /** A source database that `create` fills with `tables`, which all have the same columns. */
  async function source(create, { tables = ["orders"], key = ["id"] } = {}) {
    const database = await postgres();
    await database.sql(create);
    await database.sql("VACUUM (FREEZE, ANALYZE)");
    const columns = await database.sql(
      `SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '${tables[0]}'::regclass AND attnum > 0 ORDER BY attnum`,
    );
    const all = (schema) => `(${tables.map((table) => `SELECT * FROM ${schema}.${table}`).join(" UNION ALL ")}) AS t`;
    /** Whether a warehouse holds what the source holds now. */
    const checker = async () => {
      const expected = String(await database.sql(checksumSql(all("public"), columns, false)));
      return async (warehouse, from = all("original")) =>
        String(await warehouse.sql(checksumSql(from, columns, warehouse.path !== undefined))) === expected;
    };
    return { ...database, tables, key, columns, checker };
  }

  return {
    port: server.port,
    close: server.destroy,
    source,

    shape(name, rows) {
      const { sql, key, share } = SHAPES[name];
      const count = Math.max(Math.round(rows * share), 1);
      return source(sql(count), { key }).then((database) => ({ ...database, rows: count }));
    },

    /** An empty warehouse, with a folder for whatever tool fills it. */
    async warehouse(engine) {
      const folder = join(work, String(made++));
      mkdirSync(folder);
      const warehouse = engine === "duckdb" ? duckdbIn(folder) : await postgres();
      const drop = async () => {
        await warehouse.drop();
        rmSync(folder, { recursive: true });
      };
      return { ...warehouse, folder, drop };
    },

    /** Runs a whole process, once earlier writes have reached the disk. Memory is that of its largest process. */
    async measure(command, exitCode = 0) {
      await runOnPostgres(server.url(), "CHECKPOINT");
      execFileSync("sync");
      const before = scratchBytes(work);
      let scratch = 0;
      const watch = setInterval(() => {
        scratch = Math.max(scratch, scratchBytes(work) - before);
      }, 250);
      const [start, busy] = [performance.now(), busySeconds()];
      const child = spawn(join(PROGRAMS.time, "time"), ["-f", "%M %U %S", ...command], {
        stdio: ["ignore", "pipe", "pipe"],
        env: { ...process.env, TMPDIR: work },
      });
      const [stdout, stderr, [status]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, "close"),
      ]);
      const seconds = (performance.now() - start) / 1000;
      clearInterval(watch);
      const lines = stderr.trim().split("\n");
      const [kilobytes, user, system] = lines.pop().split(" ").map(Number);
      if (status !== exitCode) throw new Error(`it exited with ${status}: ${(stdout + lines.join("\n")).slice(-600)}`);
      return {
        seconds,
        own: user + system,
        machine: busySeconds() - busy,
        megabytes: (kilobytes * 1024) / 1e6,
        scratchBytes: scratch,
        stdout,
      };
    },
  };
}
