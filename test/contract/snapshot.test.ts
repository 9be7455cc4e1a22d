import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describePairs } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

const STOCK =
  "CREATE TABLE stock (id integer PRIMARY KEY, quantity varchar(9)); INSERT INTO stock VALUES (1, '0'), (2, '50')";

const day = (number, time = "12:00") => ({ at: `2026-03-${String(number).padStart(2, "0")}T${time}:00Z` });

describePairs("snapshot", (engines) => {
  describe.each(["series", "delta"])("%s", (layout) => {
    async function create(options = {}) {
      const p = await createProject(engines, { stock: { mode: "snapshot", layout, ...options } }, STOCK);
      const spool = join(p.folder, ".kakehi/spool");
      return Object.assign(p, {
        set: (quantity) => p.source.sql(`UPDATE stock SET quantity = '${quantity}' WHERE id = 1`),
        /** Sets row 1 to each day's number, and runs on that day. */
        async play(days, options) {
          for (const number of days) {
            await p.set(number);
            await (options ? p.run({ ...day(number), ...options }) : p.sync(day(number)));
          }
        },
        history: async () => (await p.stored("stock WHERE id = 1", "_slot, quantity")).map((row) => row.join(" ")),
        states: async (options) => (await p.call("status", options)).tables[0].snapshots.map(({ state }) => state),
        spooled: () => readdirSync(spool).map((name) => join(spool, name)),
      });
    }

    test("each slot keeps its first capture, under a view and __latest", async () => {
      const p = await create();
      await p.play([1, 2]);
      await p.set("later");
      expect(await p.sync({ ...day(2, "13:00"), fullRefresh: true })).toMatchObject({ status: "up_to_date", read: 0 });
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 2"]);
      expect(await p.stored("stock__latest")).toEqual([
        ["2026-03-02", "2026-03-02 12:00:00+00", "1", "2"],
        ["2026-03-02", "2026-03-02 12:00:00+00", "2", "50"],
      ]);
      expect(await p.objects("original_history")).toEqual(
        layout === "series" ? ["stock_20260301", "stock_20260302"] : ["stock__versions"],
      );
      await p.sync({ ...day(2, "14:00"), retake: true });
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 later"]);
    });

    test("snapshots come before the other tables", async () => {
      const p = await create();
      p.config.tables = { copy: { mode: "replace", from: "stock" }, ...p.tables };
      expect((await p.call("run")).tables.map(({ table }) => table)).toEqual(["stock", "copy"]);
    });

    test("a missed day is absent until it is backfilled, which changes no other slot", async () => {
      const p = await create({ at: "02:00", window: "11 hours" });
      await p.play([1]);
      for (const time of ["01:59", "13:00"]) expect((await p.sync(day(2, time))).status).toBe("up_to_date");
      await p.play([3]);
      expect(await p.states(day(4))).toEqual(["loaded", "missed", "loaded"]);
      await p.set("restored");
      await p.sync({ ...day(4), backfill: "2026-03-02" });
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 restored", "2026-03-03 3"]);
      expect(await p.states(day(5))).toEqual(["loaded", "backfilled", "loaded", "missed"]);
      await expect(p.run({ ...day(4), backfill: "2026-03-05" })).rejects.toThrow(/not in the past/);
    });

    test("hourly and monthly slots", async () => {
      const p = await create({ every: "hour" });
      p.tables.monthly = { mode: "snapshot", layout, from: "stock", every: "month", label: "previous" };
      await p.sync(day(1, "14:30"));
      await p.sync(day(1, "15:00"));
      expect(await p.history()).toEqual(["2026-03-01 14:00:00+00 0", "2026-03-01 15:00:00+00 0"]);
      expect(await p.stored("stock__latest", "DISTINCT _slot")).toEqual([["2026-03-01 15:00:00+00"]]);
      expect(await p.stored("monthly", "DISTINCT _slot")).toEqual([["2026-02-01"]]);
      if (layout === "series")
        expect(await p.objects("original_history")).toEqual(["monthly_202602", "stock_2026030114", "stock_2026030115"]);
    });

    test("an empty table is a capture like any other", async () => {
      const p = await create();
      await p.play([1]);
      await p.source.sql("DELETE FROM stock");
      await p.sync(day(2));
      expect(await p.stored("stock__latest")).toEqual([]);
      expect(await p.states(day(2))).toEqual(["loaded", "loaded"]);
    });

    test("with the warehouse down for days, each is captured, and loads into its own slot", async () => {
      const p = await create();
      await p.play([1]);
      await p.set(2);
      expect(await p.call("run", { ...day(2), warehouseDown: true })).toMatchObject({
        ok: false,
        tables: [{ status: "spooled", read: 2 }],
      });
      await p.set("too late");
      expect(await p.run({ ...day(2, "13:00"), warehouseDown: true })).toMatchObject({ status: "spooled", read: 0 });
      await p.play([3], { warehouseDown: true });
      expect(await p.states(day(3))).toEqual(["loaded", "spooled", "spooled"]);
      await p.play([4]);
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 2", "2026-03-03 3", "2026-03-04 4"]);
      expect(await p.stored("stock WHERE _slot = DATE '2026-03-02'", "DISTINCT _captured_at")).toEqual([
        ["2026-03-02 12:00:00+00"],
      ]);
      expect(p.spooled()).toEqual([]);
    });

    test("a capture loads even after its table has left the config", async () => {
      const p = await create();
      await p.play([1], { warehouseDown: true });
      p.config.tables = {};
      await p.sync(day(2));
      expect(await p.history()).toEqual(["2026-03-01 1"]);
    });

    test("a capture that does not fit waits, blocks no other, and loads once the type is set", async () => {
      const p = await create({ columns: { quantity: "integer" } });
      await p.play([1]);
      await p.set("many");
      expect(await p.run(day(2))).toMatchObject({
        status: "spooled",
        error: expect.stringMatching(/"many" in the row with id = "1".*kept in the spool/),
      });
      await p.play([3], {});
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-03 3"]);
      p.tables.stock.columns = { quantity: "text" };
      await p.sync(day(3));
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 many", "2026-03-03 3"]);
    });

    test.each([
      ["000001.part.gz", (bytes) => bytes.subarray(0, -3), /damaged: 000001.part.gz/],
      ["manifest.json", (bytes) => String(bytes).replace("2026-03-01", "2026-02-01"), /damaged: manifest.json/],
      ["manifest.json", (bytes) => String(bytes).replace('"format": 2', '"format": 99'), /format 99.*Upgrade kakehi/],
    ])("an unusable %s is reported and kept, and blocks no other capture", async (file, damage, message) => {
      const p = await create();
      await p.play([1], { warehouseDown: true });
      const [capture] = p.spooled();
      const whole = readFileSync(join(capture, file));
      writeFileSync(join(capture, file), damage(whole));
      await p.set(2);
      expect(await p.run(day(2))).toMatchObject({ status: "failed", error: expect.stringMatching(message) });
      expect(await p.history()).toEqual(["2026-03-02 2"]);
      writeFileSync(join(capture, file), whole);
      await p.sync(day(2));
      expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 2"]);
    });

    test("a spool that cannot be written stops no capture while the warehouse is up", async () => {
      const p = await create();
      p.config.spool = "/dev/null/spool";
      await p.play([1]);
      expect(await p.run({ ...day(2), warehouseDown: true })).toMatchObject({
        status: "failed",
        error: expect.stringContaining("cannot write the spool"),
      });
    });

    test("retention counts the slots that exist, and a harsher one must be allowed", async () => {
      const p = await create({ retention: { daily: 5 } });
      await p.play([1, 2, 3, 4, 5, 20]);
      expect(await p.history()).toEqual([2, 3, 4, 5].map((n) => `2026-03-0${n} ${n}`).concat("2026-03-20 20"));
      p.tables.stock.retention = { daily: 1 };
      expect((await p.run(day(21))).error).toMatch(/5 of the table's 6 slots.*--allow-shrink/);
      expect(await p.history()).toHaveLength(6);
      expect((await p.call("compact", { allowShrink: true })).tables[0].expired).toHaveLength(5);
      expect(await p.history()).toEqual(["2026-03-21 20"]);
      expect(await p.stored(`original_history.stock_${layout === "series" ? "20260321" : "_versions"}`)).toHaveLength(
        2,
      );
      expect(await p.objects("original_history")).toHaveLength(1);
    });

    test.each([{ layout: layout === "series" ? "delta" : "series" }, { every: "hour" }])(
      "changing %j is refused",
      async (change) => {
        const p = await create();
        await p.play([1]);
        Object.assign(p.tables.stock, change);
        expect(await p.run(day(2))).toMatchObject({
          status: "failed",
          error: expect.stringMatching(/cannot change to.*Set it back/),
        });
        Object.assign(p.tables.stock, { layout, every: "day" });
        await p.sync(day(2));
        expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-02 1"]);
      },
    );

    test("two runs at once capture the slot once", async () => {
      const p = await create();
      const results = await Promise.all([p.sync(day(1)), p.sync(day(1))]);
      expect(results.map(({ status }) => status).sort()).toEqual(["ok", "up_to_date"]);
      expect(await p.stored("stock")).toHaveLength(2);
    });

    if (layout === "series") {
      test.skipIf(engines.warehouse.name === "redshift")("a query for one slot reads one table", async () => {
        const p = await create();
        await p.play([1, 2, 3]);
        const plan = await p.warehouse.sql("EXPLAIN SELECT * FROM original.stock WHERE _slot = DATE '2026-03-02'");
        expect(String(plan).match(/stock_\d+/g)).toEqual(["stock_20260302"]);
      });

      test("a user's view keeps its slot from expiring, and no other", async () => {
        const p = await create({ retention: { daily: 1 } });
        await p.play([1]);
        await p.warehouse.sql(
          "CREATE SCHEMA mart; CREATE VIEW mart.audit AS SELECT * FROM original_history.stock_20260301",
        );
        await p.play([2], {});
        expect((await p.run(day(3))).error).toMatch(
          /slot 2026-03-01.*mart.audit reads .*original_history.stock_20260301/,
        );
        expect(await p.history()).toEqual(["2026-03-01 1", "2026-03-03 2"]);
        expect(await p.stored("mart.audit")).toHaveLength(2);
      });
    } else {
      test("a duplicate key is refused before any write, and the capture is kept", async () => {
        const p = await create({ key: "quantity" });
        await p.set(50);
        expect(await p.run(day(1))).toMatchObject({
          status: "failed",
          error: expect.stringContaining('duplicate key: 2 rows with quantity = "50"'),
        });
        expect(await p.objects("original_history")).toEqual([]);
        p.tables.stock.key = "id";
        await p.sync(day(2));
        expect(await p.history()).toEqual(["2026-03-01 50", "2026-03-02 50"]);
      });

      test("only what changed is stored and transferred", async () => {
        const p = await create();
        await p.play([1]);
        await p.set(2);
        expect(await p.sync(day(2))).toMatchObject({ updated: 1, inserted: 0, read: engines.source.hashes ? 1 : 2 });
        await p.sync(day(3));
        expect(await p.stored("original_history.stock__versions")).toHaveLength(3);
        expect(await p.stored("stock")).toHaveLength(6);
      });
    }
  });
});
