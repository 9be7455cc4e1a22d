import { describe, expect, onTestFinished, test } from "vitest";
import { describePairs, EVERY_WAREHOUSE, LOCAL, postgres, SOURCES } from "../support/engines.ts";
import { FOLDER } from "../support/files.ts";
import { createProject, fill } from "../support/project.ts";
import { startWebhook } from "../support/servers.ts";

const STOCK = `CREATE TABLE stock (id integer PRIMARY KEY, quantity integer, day date); ${fill("stock", 10, "n, 1, '2026-03-01'")}`;
const day = (number, options) => ({ at: `2026-03-0${number}T12:00Z`, ...options });
const AHEAD = { at: "2036-03-03T12:00Z" };

describePairs(
  "one run under a clock ten years ahead",
  (engines) => {
    test.each(["series", "delta"])("does %s snapshots no lasting harm", async (layout) => {
      const p = await createProject(engines, { stock: { mode: "snapshot", layout, retention: { daily: 2 } } }, STOCK);
      const capture = async (quantity, options) => {
        await p.source.sql(`UPDATE stock SET quantity = ${quantity}`);
        return p.sync(options);
      };
      const shown = async (view) => (await p.stored(view, "DISTINCT _slot, quantity")).join(" ");
      await capture(1, day(1));
      await capture(2, day(2));
      await capture(9, AHEAD);
      await p.call("compact", AHEAD);
      expect((await p.sync(day(2))).notices.join()).toContain("2036-03-03 is later than this machine's clock");
      expect(await shown("stock")).toBe("2026-03-01,1 2026-03-02,2 2036-03-03,9");
      expect(await shown("stock__latest")).toBe("2026-03-02,2");

      await capture(3, day(3));
      expect(await shown("stock")).toBe("2026-03-02,2 2026-03-03,3 2036-03-03,9");
      expect(await shown("stock__latest")).toBe("2026-03-03,3");
      const [status] = (await p.call("status", day(3))).tables;
      expect([status.synced_at, status.last_run.started_at]).toEqual(Array(2).fill("2026-03-03T12:00:00.000Z"));
      expect(status.snapshots.at(-1).future).toBe(true);

      await capture(4, { at: "2036-03-03T13:00Z" });
      expect((await capture(5, { at: "2036-03-03T14:00Z" })).status).toBe("up_to_date");
      expect(await shown("stock__latest")).toBe("2036-03-03,4");
    });
  },
  EVERY_WAREHOUSE,
);

