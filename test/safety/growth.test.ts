import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LOCAL, postgres, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

const STOCK =
  "CREATE TABLE stock (id integer PRIMARY KEY, hour integer, note text); INSERT INTO stock VALUES (1, 0, 'a'), (2, 0, 'b')";
const timeOf = (hour) => new Date(Date.UTC(2026, 2, 1, hour)).toISOString();
const engines = { ...LOCAL, warehouse: WAREHOUSES.postgres };

async function spool(p, first, end) {
  for (let hour = first; hour < end; hour++) {
    await p.source.sql(`UPDATE stock SET hour = ${hour} WHERE id = 1`);
    expect((await p.run({ at: timeOf(hour), warehouseDown: true })).status).toBe("spooled");
  }
}

/** A query's rows, and the number of tables that the server had to open for it. */
async function opening(p, sql) {
  const reader = await p.warehouse.connect();
  const rows = await reader.rows(`BEGIN; ${sql}`);
  const [[locks]] = await reader.rows(
    "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384",
  );
  await reader.rows("COMMIT");
  return [rows, Number(locks)];
}

describe.skipIf(!postgres)("a long history in PostgreSQL", () => {
  const HOURS = 260;

  test.each(["series", "delta"])("is read without opening every slot, and can still be changed: %s", async (layout) => {
    const p = await createProject(engines, { stock: { mode: "snapshot", every: "hour", layout } }, STOCK);
    await spool(p, 0, 130);
    await p.source.sql("ALTER TABLE stock ADD price integer DEFAULT 5");
    await spool(p, 130, HOURS);
    const now = { at: timeOf(HOURS - 1) };
    await p.sync(now);
    const hourAt = (hour) => `SELECT hour, price FROM original.stock WHERE id = 1 AND _slot = '${timeOf(hour)}'`;
    for (const [sql, row] of [
      [hourAt(7), ["7", null]],
      [hourAt(140), ["140", "5"]],
      ["SELECT hour, price FROM original.stock__latest WHERE id = 1", ["259", "5"]],
    ]) {
      const [rows, opened] = await opening(p, sql);
      expect(rows).toEqual([row]);
      expect(opened).toBeLessThan(70);
    }
    const [[definition]] = await p.warehouse.sql("SELECT pg_get_viewdef('original.stock')");
    expect(definition.split("UNION ALL").length).toBeLessThan(110);
    const totals = () => p.stored("stock", "count(*), count(DISTINCT _slot), count(DISTINCT _captured_at), sum(hour)");
    expect(await totals()).toEqual([["520", "260", "260", String((259 * 260) / 2)]]);

    await p.source.sql("ALTER TABLE stock ADD shelf text");
    await p.sync({ ...now, backfill: timeOf(7).slice(0, 16), retake: true });
    expect(await p.warehouse.sql(hourAt(7))).toEqual([["259", "5"]]);
    expect((await p.call("erase", { table: "stock", key: "2", yes: true })).tables[0].rows.slots).toBe(HOURS);
    p.tables.stock.exclude_columns = ["note"];
    expect((await p.call("drop", { table: "stock", column: "note", yes: true })).tables[0]).toMatchObject({
      error: undefined,
      places: { slots: HOURS },
    });
    expect((await opening(p, hourAt(8)))[1]).toBeLessThan(110);
    expect(await totals()).toEqual([["260", "260", "259", String((259 * 260) / 2 + 252)]]);

    p.tables.stock.retention = { hourly: 3 };
    expect((await p.call("compact", { ...now, allowShrink: true })).ok).toBe(true);
    expect(await p.objects("original_history")).toHaveLength(layout === "series" ? 3 : 1);
    expect(await p.stored("stock__latest", "hour")).toEqual([["259"]]);
  });

  test("waits once for an open BI transaction, however many captures are in the spool", async () => {
    const p = await createProject(engines, { stock: { mode: "snapshot", every: "hour" } }, STOCK);
    p.config.warehouse = { url: p.warehouse.url, lock_wait: "1 second" };
    await p.sync({ at: timeOf(0) });
    await spool(p, 1, 11);
    const reader = await p.warehouse.connect();
    await reader.rows("BEGIN; SELECT count(*) FROM original.stock");
    const watcher = await p.warehouse.connect();
    const waiting = new Set();
    const watch = setInterval(async () => {
      const sql = "SELECT virtualtransaction FROM pg_locks WHERE NOT granted AND relation = 'original.stock'::regclass";
      for (const [transaction] of await watcher.rows(sql)) waiting.add(transaction);
    }, 50);
    const result = await p.run({ at: timeOf(10) }).finally(() => clearInterval(watch));
    expect([result.status, waiting.size]).toEqual(["spooled", 1]);
    expect(result.error).toContain("10 captures from");
    await reader.rows("COMMIT");
    await p.sync({ at: timeOf(10) });
    expect(readdirSync(join(p.folder, ".kakehi/spool"))).toEqual([]);
    expect(await p.stored("stock", "count(*)")).toEqual([["22"]]);
  });
});
