import { describe, expect, test } from "vitest";
import { describePairs } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";

const ORDERS = `CREATE TABLE orders (id integer PRIMARY KEY, status varchar(20), updated_at timestamp(6) NULL);
  INSERT INTO orders VALUES (1, 'new', '2024-03-01 08:00:00'), (2, 'new', '2024-03-01 09:00:00'), (3, 'new', '2024-03-01 10:01:00.031153')`;

describePairs("incremental", (engines) => {
  async function loaded(options = {}, setUp = ORDERS) {
    const p = await createProject(
      engines,
      { orders: { mode: "incremental", cursor: "updated_at", ...options } },
      setUp,
    );
    await p.sync();
    return p;
  }

  describe("the cursor alone", () => {
    const byCursor = (options, setUp) => loaded({ reconcile: "never", ...options }, setUp);

    test("brings inserts and updates, reads no old row, and rewrites no equal one", async () => {
      const p = await byCursor();
      await p.source.sql(`UPDATE orders SET status = 'paid', updated_at = '2024-03-02 00:00:00' WHERE id = 1;
        INSERT INTO orders VALUES (4, 'new', '2024-03-02 00:00:01')`);
      expect(await p.sync()).toMatchObject({
        status: "ok",
        read: 3,
        inserted: 1,
        updated: 1,
        deleted: 0,
        cursor_missed: 0,
      });
      await p.expectEqual("orders");
      expect(await p.sync()).toMatchObject({ status: "up_to_date", read: 2, inserted: 0, updated: 0 });
      expect(await p.objects("kakehi_staging")).toEqual([]);
    });

    test.each([
      ["a commit that is late by less than the lookback", "'2024-03-01 10:00:00'", {}],
      ["a tie with the saved cursor", "'2024-03-01 10:01:00.031153'", { lookback: "0 seconds" }],
      ["a NULL cursor", "NULL", {}],
    ])("loses nothing to %s", async (_, stamp, options) => {
      const p = await byCursor(options);
      await p.source.sql(`INSERT INTO orders VALUES (4, 'late', ${stamp})`);
      expect(await p.sync()).toMatchObject({ inserted: 1, updated: 0, cursor_missed: 0 });
      await p.expectEqual("orders");
    });

    test("is saved with every digit", async () => {
      const p = await byCursor();
      expect(await p.stored("kakehi_state.tables", "cursor_values")).toEqual([
        ['{"updated_at":"2024-03-01 10:01:00.031153"}'],
      ]);
    });

    test("is not carried away by a row dated in the future", async () => {
      const p = await byCursor({}, `${ORDERS}, (4, 'typo', '2037-01-01 00:00:00')`);
      await p.source.sql("INSERT INTO orders VALUES (5, 'new', '2024-03-02 00:00:00')");
      await p.sync();
      await p.expectEqual("orders");
    });

    test("reads zoneless times in the source's zone", async () => {
      const inHonolulu = (hours) =>
        new Date(Date.now() + (hours - 10) * 3_600_000).toISOString().slice(0, 19).replace("T", " ");
      const p = await createProject(
        engines,
        { orders: { mode: "incremental", cursor: "updated_at", reconcile: "never" } },
        `${ORDERS}, (4, 'ahead', '${inHonolulu(5)}')`,
      );
      p.config.sources.main = { url: p.source.url, timezone: "Pacific/Honolulu" };
      await p.sync();
      await p.source.sql(`INSERT INTO orders VALUES (5, 'now', '${inHonolulu(0)}')`);
      await p.sync();
      await p.expectEqual("orders");
    });

    test("follows each of several columns: a date and an integer", async () => {
      const p = await byCursor(
        { cursor: ["day", "version"], lookback: 5 },
        `CREATE TABLE orders (id integer PRIMARY KEY, day date, version integer);
         INSERT INTO orders VALUES (1, '2024-01-01', 10), (2, '2024-01-01', 20), (3, '2024-01-01', 30), (4, '2024-03-01', 100)`,
      );
      await p.source.sql(
        "UPDATE orders SET day = '2024-03-01' WHERE id = 1; UPDATE orders SET version = 96 WHERE id = 2",
      );
      expect(await p.sync()).toMatchObject({ read: 3, updated: 2, cursor_missed: 0 });
      await p.expectEqual("orders");
    });

    test("matches composite text keys exactly", async () => {
      const p = await byCursor(
        { key: ["a", "b"] },
        `CREATE TABLE orders (a varchar(9), b integer, n integer, updated_at timestamp NULL);
         INSERT INTO orders VALUES ('x', 1, 0, NULL), ('X', 1, 0, NULL), ('x', 2, 0, NULL), ('', 1, 0, NULL)`,
      );
      await p.source.sql("UPDATE orders SET n = 1 WHERE b = 2 OR a = ''");
      expect(await p.sync()).toMatchObject({ inserted: 0, updated: 2 });
      await p.expectEqual("orders");
    });

    test("a table with no key gets each row once, equal rows and late ones too", async () => {
      const p = await byCursor(
        { append_only: true },
        `CREATE TABLE orders (path varchar(9), updated_at timestamp NULL);
         INSERT INTO orders VALUES ('/old', '2024-01-01 00:00:00'), ('/a', '2024-03-01 10:01:00'), ('/a', '2024-03-01 10:01:00')`,
      );
      await p.source.sql(
        "INSERT INTO orders VALUES ('/a', '2024-03-01 10:01:00'), ('/late', '2024-03-01 10:00:00'), ('/b', NULL)",
      );
      expect(await p.sync()).toMatchObject({ read: 5, inserted: 3, deleted: 0 });
      expect((await p.sync()).status).toBe("up_to_date");
      await p.expectEqual("orders");
      await p.source.sql("DELETE FROM orders; INSERT INTO orders VALUES ('/next', '2024-03-01 10:02:00')");
      await p.sync();
      expect(await p.stored("orders")).toHaveLength(7);
    });

    test.each([
      ["where", { where: "id > 1" }, { where: undefined }],
      ["columns", { exclude_columns: ["status"] }, { exclude_columns: undefined }],
      ["key", { where: "id < 3" }, { where: undefined, key: ["id", "status"] }],
    ])("a change of %s fills in what the cursor would not", async (_, before, after) => {
      const p = await byCursor(before);
      Object.assign(p.tables.orders, after);
      expect((await p.sync()).cursor_missed).toBe(0);
      await p.expectEqual("orders", "id, status, updated_at");
    });
  });

  describe("reconcile", () => {
    const MANY = `CREATE TABLE orders (id integer PRIMARY KEY, status varchar(20), updated_at timestamp NULL);
      ${fill("orders", 2000, "n, 'new', '2024-01-01 00:00:00'")}; UPDATE orders SET updated_at = '2024-03-01 00:00:00' WHERE id = 1`;
    const SILENT = "UPDATE orders SET status = 'fixed' WHERE id IN (1, 700); DELETE FROM orders WHERE id = 9";

    test("mends silent updates and archives deleted rows, without moving the table", async () => {
      const p = await loaded({}, MANY);
      await p.source.sql(SILENT);
      const result = await p.sync({ at: "2026-05-01T00:00:00Z" });
      expect(result).toMatchObject({
        inserted: 0,
        updated: 2,
        deleted: 1,
        cursor_missed: 2,
        read: engines.source.hashes ? 2 : 1999,
      });
      await p.expectEqual("orders");
      expect(await p.stored("original_history.orders__deleted")).toEqual([
        ["9", "new", "2024-01-01 00:00:00", "2026-05-01 00:00:00+00"],
      ]);
    });

    test.each([
      ["drop", 1999],
      ["ignore", 2000],
    ])("deletes: %s holds in a full refresh too", async (deletes, rows) => {
      const p = await loaded({ deletes }, MANY);
      await p.source.sql(SILENT);
      await p.sync();
      await p.sync({ fullRefresh: true });
      expect(await p.stored("orders")).toHaveLength(rows);
      expect(await p.objects("original_history")).toEqual([]);
      expect((await p.call("verify")).ok).toBe(true);
    });

    test.each([
      ["auto", "2026-05-01T23:00:00Z", "2026-05-02T00:00:00Z"],
      ["0 3 * * *", "2026-05-01T02:59:00Z", "2026-05-01T07:00:00Z"],
    ])("a large table under `%s` waits for its time", async (reconcile, early, due) => {
      const p = await createProject(
        engines,
        { orders: { mode: "incremental", cursor: "updated_at", reconcile } },
        MANY,
      );
      const thresholds = { smallTableRows: 100 };
      await p.sync({ thresholds, at: "2026-05-01T00:00:00Z" });
      await p.source.sql("DELETE FROM orders WHERE id = 9");
      expect((await p.sync({ thresholds, at: early })).deleted).toBe(0);
      expect((await p.sync({ thresholds, at: due })).deleted).toBe(1);
    });

    test("max_shrink guards it, and a full refresh whose filter matches nothing", async () => {
      const p = await loaded({}, MANY);
      await p.source.sql("DELETE FROM orders WHERE id > 900");
      expect((await p.run()).error).toContain("1100 of the table's 2000 rows");
      p.tables.orders.where = "id < 0";
      expect((await p.run({ fullRefresh: true })).error).toContain("--allow-shrink");
      expect(await p.stored("orders")).toHaveLength(2000);
      p.tables.orders.where = undefined;
      expect((await p.sync({ allowShrink: true })).deleted).toBe(1100);
    });
  });

  describe("bad input is refused before any write", () => {
    test.each([
      ["(4, 'new', NULL), (5, 'other', NULL)", /duplicate key: \d rows with status = "new".*set `key`/],
      ["(4, NULL, NULL)", /NULL key \(status = NULL\)/],
    ])("keys %s", async (rows, message) => {
      const p = await loaded({ key: "status", where: "id > 2" });
      await p.source.sql(`INSERT INTO orders VALUES ${rows}`);
      expect((await p.run()).error).toMatch(message);
      expect(await p.stored("orders")).toHaveLength(1);
      p.config.tables = { first: { ...p.tables.orders, from: "orders" } };
      expect((await p.run()).error).toMatch(message);
      expect(await p.objects("original")).toEqual(["orders"]);
    });

    test.each([
      [{ cursor: "status" }, /cursor column "status" is .*, not a timestamp/],
      [{ cursor: "updated" }, /cursor column "updated" not found.*Did you mean "updated_at"/],
      [{ cursor: "updated_at", exclude_columns: "id" }, /no primary key.*Set `key`/],
      [{ cursor: "updated_at", lookback: 5 }, /`lookback` does not suit/],
    ])("%j", async (options, message) => {
      const p = await createProject(engines, { orders: { mode: "incremental", ...options } }, ORDERS);
      expect(await p.run()).toMatchObject({ status: "failed", error: expect.stringMatching(message) });
      expect(await p.objects("original")).toEqual([]);
    });
  });

  describe("retention", () => {
    const DATED = `CREATE TABLE orders (id integer PRIMARY KEY, updated_at timestamp NULL); INSERT INTO orders VALUES
      (1, '2023-12-01 00:00:00'), (2, '2024-01-09 23:59:59'), (3, '2024-01-10 00:00:00'), (4, '2024-02-01 00:00:00'), (5, NULL), (6, '2024-01-05 00:00:00')`;
    const tables = () => ({
      orders: { mode: "incremental", cursor: "updated_at", retention: { column: "updated_at", for: "1 month" } },
    });

    test("compact removes expired rows, from the archive too, and they do not return", async () => {
      const p = await createProject(engines, tables(), DATED);
      expect((await p.sync({ at: "2024-02-02T12:00:00Z" })).inserted).toBe(5);
      await p.source.sql("DELETE FROM orders WHERE id = 6");
      await p.sync({ at: "2024-02-02T12:00:00Z" });
      const later = { at: "2024-02-10T12:00:00Z" };
      expect((await p.sync(later)).deleted).toBe(0);
      expect((await p.call("compact", later)).tables).toMatchObject([{ deleted: 1, error: undefined }]);
      await p.sync({ ...later, fullRefresh: true });
      expect(await p.stored("orders", "id")).toEqual([["3"], ["4"], ["5"]]);
      expect(await p.stored("original_history.orders__deleted")).toEqual([]);
      expect((await p.call("verify", later)).ok).toBe(true);
    });

    test("a changed retention that would remove most rows is refused until it is allowed", async () => {
      const p = await loaded({}, DATED);
      Object.assign(p.tables, tables());
      const later = { at: "2024-03-01T00:00:00Z" };
      await p.sync(later);
      expect((await p.call("compact", later)).tables[0].error).toContain("4 of the table's 6 rows");
      expect((await p.call("compact", { ...later, allowShrink: true })).tables[0].deleted).toBe(4);
    });
  });

  describe("a very large first load", () => {
    const LARGE = `CREATE TABLE orders (id integer PRIMARY KEY, status varchar(20), updated_at timestamp NULL);
      ${fill("orders", 1000, "n, 'new', '2024-01-01 00:00:00'")}; UPDATE orders SET updated_at = '2024-02-01 00:00:00' WHERE id = 1000;
      ${engines.source.analyze("orders")}`;
    const thresholds = { largeTableRows: 500, rangeRows: 200, smallTableRows: 10 };
    const create = () => createProject(engines, { orders: { mode: "incremental", cursor: "updated_at" } }, LARGE);

    test("goes by key range", async () => {
      const p = await create();
      const { inserted, read } = await p.sync({ thresholds });
      // The catch-up reads the newest row again, and more where another database has an older transaction open.
      expect([inserted, read > 1000]).toEqual([1000, true]);
      await p.expectEqual("orders");
      expect(await p.objects("original")).toEqual(["orders"]);
    });

    test("resumes where it stopped, catches up, and appears all at once", async () => {
      const p = await create();
      const stop = new AbortController();
      const onEvent = (event) => event.type === "progress" && event.rows > 600 && stop.abort();
      await expect(p.run({ thresholds, onEvent, signal: stop.signal })).rejects.toThrow(/abort/);
      expect(await p.objects("original")).not.toContain("orders");
      await p.source.sql(`UPDATE orders SET status = 'paid', updated_at = '2024-03-01 00:00:00' WHERE id = 5;
        UPDATE orders SET status = 'silent' WHERE id = 6; DELETE FROM orders WHERE id = 7`);
      expect(await p.sync({ thresholds })).toMatchObject({ inserted: 400, updated: 2, deleted: 1 });
      await p.expectEqual("orders");
      expect(await p.objects("original")).toEqual(["orders"]);
    });
  });
});