describe("a wrong clock", () => {
  test("that is behind takes no slot away", async () => {
    const p = await createProject(LOCAL, { stock: { mode: "snapshot", retention: { daily: 3 } } }, STOCK);
    for (const number of [1, 2, 3]) await p.sync(day(number));
    await p.source.sql("UPDATE stock SET quantity = 2");
    await p.sync({ at: "2026-03-01T01:00Z" });
    await p.sync(day(4));
    expect((await p.stored("stock", "DISTINCT _slot, quantity")).join(" ")).toBe(
      "2026-03-02,1 2026-03-03,1 2026-03-04,2",
    );
    expect(await p.stored("stock__latest", "DISTINCT _slot")).toEqual([["2026-03-04"]]);
  });

  test.skipIf(!postgres)("that the source's own shows to be behind files nothing under a past slot", async () => {
    const p = await createProject({ ...LOCAL, source: SOURCES.postgres }, { stock: { mode: "snapshot" } }, STOCK);
    const { slot } = await p.sync();
    expect((await p.sync({ at: "2016-03-01" })).notices.join()).toContain("Set this machine's clock");
    for (const view of ["stock", "stock__latest"]) expect(await p.stored(view, "DISTINCT _slot")).toEqual([[slot]]);
  });

  const daysFromNow = (days) => ({ at: Date.now() + days * 86_400_000 });

  test.each([
    ["compact", LOCAL.source],
    ["run", SOURCES.postgres],
  ])("that is behind for one %s does not have the slot captured again", async (call, source) => {
    const p = await createProject({ ...LOCAL, source }, { stock: { mode: "snapshot", every: "month" } }, STOCK);
    await p.sync();
    await p.call(call, daysFromNow(-40));
    await p.source.sql("UPDATE stock SET quantity = 2");
    await p.sync();
    for (const view of ["stock", "stock__latest"]) expect(await p.stored(view, "DISTINCT quantity")).toEqual([["1"]]);
  });

  test("does not have an emptied source replace a slot", async () => {
    const p = await createProject(LOCAL, { stock: { mode: "snapshot" } }, STOCK);
    for (const number of [1, 2, 1]) await p.sync(day(number));
    await p.source.sql("DELETE FROM stock");
    expect((await p.run(day(2))).error).toContain("--allow-shrink");
    expect(await p.stored("stock", "count(*)")).toEqual([["20"]]);
  });

  test.skipIf(!postgres)(
    "that the source's own shows to be ahead expires nothing, however long it stays so",
    async () => {
      const p = await createProject(
        { ...LOCAL, source: SOURCES.postgres },
        { stock: { mode: "snapshot", retention: { daily: 1 } } },
        STOCK,
      );
      const { slot } = await p.sync();
      for (const days of [180, 181, 182])
        expect((await p.sync(daysFromNow(days))).notices.join()).toContain("has not come yet");
      await p.call("compact", daysFromNow(182));
      await p.sync();
      expect(await p.stored("stock__latest", "DISTINCT _slot")).toEqual([[slot]]);
    },
  );

  test("does not leave a feed that has stopped looking fresh", async () => {
    const p = await createProject(
      { ...LOCAL, source: FOLDER },
      { t: { mode: "incremental", from: "*.csv", fresh_within: "1 day" } },
    );
    p.source.put("1.csv", "id\n1\n");
    for (const options of [AHEAD, day(1), day(5)]) await p.sync(options);
    expect((await p.call("status", day(5))).tables[0].stale).toBe(true);
  });

  test("does not silence the alerts on missed slots", async () => {
    const p = await createProject(LOCAL, { stock: { mode: "snapshot" } }, STOCK);
    const hook = await startWebhook();
    onTestFinished(hook.close);
    p.config.alerts = { webhook: hook.url };
    for (const options of [day(1), AHEAD, day(2), day(4)]) await p.sync(options);
    expect(hook.texts.at(-1)).toContain("Nothing was captured for 2026-03-03.");
  });

  test("does not have compact remove most rows, or the record of runs", async () => {
    const retention = { column: "day", for: "1 year" };
    const p = await createProject(LOCAL, { stock: { mode: "incremental", cursor: "id", retention } }, STOCK);
    await p.source.sql("UPDATE stock SET day = NULL WHERE id = 1");
    await p.sync(day(1));
    expect((await p.call("compact", AHEAD)).tables[0].error).toContain("would remove 9 of the table's 10 rows");
    expect(await p.stored("stock", "count(*)")).toEqual([["10"]]);
    expect((await p.call("status", day(1))).tables[0].last_run.status).toBe("ok");
  });

  test("does not lose the rows of a file that it took to be past their retention", async () => {
    const retention = { column: "day", for: "1 year" };
    const p = await createProject(
      { ...LOCAL, source: FOLDER },
      { t: { mode: "incremental", from: "*.csv", retention } },
    );
    p.source.put("1.csv", "id,day\n1,2026-03-01\n");
    await p.sync(day(1));
    p.source.put("2.csv", "id,day\n2,2026-03-02\n");
    await p.sync(AHEAD);
    expect((await p.call("status", day(2))).tables[0].stale).toBe(true);
    await p.sync(day(2));
    expect(await p.stored("t", "id")).toEqual([["1"], ["2"]]);
  });

  test("in the source does not leave the cursor past the next changes", async () => {
    const p = await createProject(LOCAL, { stock: { mode: "incremental", cursor: "day", reconcile: "never" } }, STOCK);
    await p.sync();
    await p.warehouse.sql(`UPDATE kakehi_state.tables SET cursor_values = '{"day": "2136-01-01"}'`);
    await p.source.sql("UPDATE stock SET quantity = 2, day = '2026-03-02' WHERE id = 1");
    await p.sync();
    await p.expectEqual("stock");
  });
});
