import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { DuckDBInstance, DuckDBTimestampTZValue } from "@duckdb/node-api";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, inject, onTestFinished } from "vitest";
import { createMysqlDatabase } from "./mysql.ts";
import { createRedshiftSchemas } from "./redshift.ts";
import { connectPostgres, postgresUrl, runOnPostgres } from "./servers.ts";

// Every engine here gives `{ url, sql }`, where `sql` runs statements through the engine's own driver, not through
// kakehi, and returns the last one's rows as text.

export const [postgres, s3, redshift] = ["postgres", "s3", "redshift"].map((name) => inject(name));

Object.assign(process.env, s3?.env);

const asText = (rows) => rows.map((row) => row.map((value) => (value === null ? null : String(value))));

export async function createPostgresDatabase(port = postgres.port) {
  const name = `test_${randomBytes(6).toString("hex")}`;
  await runOnPostgres(postgresUrl(port), `CREATE DATABASE ${name}`);
  const url = postgresUrl(port, name);
  const connections = [];
  const connect = async () => connections[connections.push(await connectPostgres(url)) - 1];
  const { rows } = await connect();
  onTestFinished(async () => {
    await Promise.all(connections.map((connection) => connection.close()));
    if (port === postgres.port) await runOnPostgres(postgresUrl(port), `DROP DATABASE ${name} WITH (FORCE)`);
  });
  return { url, name, sql: rows, connect };
}

function createSqliteDatabase(folder) {
  const path = join(folder, "source.db");
  const database = new DatabaseSync(path);
  database.exec("PRAGMA synchronous = OFF");
  onTestFinished(() => database.close());
  const sql = async (text) => {
    if (!/^\s*SELECT/i.test(text)) return database.exec(text);
    const statement = database.prepare(text);
    statement.setReadBigInts(true);
    statement.setReturnArrays(true);
    return asText(statement.all());
  };
  return { url: `sqlite:${path}`, sql };
}

function createDuckDbFile(folder) {
  const path = join(folder, "warehouse.duckdb");
  DuckDBTimestampTZValue.timezoneOffsetInMinutes = 0;
  const sql = async (text) => {
    const instance = await DuckDBInstance.create(path);
    const connection = await instance.connect();
    try {
      await connection.run("SET TimeZone = 'UTC'");
      return asText((await connection.runAndReadAll(text)).getRows());
    } finally {
      connection.closeSync();
      instance.closeSync();
    }
  };
  return { url: `duckdb:${path}`, path, sql };
}

const POSTGRES = { name: "postgres", available: postgres !== null, create: () => createPostgresDatabase() };

const mysqlSource = (name) => ({
  name,
  available: inject(name) !== null,
  create: () => createMysqlDatabase(inject(name), onTestFinished),
  hashes: true,
  analyze: (table) => `ANALYZE TABLE ${table}`,
  retype: (table, column, type) => `ALTER TABLE ${table} MODIFY ${column} ${type}`,
});

export const SOURCES = {
  mariadb: mysqlSource("mariadb"),
  mysql: mysqlSource("mysql"),
  postgres: {
    ...POSTGRES,
    hashes: true,
    analyze: (table) => `ANALYZE ${table}`,
    retype: (table, column, type) => `ALTER TABLE ${table} ALTER ${column} TYPE ${type} USING ${column}::${type}`,
  },
  sqlite: {
    name: "sqlite",
    available: true,
    create: createSqliteDatabase,
    hashes: false,
    analyze: () => "",
    retype: (table, column, type) =>
      `ALTER TABLE ${table} ADD retyped ${type}; UPDATE ${table} SET retyped = ${column};
       ALTER TABLE ${table} DROP ${column}; ALTER TABLE ${table} RENAME retyped TO ${column}`,
  },
};

/** `down` is a URL at which a warehouse of that engine cannot be reached. */
export const WAREHOUSES = {
  duckdb: { name: "duckdb", available: true, create: createDuckDbFile, down: "duckdb:/dev/null/warehouse.duckdb" },
  postgres: { ...POSTGRES, down: postgresUrl(1) },
  redshift: {
    name: "redshift",
    available: redshift !== null,
    create: () => createRedshiftSchemas(redshift),
    down: "redshift://127.0.0.1:1/x?s3=s3://x",
  },
};

export const EVERY_PAIR = { sources: Object.values(SOURCES), warehouses: Object.values(WAREHOUSES) };

/** To keep a run short, these sources meet only some warehouses in the long suites, unless KAKEHI_TEST_PAIRS=all. */
const USUAL = { sqlite: ["duckdb", "postgres"], mariadb: ["postgres"], mysql: ["duckdb"] };

/** Declares the same tests for each source with each warehouse. A pair whose server is missing is skipped. */
export function describePairs(title, body, only) {
  const { sources, warehouses } = { ...EVERY_PAIR, ...only };
  for (const source of sources) {
    for (const warehouse of warehouses) {
      if (!only && process.env.KAKEHI_TEST_PAIRS !== "all" && USUAL[source.name]?.includes(warehouse.name) === false)
        continue;
      const name = `${title}: ${source.name} into ${warehouse.name}`;
      describe.skipIf(!source.available || !warehouse.available)(name, () => body({ source, warehouse }));
    }
  }
}

/** For what happens in the warehouse alone, whatever the source. */
export const EVERY_WAREHOUSE = { sources: [SOURCES.postgres] };

/** The pair that needs no server. */
export const LOCAL = { source: SOURCES.sqlite, warehouse: WAREHOUSES.duckdb };
