import { describe, expect, test } from "vitest";
import { describePairs, LOCAL, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";

const TABLE = `CREATE TABLE t (id integer PRIMARY KEY, version integer); ${fill("t", 1000, "n, 1")}`;
const INCREMENTAL = { mode: "incremental", cursor: "version" };
const RENAME = "ALTER TABLE t RENAME COLUMN id TO order_id";

describePairs("a key that the source renames", (engines) => {
  test("is named, and can be mapped back or loaded afresh", async () => {
    const p = await createProject(engines, { t: { ...INCREMENTAL }, u: { ...INCREMENTAL, from: "t" } }, TABLE);
    await p.sync();
    await p.source.sql(RENAME);
    for (const { error } of (await p.call("run", { allowShrink: true })).tables)
      expect(error).toMatch(/key has changed from \(id\) to \(order_id\).*order_id: \{ name: id \}.*--full-refresh/);
    expect((await p.call("check")).tables[0].error).toContain("key has changed");
    p.tables.t.columns = { order_id: { name: "id" } };
    expect((await p.sync({ select: ["t"] })).status).toBe("up_to_date");
    expect(await p.sync({ select: ["u"], fullRefresh: true })).toMatchObject({
      inserted: 0,
      updated: 1000,
      deleted: 0,
    });
    expect(await p.stored("u", "count(DISTINCT order_id), count(*)")).toEqual([["1000", "1000"]]);
    expect(await p.objects("original_history")).toEqual([]);
  });
});

describe("a changed key", () => {
  test("is no deletion in a delta table", async () => {
    const p = await createProject(LOCAL, { t: { mode: "snapshot", layout: "delta" } }, TABLE);
    await p.sync({ at: "2026-03-01" });
    await p.source.sql(RENAME);
    const { deleted, notices } = await p.sync({ at: "2026-03-02" });
    expect([deleted, notices.join()]).toEqual([0, expect.stringContaining("key has changed")]);
    expect(
      await p.warehouse.sql("SELECT _slot, count(id), count(order_id) FROM original.t GROUP BY 1 ORDER BY 1"),
    ).toEqual([
      ["2026-03-01", "1000", "0"],
      ["2026-03-02", "0", "1000"],
    ]);
  });

  test("is named where its column was filled only in the source", async () => {
    const p = await createProject(LOCAL, { t: { ...INCREMENTAL } }, `${TABLE}; ALTER TABLE t ADD code integer`);
    await p.sync();
    await p.source.sql("UPDATE t SET code = id");
    p.tables.t.key = "code";
    expect((await p.run()).error).toContain("key has changed from (id) to (code)");
  });

  test("never costs a table the rows that only it still has", async () => {
    const p = await createProject(LOCAL, { t: { ...INCREMENTAL, deletes: "ignore" } }, TABLE);
    await p.sync();
    await p.source.sql(`DELETE FROM t WHERE id = 1; ${RENAME}`);
    expect((await p.run({ fullRefresh: true })).error).toContain("key has changed");
    expect(await p.stored("t", "count(id), count(*)")).toEqual([["1000", "1000"]]);
  });
});

test("a table without a key archives the rows that give way to others with their cursor value", async () => {
  const p = await createProject(
    LOCAL,
    { t: { mode: "incremental", cursor: "day", append_only: true } },
    "CREATE TABLE t (day date, event text); INSERT INTO t VALUES ('2026-03-01', 'a'), ('2026-03-01', 'b')",
  );
  await p.sync();
  await p.source.sql("DELETE FROM t WHERE event = 'a'; INSERT INTO t VALUES ('2026-03-01', 'c')");
  await p.sync();
  expect(await p.stored("original_history.t__deleted", "event")).toEqual([["a"]]);
});

describePairs(
  "a very wide table",
  (engines) => {
    const wide = (count) =>
      `CREATE TABLE t (id integer PRIMARY KEY, ${Array.from({ length: count - 1 }, (_, index) => `c${index} integer`)});
       INSERT INTO t (id, c0) VALUES (1, 1), (2, 1), (3, 1)`;

    test.each([
      [INCREMENTAL.mode, { ...INCREMENTAL, cursor: "c0" }, 1595],
      ["series", { mode: "snapshot" }, 1598],
      ["delta", { mode: "snapshot", layout: "delta" }, 1598],
    ])("in %s is refused at first, or keeps syncing", async (_, options, most) => {
      const p = await createProject(engines, { t: { ...options } }, wide(1600));
      expect((await p.run({ at: "2026-03-01" })).error).toContain(`has room for ${most}`);
      p.tables.t.exclude_columns = Array.from({ length: 1600 - most }, (_, index) => `c${index + 10}`);
      await p.sync({ at: "2026-03-01" });
      await p.source.sql("UPDATE t SET c1 = 5 WHERE id = 1; DELETE FROM t WHERE id = 2");
      await p.sync({ at: "2026-03-02" });
      expect(await p.stored(options.mode === "snapshot" ? "t__latest" : "t", "id, c1")).toEqual([
        ["1", "5"],
        ["3", null],
      ]);
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.postgres] },
);
