import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { describe, expect, onTestFinished, test } from "vitest";
import { PostgresWarehouse } from "../../src/engines/postgres/warehouse.ts";
import { describePairs, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";
import { eventually, postgresUrl, runOnPostgres, startPostgres, startProxy } from "../support/servers.ts";

/** Reading `t` stops half-way, with parts already loaded, for as long as the gate is shut. */
const GATED = `CREATE TABLE rows (id integer PRIMARY KEY, pad text); ${fill("rows", 4000, "n, repeat('a', 1000)")};
  CREATE VIEW t AS SELECT id, pad || CASE WHEN id = 3500 THEN pg_advisory_xact_lock_shared(1)::text ELSE '' END AS pad FROM rows`;

async function startAndHold(p, ...args) {
  await p.source.sql("SELECT pg_advisory_lock(1)");
  const started = p.start("run", ...args);
  const held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
  await eventually(async () => expect(await p.source.sql(held)).toEqual([["1"]]));
  return { ...started, release: () => p.source.sql("SELECT pg_advisory_unlock(1)") };
}

describePairs(
  "an interrupted run",
  (engines) => {
    const INCREMENTAL = { mode: "incremental", key: "id", cursor: "id" };

    test.each([
      ["SIGKILL", null, { mode: "replace" }, []],
      ["SIGKILL", null, INCREMENTAL, ["--full-refresh"]],
      ["SIGKILL", null, { mode: "snapshot" }, ["--retake"]],
      ["SIGINT", 130, { mode: "replace" }, []],
      ["SIGTERM", 143, { mode: "snapshot" }, ["--retake"]],
    ])("%s (exit %s) leaves the old rows, and the next run finishes: %j", async (signal, code, options, flags) => {
      const p = await createProject(engines, { t: options }, GATED);
      await p.sync();
      await p.source.sql("UPDATE rows SET pad = repeat('b', 1000)");
      const { child, done, release } = await startAndHold(p, ...flags);
      child.kill(signal);
      expect((await done).code).toBe(code);
      await release();
      expect(await p.stored("t", "count(*), min(left(pad, 1)), max(left(pad, 1))")).toEqual([["4000", "a", "a"]]);
      expect((await p.start("run", ...flags).done).code).toBe(0);
      await p.expectEqual("t", "id, pad");
      expect(await p.objects("kakehi_staging")).toEqual([]);
      expect(readdirSync(p.folder).filter((name) => name.includes("parts"))).toEqual([]);
    });

    test("a second run waits for the first, or reports locked", async () => {
      const p = await createProject(engines, { t: { mode: "replace" } }, GATED);
      const first = await startAndHold(p);
      const patient = p.start("run");
      await eventually(() => expect(patient.output.stderr).toContain("Waiting for up to"));
      p.config.warehouse = { url: p.warehouse.url, lock_wait: "1 second" };
      const hasty = await p.start("run", "--json").done;
      expect([hasty.code, JSON.parse(hasty.stdout).tables[0].status]).toEqual([1, "locked"]);
      await first.release();
      expect([(await first.done).code, (await patient.done).code]).toEqual([0, 0]);
      await p.expectEqual("t");
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);

const STOCK = "CREATE TABLE stock (id integer PRIMARY KEY, quantity integer); INSERT INTO stock VALUES (1, 10)";
const inSpool = (p) =>
  existsSync(join(p.folder, ".kakehi/spool"))
    ? readdirSync(join(p.folder, ".kakehi/spool")).filter((name) => name[0] !== ".")
    : [];

test("a DuckDB file that another program holds is named, and the capture is spooled", async () => {
  const p = await createProject(
    { source: SOURCES.sqlite, warehouse: WAREHOUSES.duckdb },
    { stock: { mode: "snapshot" } },
    STOCK,
  );
  p.tables.copy = { mode: "replace", from: "stock" };
  p.config.warehouse = { url: p.warehouse.url, lock_wait: "2 seconds" };
  const holder = await DuckDBInstance.create(p.warehouse.path);
  const { code, stdout } = await p.start("run", "--json").done.finally(() => holder.closeSync());
  expect(code).toBe(1);
  const error = expect.stringMatching(new RegExp(`locked by .*PID ${process.pid}.*close it there`));
  expect(JSON.parse(stdout).tables).toMatchObject([
    { status: "spooled", error },
    { status: "locked", error },
  ]);
});

describe.skipIf(!postgres)("a PostgreSQL warehouse that fails", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.postgres };

  test("stopped: the rows are captured, and load into their slot after its restart", async () => {
    const server = await startPostgres(postgres.bin);
    onTestFinished(server.destroy);
    const warehouse = { create: () => ({ url: server.url(), sql: (sql) => runOnPostgres(server.url(), sql) }) };
    const p = await createProject({ ...engines, warehouse }, { stock: { mode: "snapshot" } }, STOCK);
    p.tables.changes = { mode: "snapshot", from: "stock", layout: "delta" };
    await p.sync({ at: "2026-03-01" });
    await server.stop();
    await p.source.sql("UPDATE stock SET quantity = 20");
    expect((await p.call("run", { at: "2026-03-02" })).tables.map(({ status }) => status)).toEqual([
      "spooled",
      "spooled",
    ]);
    await p.source.sql("UPDATE stock SET quantity = 30");
    await server.start();
    await p.sync({ at: "2026-03-03" });
    for (const table of ["stock", "changes"]) {
      expect(await p.stored(table, "_slot, quantity")).toEqual([
        ["2026-03-01", "10"],
        ["2026-03-02", "20"],
        ["2026-03-03", "30"],
      ]);
    }
  });

  test.each(["", "COPY ", "COMMIT"])(
    "hanging from %j on: the capture reaches the spool while it still hangs",
    async (trigger) => {
      const p = await createProject(engines, { stock: { mode: "snapshot" } }, STOCK);
      let [loading, hanging] = [false, false];
      const proxy = await startProxy(postgres.port, ({ chunk, toServer }) => {
        loading ||= trigger === "" || (toServer && chunk.includes("COPY "));
        const passes = !hanging;
        hanging ||= loading && toServer && chunk.includes(trigger);
        return passes;
      });
      onTestFinished(proxy.close);
      p.config.warehouse = postgresUrl(proxy.port, p.warehouse.name);
      const { child, done } = p.start("run");
      await eventually(() => expect(inSpool(p)).toHaveLength(1));
      expect(child.exitCode).toBeNull();
      child.kill("SIGKILL");
      await done;
      await p.source.sql("UPDATE stock SET quantity = 99");
      p.config.warehouse = p.warehouse.url;
      await p.sync();
      expect(await p.stored("stock", "quantity")).toEqual([["10"]]);
      expect(inSpool(p)).toEqual([]);
    },
  );
});

test.skipIf(!postgres)(
  "DDL gives way to a reader that waits for its transaction, and does not wait for that reader in turn",
  async () => {
    const { url, connect } = await WAREHOUSES.postgres.create();
    const warehouse = new PostgresWarehouse({
      url,
      folder: ".",
      signal: new AbortController().signal,
      lock_wait: { count: 20, unit: "seconds" },
    });
    onTestFinished(() => warehouse.close());
    const reader = await connect();
    await reader.rows("CREATE TABLE a (n integer); CREATE TABLE b (n integer)");
    // The reader's own look for a deadlock comes too late to help, as it often does by chance.
    await reader.rows("SET deadlock_timeout = '60s'; BEGIN; SELECT * FROM b");
    let reading = null;
    const altering = warehouse.transaction(async (tx) => {
      await tx.alter("ALTER TABLE a ADD m integer");
      reading = reader.rows("SELECT count(*) FROM a");
      await tx.alter("ALTER TABLE b ADD m integer");
    });
    await expect(altering).rejects.toMatchObject({ transient: true, message: expect.stringContaining("deadlock") });
    expect(await reading).toEqual([["0"]]);
  },
);
