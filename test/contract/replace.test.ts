import { expect, test } from "vitest";
import { describePairs } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";

const ITEMS = `CREATE TABLE items (id integer PRIMARY KEY, name varchar(40), card_no varchar(20));
  INSERT INTO items VALUES (1, 'tea', '4111'), (2, '', NULL), (3, NULL, '5500')`;

describePairs("replace", (engines) => {
  const items = (options = {}) => createProject(engines, { items: { mode: "replace", ...options } }, ITEMS);

  test("the table follows its source, and staging is left empty", async () => {
    const p = await items();
    expect(await p.sync()).toMatchObject({ table: "items", mode: "replace", status: "ok", read: 3, inserted: 3 });
    await p.expectEqual("items");
    await p.source.sql("UPDATE items SET name = '抹茶 🍵' WHERE id = 1; DELETE FROM items WHERE id = 3");
    await p.sync();
    await p.expectEqual("items");
    expect(await p.objects("kakehi_staging")).toEqual([]);
  });

  test("from, where, query, column selection, names and types", async () => {
    const p = await items({ where: "id < 3 -- not the last", exclude_columns: ["CARD_*"] });
    p.tables.priced = {
      mode: "replace",
      from: "items",
      include_columns: ["id"],
      columns: { id: { type: "decimal(6,2)", name: "n" } },
    };
    p.tables.doubled = { mode: "replace", query: "SELECT id * 2 AS twice FROM items;" };
    await p.sync();
    expect(await p.stored("items")).toEqual([
      ["1", "tea"],
      ["2", ""],
    ]);
    expect(await p.stored("priced", "n")).toEqual([["1.00"], ["2.00"], ["3.00"]]);
    expect(await p.stored("doubled", "twice")).toEqual([["2"], ["4"], ["6"]]);
  });

  test("a glob takes every matching table, and an exact name wins", async () => {
    const p = await createProject(
      engines,
      { "mst_*": { mode: "replace", tags: "master" }, mst_b: { mode: "replace", where: "n > 1" } },
      "CREATE TABLE mst_a (n integer); CREATE TABLE mst_b (n integer); CREATE TABLE other (n integer); INSERT INTO mst_b VALUES (1), (2)",
    );
    expect((await p.call("run", { select: ["tag:master"] })).tables.map(({ table }) => table)).toEqual(["mst_a"]);
    await p.sync();
    expect(await p.objects("original")).toEqual(["mst_a", "mst_b"]);
    expect(await p.stored("mst_b")).toEqual([["2"]]);
    await expect(p.run({ select: ["mst_c"] })).rejects.toMatchObject({ code: "config" });
  });

  test("an empty extract leaves the old rows until it is allowed", async () => {
    const p = await items();
    await p.sync();
    await p.source.sql("DELETE FROM items");
    expect(await p.run()).toMatchObject({ status: "failed", error: expect.stringContaining("--allow-shrink") });
    expect(await p.stored("items")).toHaveLength(3);
    await p.sync({ allowShrink: true });
    expect(await p.stored("items")).toEqual([]);
  });

  test("max_shrink is a share of the rows", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace", max_shrink: "10%" } },
      `CREATE TABLE t (n integer); ${fill("t", 200, "n")}`,
    );
    await p.sync();
    await p.source.sql("DELETE FROM t WHERE n <= 21");
    expect((await p.run()).error).toContain("21 of the table's 200 rows");
    await p.source.sql("INSERT INTO t VALUES (1)");
    await p.sync();
    await p.expectEqual("t");
  });

  test("a value that does not fit names its column and row, and leaves the old rows", async () => {
    const p = await items({ columns: { card_no: "integer" } });
    await p.sync();
    await p.source.sql("UPDATE items SET card_no = '12.5' WHERE id = 2");
    const { status, error } = await p.run();
    expect(status).toBe("failed");
    expect(error).toMatch(
      /column "card_no": the value "12.5" in the row with id = "2" does not fit integer.*columns: \{ card_no: text \}/,
    );
    expect(await p.stored("items", "card_no")).toEqual([["4111"], ["5500"], [null]]);
  });

  test("one table's failure does not stop the others", async () => {
    const p = await items();
    p.config.tables = {
      itemz: { mode: "replace" },
      typo: { mode: "replace", from: "items", exclude_columns: "card_n0" },
      ...p.tables,
    };
    const { ok, tables } = await p.call("run");
    expect(ok).toBe(false);
    expect(tables.map(({ status }) => status)).toEqual(["failed", "failed", "ok"]);
    expect(tables[0].error).toContain('Did you mean "items"?');
    expect(tables[1].error).toContain('Did you mean "card_no"?');
    expect(await p.objects("original")).toEqual(["items"]);
  });

  test("a table that kakehi did not make is left alone", async () => {
    const p = await items();
    await p.warehouse.sql(
      "CREATE SCHEMA original; CREATE TABLE original.items (mine integer); INSERT INTO original.items VALUES (7)",
    );
    expect((await p.run()).error).toContain("original.items already exists");
    expect(await p.stored("items")).toEqual([["7"]]);
  });

  test("a table that a user dropped is loaded again", async () => {
    const p = await items();
    await p.sync();
    await p.warehouse.sql("DROP TABLE original.items");
    await p.sync();
    await p.expectEqual("items");
  });

  test("a newer state format is refused", async () => {
    const p = await items();
    await p.sync();
    await p.warehouse.sql("UPDATE kakehi_state.format SET version = 99");
    expect((await p.run()).error).toMatch(/format 99.*Upgrade kakehi/);
  });

  test("names stay text, and long ones stay apart", async () => {
    const long = "長".repeat(90);
    const odd = `x"; DROP TABLE y; --'`;
    const columns = { id: { name: `${long}a` }, name: { name: `${long}b` }, card_no: { name: odd } };
    const p = await createProject(engines, { [odd]: { mode: "replace", from: "items", columns } }, ITEMS);
    await p.sync();
    await p.sync();
    expect(await p.stored(`"${odd.replaceAll('"', '""')}"`)).toEqual([
      ["1", "tea", "4111"],
      ["2", "", null],
      ["3", null, "5500"],
    ]);
    expect(await p.verify()).toMatchObject({ missing: 0, extra: 0, changed: 0, error: undefined });
  });

  test("two runs at once load each row once", async () => {
    const p = await items();
    await Promise.all([p.sync(), p.sync(), p.sync()]);
    await p.expectEqual("items");
  });
});
