import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describePairs, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";
import { postgresUrl, startProxy } from "../support/servers.ts";

const ORDERS = `CREATE TABLE orders (id integer PRIMARY KEY, status varchar(20), updated_at timestamp NULL);
  ${fill("orders", 200, "n, 'new', '2024-01-01 00:00:00'")}; UPDATE orders SET updated_at = '2024-02-01 00:00:00' WHERE id > 195`;

const tables = () => ({
  series: { mode: "snapshot", from: "orders", retention: { daily: 2 } },
  delta: { mode: "snapshot", from: "orders", layout: "delta", retention: { daily: 2 } },
  copy: { mode: "replace", from: "orders", after: "SELECT 42" },
  orders: { mode: "incremental", cursor: "updated_at", reconcile: "never" },
  checked: { mode: "incremental", from: "orders", cursor: "updated_at" },
});

const byTable = (report) => Object.fromEntries(report.tables.map((table) => [table.table, table]));
const actions = (report) => report.tables.map(({ steps, error }) => error ?? steps.map(({ action }) => action).join());

describePairs("plan", (engines) => {
  test("before the first run, it makes nothing", async () => {
    const p = await createProject(engines, tables(), ORDERS);
    const before = readdirSync(p.folder);
    const report = await p.call("plan");
    expect(actions(report)).toEqual(["capture", "capture", "load,after", "load", "load"]);
    expect(report.tables.map(({ rows }) => rows)).toEqual(Array(5).fill(200));
    expect(report.sql[0].sql).toContain("CREATE SCHEMA");
    expect(readdirSync(p.folder)).toEqual(before);
    expect(await p.objects("kakehi_state")).toEqual([]);
  });

  test("it shows the rows to scan, the columns to change and the slots to expire, and changes nothing", async () => {
    const p = await createProject(engines, tables(), ORDERS);
    for (const at of ["2026-03-01", "2026-03-02"]) await p.sync({ at });
    const state = async () => [
      await p.stored("kakehi_state.tables"),
      await p.stored("kakehi_state.snapshots"),
      await p.stored("kakehi_state.runs"),
    ];
    const before = await state();
    const quiet = await p.call("plan", { at: "2026-03-02" });
    expect(actions(quiet)).toEqual(["nothing", "nothing", "replace,after", "merge", "reconcile"]);
    expect(byTable(quiet).orders.rows).toBe(5);
    await p.source.sql("ALTER TABLE orders ADD note varchar(5)");
    const { series, delta, orders } = byTable(await p.call("plan", { at: "2026-03-03" }));
    for (const table of [series, delta])
      expect(table).toMatchObject({ error: undefined, expires: { slots: ["2026-03-01"] } });
    expect(orders).toMatchObject({
      steps: [{ action: "refresh" }],
      changes: [expect.stringContaining('"note" is added')],
    });
    expect(await state()).toEqual(before);
    expect(await p.stored("series", "count(*)")).toEqual([["400"]]);
  });

  test("it foresees a refusal, and the rows that retention would remove", async () => {
    const { copy, orders } = tables();
    const p = await createProject(engines, { copy, orders }, ORDERS);
    await p.sync({ at: "2024-02-02" });
    copy.where = "id < 5";
    orders.retention = { column: "updated_at", for: "10 days" };
    const report = await p.call("plan", { at: "2024-02-02" });
    expect(report).toMatchObject({
      ok: false,
      tables: [{ error: expect.stringContaining("196 of the table's 200") }, { expires: { rows: 195 } }],
    });
    expect(existsSync(join(p.folder, ".kakehi"))).toBe(false);
  });
});

test.skipIf(!postgres)("the statements of a plan are those that the run then sends", async () => {
  const p = await createProject({ source: SOURCES.postgres, warehouse: WAREHOUSES.postgres }, tables(), ORDERS);
  let sent = "";
  const proxy = await startProxy(postgres.port, ({ chunk, toServer }) => {
    if (toServer) sent += chunk;
  });
  onTestFinished(proxy.close);
  p.config.warehouse = postgresUrl(proxy.port, p.warehouse.name);
  const plain = (sql) => sql.replace(/stage_\w+/g, "stage").replace(/\s+/g, " ");
  for (const [day, at] of ["2026-03-01", "2026-03-02", "2026-03-03"].entries()) {
    await p.source.sql(`UPDATE orders SET status = 'day ${day}' WHERE id = 200; DELETE FROM orders WHERE id = ${day};
      INSERT INTO orders VALUES (${300 + day}, 'new', '2024-02-01')`);
    const report = await p.call("plan", { at });
    sent = "";
    await p.sync({ at });
    // Which buckets differ is only known to the run.
    const planned = [report, ...report.tables]
      .flatMap(({ sql }) => sql)
      .filter(({ on, sql }) => on === "warehouse" && !sql.includes("…"));
    expect(planned.length).toBeGreaterThan(15);
    expect(planned.map(({ sql }) => plain(sql)).filter((sql) => !plain(sent).includes(sql))).toEqual([]);
  }
});
