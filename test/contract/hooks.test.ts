import { expect, test } from "vitest";
import { describePairs, EVERY_WAREHOUSE, LOCAL } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

describePairs(
  "after",
  (engines) => {
    test("runs once for each change, whole or not at all, and again after it has failed", async () => {
      const p = await createProject(engines, {}, "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)");
      const original = `${p.warehouse.prefix ?? ""}original`;
      const after = [
        `INSERT INTO ${original}.log SELECT count(*) FROM ${original}.t`,
        `SELECT 1 FROM ${original}.later`,
      ];
      Object.assign(p.tables, {
        t: { mode: "incremental", cursor: "id", after },
        other: { mode: "replace", from: "t" },
      });
      await p.warehouse.sql("CREATE SCHEMA original; CREATE TABLE original.log (n bigint)");
      expect((await p.call("run")).tables).toMatchObject([
        { status: "failed", inserted: 1, error: expect.stringMatching(/later.*statement 2 of `after`/s) },
        { status: "ok" },
      ]);
      await p.expectEqual("t");
      expect(await p.stored("log")).toEqual([]);
      await p.warehouse.sql("CREATE TABLE original.later (n integer)");
      expect([(await p.sync()).status, (await p.sync()).status]).toEqual(["ok", "up_to_date"]);
      await p.source.sql("INSERT INTO t VALUES (2)");
      await p.sync();
      expect(await p.stored("log")).toEqual([["1"], ["2"]]);
    });
  },
  EVERY_WAREHOUSE,
);

test("an index that a hook makes in DuckDB survives a replace later in the same run", async () => {
  const tables = {
    a: { mode: "snapshot", from: "t", after: "CREATE INDEX IF NOT EXISTS mine ON original.t (id)" },
    t: { mode: "replace" },
  };
  const p = await createProject(LOCAL, tables, "CREATE TABLE t (id integer)");
  await p.sync({ select: ["t"] });
  await p.sync();
  expect(await p.warehouse.sql("SELECT index_name FROM duckdb_indexes()")).toEqual([["mine"]]);
});
