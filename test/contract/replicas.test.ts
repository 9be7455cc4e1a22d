import { describe, expect, onTestFinished, test } from "vitest";
import { isBehind } from "../../src/engines/position.ts";
import { createPostgresDatabase, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createMysqlDatabase, startMysqlPair } from "../support/mysql.ts";
import { createProject } from "../support/project.ts";
import { eventually, runOnPostgres, startPostgres, startProxy } from "../support/servers.ts";

const TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)";
const CHANGE = "UPDATE t SET n = 2 WHERE id = 1; INSERT INTO t VALUES (4, 1)";

const projectOn = (create) =>
  createProject({ source: { create }, warehouse: WAREHOUSES.duckdb }, { t: { mode: "replace" } }, TABLE);

/** Lists both servers, each behind a switch, so that either can be the only one that answers. */
async function listBoth(p, ports) {
  const up = { primary: true, replica: true };
  const urls = {};
  for (const [name, port] of Object.entries(ports)) {
    const proxy = await startProxy(port, ({ cut }) => up[name] || !cut());
    onTestFinished(proxy.close);
    urls[name] = p.source.url.replace(/:\d+\//, `:${proxy.port}/`);
  }
  p.config.sources.main = [urls.replica, urls.primary];
  return (...names) => Object.assign(up, { primary: names.includes("primary"), replica: names.includes("replica") });
}

async function replicated(flavour, settings) {
  const pair = await startMysqlPair(flavour, settings, onTestFinished);
  const p = await projectOn(() => createMysqlDatabase(pair.ports.primary, onTestFinished));
  await pair.catchUp();
  const answering = await listBoth(p, pair.ports);
  await p.sync();
  return { p, ...pair, answering };
}

/** Stops the replica, and syncs a change that it lacks. */
async function leaveBehind({ p, onReplica, answering }) {
  await onReplica("STOP REPLICA");
  await p.source.sql(CHANGE);
  answering("primary");
  await p.sync();
  answering("replica");
}

async function expectRefused(p, message) {
  expect((await p.run()).error).toMatch(message);
  await p.expectEqual("t");
}

const GTIDS = { mariadb: [], mysql: ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"] };
const MONITOR = { mariadb: "REPLICA MONITOR", mysql: "REPLICATION CLIENT" };

describe.each(["mariadb", "mysql"])("a %s replica with GTIDs", (flavour) => {
  const served = test.skipIf(!SOURCES[flavour].available);

  served("never rolls a table back, though it takes writes and has made more than it lacks", async () => {
    const pair = await replicated(flavour, GTIDS[flavour]);
    const { p, onReplica, answering } = pair;
    await leaveBehind(pair);
    await expectRefused(p, /behind the table's last sync/);
    expect((await p.verify({ repair: true })).error).toMatch(/behind the table's last sync/);
    await onReplica(`CREATE DATABASE own; CREATE TABLE own.t (n int); ${"INSERT INTO own.t VALUES (1);".repeat(5)}`);
    await expectRefused(p, /behind the table's last sync/);

    await onReplica("SET GLOBAL read_only = 1; START REPLICA");
    await pair.catchUp();
    await p.sync();
    // The primary will never have the replica's own writes.
    answering("primary");
    await p.source.sql("DELETE FROM t WHERE id = 2");
    await p.sync();
    await p.expectEqual("t");
  });

  served("that is over five minutes behind gives way for a snapshot, or has its lag recorded", async () => {
    const { p, onReplica, answering, catchUp } = await replicated(flavour, GTIDS[flavour]);
    await p.source.sql(`GRANT ${MONITOR[flavour]} ON *.* TO reader`);
    await catchUp();
    const capture = async (name) => {
      p.config.tables = { [name]: { mode: "snapshot", from: "t" } };
      await p.sync();
      return (await p.call("status")).tables.find(({ table }) => table === name).snapshots[0];
    };
    await onReplica("STOP REPLICA; CHANGE MASTER TO MASTER_DELAY = 3600; START REPLICA");
    await p.source.sql("SET TIMESTAMP = UNIX_TIMESTAMP() - 1000");
    if (flavour === "mysql") await p.source.sql("SET original_commit_timestamp = UNIX_TIMESTAMP() * 1000000");
    await p.source.sql(CHANGE);
    await eventually(async () => expect((await onReplica("SHOW REPLICA STATUS"))[0].join()).toMatch(/_DELAY/));
    expect(await capture("preferred")).toMatchObject({ rows: 4 });
    answering("replica");
    const lagging = await capture("lagging");
    expect(lagging.rows).toBe(3);
    expect(lagging.lag_seconds).toBeGreaterThanOrEqual(999);

    // A stopped replica tells no lag. Its sessions' clock is set ahead, to an hour after its last change.
    await onReplica("STOP REPLICA; SET GLOBAL init_connect = 'SET TIMESTAMP = UNIX_TIMESTAMP() + 3600'");
    expect((await capture("stopped")).lag_seconds).toBeCloseTo(3600, -3);
    answering("replica", "primary");
    expect(await capture("passed_over")).toMatchObject({ rows: 4 });
  });
});

test.skipIf(!SOURCES.mysql.available)("a MySQL replica without GTIDs never rolls a table back", async () => {
  const pair = await replicated("mysql", []);
  const { p, onReplica } = pair;
  await onReplica("SET GLOBAL read_only = 1");
  await leaveBehind(pair);
  await expectRefused(p, /Grant REPLICATION CLIENT/);

  await p.source.sql("GRANT REPLICATION CLIENT ON *.* TO reader");
  await onReplica("SET GLOBAL read_only = 0; START REPLICA");
  await pair.catchUp();
  await p.source.sql("DELETE FROM t WHERE id = 4; UPDATE t SET n = 1");
  await pair.catchUp();
  await leaveBehind(pair);
  await expectRefused(p, /behind the table's last sync/);
  await onReplica("START REPLICA");
  await pair.catchUp();
  await p.sync();
});

test.skipIf(!postgres)("a PostgreSQL primary that is restored from an older backup is refused", async () => {
  const primary = await startPostgres(postgres.bin);
  onTestFinished(primary.destroy);
  const p = await projectOn(() => createPostgresDatabase(primary.port));
  const restored = await startPostgres(postgres.bin, { replicaOf: primary.port });
  onTestFinished(restored.destroy);
  await runOnPostgres(restored.url(), "SELECT pg_promote()");
  const answering = await listBoth(p, { primary: primary.port, replica: restored.port });
  await p.sync();
  await p.source.sql(`CREATE TABLE other AS SELECT generate_series(1, 10000); ${CHANGE}`);
  answering("primary");
  await p.sync();
  answering("replica");
  await expectRefused(p, /restored from a backup/);
  await p.sync({ adopt: true });
  expect(await p.stored("t")).toHaveLength(3);
});

test.skipIf(!postgres)("a restored primary that has written on past the last sync is compared whole", async () => {
  const primary = await startPostgres(postgres.bin);
  onTestFinished(primary.destroy);
  const p = await projectOn(() => createPostgresDatabase(primary.port));
  p.tables.t = { mode: "incremental", cursor: "id", lookback: 0, reconcile: "never" };
  const restored = await startPostgres(postgres.bin, { replicaOf: primary.port });
  onTestFinished(restored.destroy);
  await runOnPostgres(restored.url(), "SELECT pg_promote()");
  await p.source.sql(CHANGE);
  await p.sync();
  p.config.sources.main = restored.url(p.source.name);
  await runOnPostgres(p.config.sources.main, "CREATE TABLE other AS SELECT generate_series(1, 10000)");
  await p.sync();
  expect((await p.stored("t")).join(" ")).toBe("1,1 2,1 3,1");
});

test.skipIf(!SOURCES.mysql.available)("a stopped replica that was never read gives way to the next URL", async () => {
  const pair = await startMysqlPair("mysql", GTIDS.mysql, onTestFinished);
  const p = await projectOn(() => createMysqlDatabase(pair.ports.primary, onTestFinished));
  await pair.catchUp();
  const answering = await listBoth(p, pair.ports);
  await leaveBehind({ p, ...pair, answering });
  answering("replica", "primary");
  await p.sync();
  await p.expectEqual("t");
});

// Aurora cannot be run here. These imitate what its manual describes.
describe("an imitation of an Aurora reader", () => {
  async function expectGuarded(p, setLag) {
    await p.sync();
    await setLag(600_000);
    expect((await p.run()).error).toContain("replica that is behind");
    p.config.tables = { t: p.tables.t, history: { mode: "snapshot", from: "t" } };
    await p.sync({ select: ["history"] });
    const { snapshots } = (await p.call("status")).tables.find(({ table }) => table === "history");
    expect(snapshots[0].lag_seconds).toBe(600);
    await setLag(20);
    await p.sync();
  }

  test.skipIf(!postgres)("for PostgreSQL is refused while its lag reaches back before the last sync", async () => {
    const p = await projectOn(SOURCES.postgres.create);
    const refusing = (name) =>
      `CREATE FUNCTION ${name}() RETURNS pg_lsn LANGUAGE plpgsql AS 'BEGIN RAISE SQLSTATE ''0A000''; END';`;
    await p.source.sql(`ALTER DATABASE ${p.source.name} SET search_path = public, pg_catalog;
      ${["pg_current_wal_lsn", "pg_last_wal_receive_lsn", "pg_last_wal_replay_lsn"].map(refusing).join("")}
      CREATE TABLE status (server_id text, replica_lag_in_msec float4); INSERT INTO status VALUES ('writer', NULL), ('other', 5);
      CREATE FUNCTION aurora_replica_status() RETURNS SETOF status LANGUAGE sql AS 'TABLE status';
      CREATE FUNCTION aurora_db_instance_identifier() RETURNS text LANGUAGE sql AS $$SELECT 'reader'$$;
      CREATE FUNCTION pg_is_in_recovery() RETURNS boolean LANGUAGE sql AS 'SELECT count(*) > 2 FROM status'`);
    await expectGuarded(p, (ms) =>
      p.source.sql(`DELETE FROM status WHERE server_id = 'reader'; INSERT INTO status VALUES ('reader', ${ms})`),
    );
  });

  test.skipIf(!SOURCES.mysql.available)("for MySQL is refused likewise", async () => {
    const p = await projectOn(SOURCES.mysql.create);
    await p.source.sql("CREATE TABLE hosts (server_id text, replica_lag_in_milliseconds double)");
    let replaced = {};
    const proxy = await startProxy(p.source.port, ({ chunk, toServer }) => {
      for (const [name, imitation] of toServer ? Object.entries(replaced) : [])
        if (chunk.includes(name)) chunk.write(imitation.padEnd(name.length), chunk.indexOf(name));
    });
    onTestFinished(proxy.close);
    p.config.sources.main = p.source.url.replace(`:${p.source.port}/`, `:${proxy.port}/`);
    await expectGuarded(p, (ms) => {
      replaced = {
        "@@innodb_read_only": "1",
        "@@aurora_server_id": "'reader'",
        "information_schema.replica_host_status": "hosts",
      };
      return p.source.sql(`DELETE FROM hosts; INSERT INTO hosts VALUES ('other', 5), ('reader', ${ms})`);
    });
  });
});

const [A, B] = ["a", "b"].map((digit) => [8, 4, 4, 4, 12].map((length) => digit.repeat(length)).join("-"));
const at = (gtids, own = "9") => ({ system: "gtid", gtids, own });

test.each([
  ["one domain ahead and another behind", at("0-1-90,1-2-4"), at("0-1-10,1-2-5"), true],
  ["a later primary's transactions", at("0-2-11"), at("0-1-10"), false],
  ["a promoted replica that has all of its primary's", at("0-1-10,0-9-20"), at("0-1-10"), false],
  ["one UUID ahead and another behind", at(`${A}:1-90,${B}:1-4`), at(`${A}:1-10,${B}:1-5`), true],
  ["a gap", at(`${A}:1-4:6-90`), at(`${A}:1-10`), true],
  ["the same gap", at(`${A}:1-4:6-90`), at(`${A}:1-4:7`), false],
  ["a new primary's UUID", at(`${B}:1-90`), at(`${A}:1,${B}:1-10`), true],
  ["a tag", at(`${A}:1-90:job:1`), at(`${A}:1-10:job:1-2`), true],
  ["another cluster", at(`${A}:1`), at(`${B}:1-10`), false],
  ["fewer than 0.1.0 counted in MariaDB", at("0-1-5,0-2-9"), { system: "gtid 0", offset: "10" }, true],
  ["as many as 0.1.0 counted in MariaDB", at("0-1-6,1-1-4"), { system: "gtid 0", offset: "10" }, false],
  ["fewer than 0.1.0 counted in MySQL", at(`${A}:1,${B}:1-8`), { system: `gtid ${B}`, offset: "10" }, true],
  ["another cluster than 0.1.0 counted", at(`${A}:1`), { system: `gtid ${B}`, offset: "10" }, false],
])("whether a position is behind: %s", (_, position, stored, behind) => {
  expect(isBehind(position, stored)).toBe(behind);
});
