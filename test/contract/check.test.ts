import { expect, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

describePairs("check", (engines) => {
  test("gives every problem at once, and makes nothing", async () => {
    const tables = {
      t: { mode: "incremental", cursor: "updated_at", key: "id" },
      missing: { mode: "replace" },
      keyless: { mode: "snapshot", from: "t", layout: "delta" },
      filtered: { mode: "replace", from: "t", where: "nope = 1" },
    };
    const p = await createProject(engines, tables, "CREATE TABLE t (id integer, updated_at timestamp NULL)");
    const { ok, tables: results } = await p.call("check");
    expect(ok).toBe(false);
    expect(results[0]).toEqual({
      table: "t",
      mode: "incremental",
      warnings: [expect.stringContaining("has no index")],
    });
    expect(results.slice(1).map(({ error }) => error)).toEqual(
      ['no table or view "missing"', "needs a key", "nope"].map((text) => expect.stringContaining(text)),
    );
    expect(await p.objects("kakehi_state")).toEqual([]);
    expect(await p.call("check", { select: ["t"], warehouseDown: true })).toMatchObject(
      engines.warehouse.name === "duckdb"
        ? { ok: true }
        : { ok: false, error: expect.stringContaining("cannot connect") },
    );
  });
});

test.skipIf(!SOURCES.mariadb.available)("check warns of a table that cannot be read at one point in time", async () => {
  const p = await createProject(
    { source: SOURCES.mariadb, warehouse: WAREHOUSES.duckdb },
    { t: { mode: "replace" } },
    "CREATE TABLE t (n int) ENGINE = MyISAM",
  );
  expect(await p.start("check").done).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/one point in time: its engine is MyISAM/),
  });
});
