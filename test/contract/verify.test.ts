import { expect, test } from "vitest";
import { describePairs } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";

const rows = (key) => `CREATE TABLE t (id integer ${key}, a varchar(20), b varchar(20), updated_at timestamp NULL);
  ${fill("t", 1000, "n, 'ab', 'c', '2024-01-01 00:00:00'")}`;

const EDITS = `UPDATE original.t SET a = 'a', b = 'bc' WHERE id = 5; DELETE FROM original.t WHERE id = 6;
  INSERT INTO original.t VALUES (5000, 'x', 'y', NULL), (NULL, 'x', 'y', NULL), (7, 'ab', 'c', '2024-01-01 00:00:00')`;

describePairs("verify", (engines) => {
  test.each([{ mode: "replace" }, { mode: "incremental", cursor: "updated_at" }])(
    "finds and repairs edits made in the warehouse: $mode",
    async (options) => {
      const p = await createProject(engines, { t: options }, rows("PRIMARY KEY"));
      await p.sync();
      expect(await p.call("verify")).toMatchObject({ ok: true, tables: [{ missing: 0, extra: 0, changed: 0 }] });
      await p.warehouse.sql(EDITS);
      const report = await p.call("verify");
      expect(report).toMatchObject({ ok: false, tables: [{ missing: 1, extra: 3, changed: 1, repaired: 0 }] });
      expect(report.tables[0].samples).toContainEqual({ kind: "changed", key: { id: "5" }, columns: ["a", "b"] });
      expect(report.tables[0].samples).toContainEqual({ kind: "missing", key: { id: "6" } });
      expect(await p.call("verify", { repair: true })).toMatchObject({ ok: true, tables: [{ repaired: 5 }] });
      await p.expectEqual("t");
    },
  );

  test("compares a table with no key as a bag of rows", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace" } },
      `${rows("")}; ${fill("t", 10, "n, 'ab', 'c', '2024-01-01 00:00:00'")}`,
    );
    await p.sync();
    await p.warehouse.sql(EDITS);
    expect(await p.verify({ repair: true })).toMatchObject({ missing: 4, extra: 5, changed: 0, repaired: 9 });
    await p.expectEqual("t");
  });

  test("tells NULL from the empty text, and sees a trailing blank", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace" } },
      `${rows("PRIMARY KEY")}; UPDATE t SET a = '' WHERE id = 1`,
    );
    await p.sync();
    await p.source.sql(
      "UPDATE t SET a = NULL WHERE id = 1; UPDATE t SET a = 'ab ' WHERE id = 2; UPDATE t SET a = 'AB' WHERE id = 3",
    );
    expect(await p.verify()).toMatchObject({ missing: 0, extra: 0, changed: 3 });
  });

  test("says so when the table has not been loaded", async () => {
    const p = await createProject(engines, { t: { mode: "replace" } }, rows(""));
    expect((await p.verify()).error).toContain("Run `kakehi run` first");
  });
});
