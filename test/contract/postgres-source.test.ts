import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { createPostgresDatabase, describePairs, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";
import { PASSWORD, postgresUrl, runOnPostgres, startPostgres, startProxy } from "../support/servers.ts";

const ORDERS = `CREATE TABLE orders (id integer PRIMARY KEY, secret text, updated_at timestamptz);
  INSERT INTO orders VALUES (1, 'a', '2024-03-01 08:00+00'), (2, 'b', '2024-03-01 12:00+00')`;

/** Reads the project's source as a new user with only these grants. */
async function readAs(p, grants) {
  const user = `reader_${randomBytes(4).toString("hex")}`;
  await p.source.sql(`CREATE ROLE ${user} LOGIN PASSWORD '${PASSWORD}'; GRANT ${grants} TO ${user}`);
  p.config.sources.main = postgresUrl(postgres.port, p.source.name, user);
}

describePairs(
  "a PostgreSQL source",
  (engines) => {
    test("gives partitions, children, generated columns, views and other schemas", async () => {
      const p = await createProject(
        engines,
        { "*": { mode: "replace" }, archived: { mode: "replace", from: "old.Items" } },
        `CREATE TABLE parted (n integer, twice integer GENERATED ALWAYS AS (n * 2) STORED) PARTITION BY RANGE (n);
         CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF parted DEFAULT;
         INSERT INTO parted VALUES (1), (9); CREATE TABLE parent (n integer); CREATE TABLE child () INHERITS (parent);
         INSERT INTO child VALUES (3); CREATE VIEW seen AS SELECT n FROM parted; CREATE MATERIALIZED VIEW kept AS SELECT 1 AS n;
         CREATE SCHEMA old; CREATE TABLE old."Items" AS SELECT 4 AS n`,
      );
      await p.sync();
      expect(await p.objects("original")).toEqual(["archived", "child", "kept", "parent", "parted", "seen"]);
      for (const table of ["parted", "parent", "seen", "kept"]) await p.expectEqual(table);
    });

    test.each([
      ["with a key", { key: "id" }],
      ["without one", { append_only: true, exclude_columns: "id" }],
    ])("a commit that is later than the lookback arrives once, for a plain user, %s", async (_, options) => {
      const p = await createProject(
        engines,
        { orders: { mode: "incremental", cursor: "updated_at", reconcile: "never", ...options } },
        ORDERS,
      );
      await readAs(p, "SELECT ON orders");
      const slow = await p.source.connect();
      await slow.rows("BEGIN");
      await p.sync();
      await slow.rows("INSERT INTO orders VALUES (3, 'late', '2024-03-01 08:00+00')");
      await p.sync();
      await slow.rows("COMMIT");
      expect(await p.sync()).toMatchObject({ inserted: 1, cursor_missed: 1 });
      await p.sync();
      await p.expectEqual("orders", "secret, updated_at");
    });

    test("a row that commits during a read comes with the next run", async () => {
      const p = await createProject(
        engines,
        { orders: { mode: "incremental", cursor: "updated_at", reconcile: "never", lookback: "0 s" } },
        ORDERS,
      );
      let writing = null;
      const onEvent = ({ type }) => {
        if (type === "progress") writing ??= p.source.sql("INSERT INTO orders VALUES (3, 'c', '2024-03-01 12:00+00')");
      };
      await p.sync({ onEvent });
      await writing;
      await p.sync();
      await p.expectEqual("orders");
    });
  },
  { sources: [SOURCES.postgres] },
);

describePairs(
  "a PostgreSQL source",
  (engines) => {
    const waiting = (p) =>
      expect
        .poll(
          () =>
            p.source.sql(
              "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
            ),
          { timeout: 30_000 },
        )
        .toEqual([["1"]]);

    async function syncWhileRefilled(p) {
      const owner = await p.source.connect();
      await owner.rows("BEGIN; TRUNCATE orders; INSERT INTO orders VALUES (7, 'new', NULL)");
      const running = p.sync();
      await waiting(p);
      await owner.rows("COMMIT");
      await running;
    }

    test.each([{ mode: "snapshot" }, { mode: "replace", query: "SELECT * FROM orders" }])(
      "that is truncated and refilled is never read as empty: %j",
      async (options) => {
        const p = await createProject(engines, { orders: options }, ORDERS);
        await syncWhileRefilled(p);
        await p.expectEqual("orders", "id");
      },
    );

    test("that is read through column grants is not read as empty either", async () => {
      const p = await createProject(engines, { orders: { mode: "snapshot", exclude_columns: "secret" } }, ORDERS);
      await readAs(p, "SELECT (id, updated_at) ON orders");
      await syncWhileRefilled(p);
      await p.expectEqual("orders", "id");
    });

    test("is read where the functions of its log are refused, as Aurora is reported to", async () => {
      const p = await createProject(engines, { orders: { mode: "incremental", cursor: "updated_at" } }, ORDERS);
      await p.source.sql(`ALTER DATABASE ${p.source.name} SET search_path = public, pg_catalog;
        CREATE FUNCTION pg_current_wal_lsn() RETURNS pg_lsn LANGUAGE plpgsql AS 'BEGIN RAISE SQLSTATE ''55000''; END'`);
      await p.sync();
      await p.source.sql("DELETE FROM orders WHERE id = 1");
      expect((await p.sync()).deleted).toBe(1);
    });

    test("with what newer servers have: infinite intervals, a time limit and an unchecked NOT NULL", async ({
      skip,
    }) => {
      const p = await createProject(engines, { t: { mode: "replace" } }, "CREATE TABLE t (id integer, span interval)");
      skip(Number(await p.source.sql("SHOW server_version_num")) < 180_000);
      await p.source.sql(`INSERT INTO t VALUES (1, 'infinity'), (NULL, '-infinity');
        ALTER TABLE t ADD UNIQUE (id), ADD NOT NULL id NOT VALID; ALTER DATABASE ${p.source.name} SET transaction_timeout = 1000`);
      expect((await p.run()).error).toMatch(/the value "infinity" .* does not fit interval/);
      p.tables.t = { mode: "replace", columns: { span: "text" }, where: "pg_sleep(0.6) IS NOT NULL" };
      await p.sync();
      expect(await p.stored("t", "span")).toEqual([["-infinity"], ["infinity"]]);
      expect(await p.verify()).toMatchObject({ missing: 0, extra: 0, changed: 0 });
      p.tables.t.key = "id";
      expect((await p.run()).error).toContain("has a NULL key");
    });

    test("whose column changes type during the run is not misread", async () => {
      const p = await createProject(engines, { t: { mode: "replace" } }, "CREATE TABLE t AS SELECT 5::bigint AS n");
      const owner = await p.source.connect();
      await owner.rows("BEGIN; ALTER TABLE t ALTER n TYPE float8");
      const running = p.sync();
      await waiting(p);
      await owner.rows("COMMIT");
      await running;
      await p.expectEqual("t");
    });

    test("gives the snapshots of one run at one point in time", async () => {
      const p = await createProject(
        engines,
        {
          a: { mode: "snapshot" },
          missing: { mode: "snapshot" },
          broken: { mode: "snapshot", from: "a", where: "1 / (n - 1) = 0" },
          b: { mode: "snapshot" },
        },
        "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 1 AS n",
      );
      let writing = null;
      const onEvent = ({ type }) => {
        if (type === "progress") writing ??= p.source.sql("UPDATE a SET n = 2; UPDATE b SET n = 2");
      };
      expect((await p.call("run", { onEvent })).tables.map(({ status }) => status)).toEqual([
        "ok",
        "failed",
        "failed",
        "ok",
      ]);
      await writing;
      expect(await p.stored("b", "n")).toEqual([["1"]]);
    });

    test("never filters rows by row security, and never hides a column that is not granted", async () => {
      const p = await createProject(engines, { orders: { mode: "replace" } }, ORDERS);
      await readAs(p, "SELECT (id, updated_at) ON orders");
      expect((await p.run()).error).toMatch(/permission denied.*Grant/);
      p.tables.orders.exclude_columns = "secret";
      await p.sync();
      await p.source.sql(
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON orders USING (id = 1)",
      );
      expect((await p.run()).error).toMatch(/row-level security.*BYPASSRLS/);
      expect(await p.stored("orders")).toHaveLength(2);
    });

    test("is never written to", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "replace", query: "SELECT nextval('numbers')" } },
        "CREATE SEQUENCE numbers",
      );
      expect((await p.run()).error).toContain("read-only transaction");
    });

    test("reads a large table over several connections, each row once, and rides out a cut connection", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "replace" } },
        `CREATE UNLOGGED TABLE t (n integer, pad text) WITH (fillfactor = 10); ${fill("t", 17_000, "n, repeat('x', 700)")}; ANALYZE t`,
      );
      let [copies, bytes] = [0, 0];
      const proxy = await startProxy(postgres.port, ({ chunk, toServer, cut }) => {
        if (toServer && chunk.includes("COPY (")) copies++;
        bytes += chunk.length;
        if (bytes > 5e6 && bytes - chunk.length <= 5e6) cut();
      });
      onTestFinished(proxy.close);
      p.config.sources.main = postgresUrl(proxy.port, p.source.name);
      expect((await p.sync()).inserted).toBe(17_000);
      expect(copies).toBeGreaterThanOrEqual(4);
      await p.expectEqual("t", "count(DISTINCT n), sum(length(pad))");
    });

    test("fails over along its URLs, and a replica that is behind never rolls a table back", async () => {
      const primary = await startPostgres(postgres.bin);
      onTestFinished(primary.destroy);
      const source = { create: () => createPostgresDatabase(primary.port) };
      const p = await createProject({ ...engines, source }, { orders: { mode: "replace" } }, ORDERS);
      const replica = await startPostgres(postgres.bin, { replicaOf: primary.port });
      onTestFinished(replica.destroy);
      await runOnPostgres(replica.url(), "SELECT pg_wal_replay_pause()");
      await p.source.sql("INSERT INTO orders VALUES (3, 'c', NULL)");
      p.config.sources.main = [postgresUrl(1), p.source.url];
      await p.sync();

      p.config.sources.main = replica.url(p.source.name);
      expect((await p.run()).error).toContain("replica that is behind");
      p.config.sources.main = [replica.url(p.source.name), p.source.url];
      await p.sync();
      await p.expectEqual("orders");

      p.config.tables = { history: { mode: "snapshot", from: "orders" } };
      await p.source.sql("DELETE FROM orders");
      await p.sync();
      expect((await p.call("status")).tables[0].snapshots[0]).toMatchObject({ rows: 2 });
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb] },
);
