import { describe, expect, test } from "vitest";
import { describePairs } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

const TABLE = `CREATE TABLE t (id integer PRIMARY KEY, price decimal(6,2), note varchar(9), updated_at timestamp NULL);
  INSERT INTO t VALUES (1, 1.25, '7', '2024-01-01 00:00:00'), (2, 2.75, '8', '2024-03-01 00:00:00')`;

const MODES = {
  replace: { mode: "replace" },
  incremental: { mode: "incremental", cursor: "updated_at", reconcile: "never" },
  series: { mode: "snapshot" },
  delta: { mode: "snapshot", layout: "delta" },
};

describePairs("schema change", (engines) => {
  const { retype } = engines.source;
  const NEXT_DAY = { at: "2026-03-02T12:00:00Z" };

  async function loaded(mode, options = {}) {
    const p = await createProject(engines, { t: { ...MODES[mode], ...options } }, TABLE);
    await p.sync({ at: "2026-03-01T12:00:00Z" });
    return p;
  }

  describe.each(Object.keys(MODES))("%s", (mode) => {
    const isSnapshot = MODES[mode].mode === "snapshot";
    const current = isSnapshot ? "t__latest" : "t";
    const firstDay = "t WHERE _slot = DATE '2026-03-01'";

    test("a new column is added and filled, and a wider type widens, under a user's view", async () => {
      const p = await loaded(mode);
      await p.warehouse.sql(`CREATE SCHEMA mart; CREATE VIEW mart.prices AS SELECT id, price FROM original.${current}`);
      await p.source.sql(`ALTER TABLE t ADD colour varchar(9); ${retype("t", "price", "decimal(12,3)")};
        UPDATE t SET colour = 'red', price = 123456.789 WHERE id = 1`);
      expect((await p.sync(NEXT_DAY)).notices).toHaveLength(2);
      expect(await p.stored(current, "id, colour")).toEqual([
        ["1", "red"],
        ["2", null],
      ]);
      expect(await p.stored("mart.prices")).toEqual([
        ["1", "123456.789"],
        ["2", "2.750"],
      ]);
      if (isSnapshot)
        expect(await p.stored(firstDay, "price, colour")).toEqual([
          ["1.250", null],
          ["2.750", null],
        ]);
    });

    test("a dropped column stays, with the values that cannot be read again", async () => {
      const p = await loaded(mode);
      await p.source.sql(
        "ALTER TABLE t DROP COLUMN note; UPDATE t SET price = 9.25, updated_at = '2024-03-02 00:00:00' WHERE id = 1",
      );
      await p.sync(NEXT_DAY);
      await p.sync({ ...NEXT_DAY, fullRefresh: true });
      const notes = mode === "incremental" ? ["8", "7"] : [null, null];
      expect(await p.stored(current, "price, note")).toEqual([
        ["2.75", notes[0]],
        ["9.25", notes[1]],
      ]);
      if (isSnapshot) expect(await p.stored(firstDay, "note")).toEqual([["7"], ["8"]]);
    });

    test("new_columns: ignore leaves one out, and fail says how to go on", async () => {
      const p = await loaded(mode, { new_columns: "fail" });
      await p.source.sql("ALTER TABLE t ADD secret varchar(9)");
      expect((await p.run(NEXT_DAY)).error).toMatch(/new column "secret".*exclude_columns/);
      p.tables.t.new_columns = "ignore";
      await p.sync(NEXT_DAY);
      await expect(p.stored(current, "secret")).rejects.toThrow(/secret/);
    });

    test("an incompatible type loses no value", async () => {
      const p = await loaded(mode);
      await p.source.sql(`ALTER TABLE t DROP COLUMN price; ALTER TABLE t ADD price date;
        UPDATE t SET price = '2024-05-05'; DELETE FROM t WHERE id = 2`);
      if (mode === "incremental") {
        expect((await p.run(NEXT_DAY)).error).toMatch(
          /"price" is decimal\(6,2\) in the warehouse and date in the source.*--full-refresh/,
        );
        expect(await p.stored("t", "price")).toEqual([["1.25"], ["2.75"]]);
      }
      await p.sync({ ...NEXT_DAY, fullRefresh: mode === "incremental" });
      expect(await p.stored(current, "price")).toEqual([["2024-05-05"]]);
      if (isSnapshot) expect(await p.stored(firstDay, "price")).toEqual([["1.25"], ["2.75"]]);
      if (mode === "incremental") expect(await p.stored("original_history.t__deleted", "price")).toEqual([["2.75"]]);
    });
  });

  test("a table can change between replace and incremental, but not to a snapshot", async () => {
    const p = await loaded("replace");
    p.tables.t = MODES.incremental;
    await p.source.sql("UPDATE t SET note = 'x' WHERE id = 1");
    expect((await p.sync()).updated).toBe(1);
    p.tables.t = MODES.replace;
    await p.sync();
    p.tables.t = MODES.series;
    expect((await p.run()).error).toContain("cannot change to snapshot");
    await p.expectEqual("t");
  });

  test("columns that differ only in case are two columns, or an error that names both", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace", columns: { price: { name: "Ab" }, note: { name: "aB" } } } },
      TABLE,
    );
    const { error } = await p.run();
    if (error) expect(error).toMatch(/"note" and column "price" would have the same name/);
    else
      expect(await p.stored("t", '"Ab", "aB"')).toEqual([
        ["1.25", "7"],
        ["2.75", "8"],
      ]);
  });
});
