import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { startStandIn } from "../standin/server.ts";
import { postgres, s3 as sharedS3, WAREHOUSES } from "../support/engines.ts";
import { tempFolder } from "../support/project.ts";
import { s3Client, startS3 } from "../support/s3.ts";
import { connectPostgres, postgresUrl, runOnPostgres, startPostgres, startProxy } from "../support/servers.ts";

export const [ACCOUNTS, KEPT_SLOTS, KEPT_DAYS] = [1200, 5, 4];

/**
 * Every transaction on `accounts` keeps the number of its positive ids, and their balances' sum at zero, so a reader
 * can tell a whole table from any other. Row 0 holds the day, and negative ids are there to be erased.
 */
const SCHEMA = `CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint, pad varchar(1000), updated_at timestamptz DEFAULT now());
  INSERT INTO accounts SELECT n, 0, repeat(md5(n::text), 30) FROM generate_series(0, ${ACCOUNTS}) AS n;
  CREATE TABLE events (id serial PRIMARY KEY, day date, updated_at timestamptz DEFAULT clock_timestamp());
  CREATE SEQUENCE ids START ${ACCOUNTS + 1}`;

const SOME = "(SELECT id FROM accounts WHERE id > 0 ORDER BY random() LIMIT 1)";
const WRITES = [
  `UPDATE accounts SET balance = balance + 7, updated_at = now() WHERE id = ${SOME}; UPDATE accounts SET balance = balance - 7 WHERE id = ${SOME}`,
  `UPDATE accounts SET id = nextval('ids'), updated_at = now() WHERE id = ${SOME}`,
  "INSERT INTO events (day) SELECT DATE '2026-01-01' + balance::integer FROM accounts WHERE id = 0",
];

const snapshot = { mode: "snapshot", from: "accounts", retention: { daily: KEPT_SLOTS } };
const TABLES = {
  series: snapshot,
  delta: { ...snapshot, layout: "delta" },
  copy: { mode: "replace", from: "accounts" },
  merged: { mode: "incremental", from: "accounts", cursor: "updated_at" },
  log: {
    mode: "incremental",
    query: "SELECT * FROM events",
    cursor: "updated_at",
    append_only: true,
    reconcile: "never",
  },
  aging: {
    mode: "incremental",
    from: "events",
    cursor: "updated_at",
    retention: { column: "day", for: `${KEPT_DAYS} days` },
  },
};

/** So that the replica can still catch up after the primary has restarted. */
const KEEPING_WAL = { fsync: "off", wal_keep_size: "256MB" };

/** A proxy whose `tamper`, while it is set, sees each chunk as `startProxy` has it. */
async function tamperable(port) {
  const link = { tamper: undefined };
  const proxy = await startProxy(port, (passing) => link.tamper?.(passing));
  onTestFinished(proxy.close);
  return Object.assign(link, { port: proxy.port });
}

async function ownPostgres(options) {
  const server = await startPostgres(postgres.bin, options);
  onTestFinished(server.destroy);
  return server;
}

async function createWarehouse(engine, folder) {
  if (engine === "duckdb") return WAREHOUSES.duckdb.create(folder);
  const server = await ownPostgres();
  if (engine === "postgres") {
    const link = await tamperable(server.port);
    return { server, link, url: postgresUrl(link.port), sql: (sql) => runOnPostgres(server.url(), sql) };
  }
  const s3 = sharedS3 ?? (await startS3());
  if (s3.destroy) onTestFinished(s3.destroy);
  const standIn = await startStandIn({ postgresPort: server.port, s3: s3Client(s3.env) });
  onTestFinished(standIn.close);
  const [link, s3Link] = await Promise.all(
    [standIn.url, s3.env.AWS_ENDPOINT_URL].map((url) => tamperable(Number(new URL(url).port))),
  );
  const prefix = `${s3.url}/faults-${server.port}`;
  return {
    server,
    link,
    s3: {
      link: s3Link,
      direct: s3.env,
      prefix,
      env: { ...s3.env, AWS_ENDPOINT_URL: `http://127.0.0.1:${s3Link.port}` },
    },
    url: `${standIn.url.replace(/:\d+\//, `:${link.port}/`)}?s3=${prefix}`,
    sql: (sql) => runOnPostgres(standIn.backdoor, sql),
  };
}

/** A source with a replica, a warehouse, a proxy in front of each, and a config that uses every mode. */
export async function createWorld(engine, random) {
  const folder = tempFolder();
  const [primary, warehouse] = await Promise.all([
    ownPostgres({ settings: KEEPING_WAL }),
    createWarehouse(engine, folder),
  ]);
  await runOnPostgres(primary.url(), SCHEMA);
  const replica = await ownPostgres({ replicaOf: primary.port });
  const link = await tamperable(primary.port);
  const source = {
    server: primary,
    replica,
    link,
    url: postgresUrl(link.port),
    sql: (sql) => runOnPostgres(source.server.url(), sql),
  };
  const stall_timeout = "2 seconds";
  mkdirSync(join(folder, "tmp"));
  return {
    engine,
    folder,
    source,
    warehouse,
    day: 0,

    /** Writes the config, with other URLs where they are given. */
    configure({ sourceUrl = source.url, warehouseUrl = warehouse.url } = {}) {
      const config = {
        warehouse: { url: warehouseUrl, stall_timeout },
        sources: { main: { url: sourceUrl, stall_timeout } },
        tables: TABLES,
      };
      writeFileSync(join(folder, "kakehi.yaml"), stringify(config));
    },

    /** Writes to the source, through its restarts, until the returned function is called. */
    startWriter() {
      let writing = true;
      const done = (async () => {
        let connection = null;
        // It slows down, so that a long fault does not change enough rows to meet the shrink guard.
        for (let count = 0; writing; await sleep(count++ < 150 ? 15 : 300)) {
          connection ??= await connectPostgres(source.server.url()).catch(() => undefined);
          connection = await connection?.rows(random.pick(WRITES)).then(
            () => connection,
            () => undefined,
          );
        }
        await connection?.close();
      })();
      return () => {
        writing = false;
        return done;
      };
    },
  };
}
