import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { describePairs, EVERY_WAREHOUSE, LOCAL } from "../support/engines.ts";
import { FOLDER } from "../support/files.ts";
import { createProject, fill } from "../support/project.ts";
import { startWebhook } from "../support/servers.ts";

const STOCK = `CREATE TABLE stock (id integer PRIMARY KEY, quantity integer); ${fill("stock", 10, "n, 1")}`;
const day = (number, options) => ({ at: `2026-03-0${number}T12:00Z`, ...options });
const slots = async (p) =>
  (await p.call("status", day(9))).tables[0].snapshots
    .flatMap(({ slot, state }) => (state === "loaded" ? slot.slice(-1) : []))
    .join();

describePairs(
  "a snapshot that shrinks",
  (engines) => {
    test.each(["series", "delta"])(
      "is kept and told of, and in %s the slot before it does not expire",
      async (layout) => {
        const p = await createProject(engines, { stock: { mode: "snapshot", layout, retention: { daily: 1 } } }, STOCK);
        const hook = await startWebhook();
        onTestFinished(hook.close);
        p.config.alerts = { webhook: hook.url };
        await p.sync(day(1));
        await p.source.sql("DELETE FROM stock");
        expect((await p.sync(day(2))).notices.join()).toContain("has shrunk to 0 rows, from 10");
        await p.sync(day(3, { allowShrink: true }));
        await p.call("compact", day(3));
        expect(hook.texts).toEqual([expect.stringMatching(/Shrunk snapshot: stock.*2026-03-02/)]);
        expect(await slots(p)).toBe("1,3");
        expect(await p.stored("stock", "count(*)")).toEqual([["10"]]);
        expect((await p.call("compact", day(3, { allowShrink: true }))).tables[0].expired).toEqual(["2026-03-01"]);
      },
    );
  },
  EVERY_WAREHOUSE,
);

test("a retake from an emptied source does not replace a slot", async () => {
  const p = await createProject(LOCAL, { stock: { mode: "snapshot" } }, STOCK);
  await p.sync(day(1));
  await p.source.sql("DELETE FROM stock");
  expect((await p.run(day(1, { retake: true }))).error).toContain("--allow-shrink");
  await p.sync(day(1));
  expect(await p.stored("stock", "count(*)")).toEqual([["10"]]);
  await p.sync(day(1, { retake: true, allowShrink: true }));
  expect(await p.stored("stock", "count(*)")).toEqual([["0"]]);
});

describePairs(
  "a dated file that changes",
  (engines) => {
    test.each(["series", "delta"])(
      "loads again in %s where it has only grown, and else fails until --retake",
      async (layout) => {
        const p = await createProject(engines, { t: { mode: "snapshot", layout, key: "id", from: "t_{date}.csv*" } });
        p.source.put("t_20260301.csv", "id,amount\n1,12");
        await p.sync(day(1));
        appendFileSync(join(p.source.root, "t_20260301.csv"), "50\n2,7\n");
        p.source.put("t_20260302.csv", "id,amount\n1,3\n");
        await p.sync(day(2));
        const amounts = async () => (await p.stored("t", "_slot, id, amount")).map((row) => row[2]).join();
        expect(await amounts()).toBe("1250,7,3");

        rmSync(join(p.source.root, "t_20260302.csv"));
        p.source.put("t_20260302.csv.gz", gzipSync("id,amount\n1,3\n"));
        expect((await p.sync(day(2))).status).toBe("up_to_date");

        p.source.put("t_20260301.csv", "id,amount\n1,1251\n2,7\n");
        p.source.put("t_20260303.csv", "id,amount\n1,4\n");
        for (const _ of [1, 2]) expect((await p.run(day(3))).error).toMatch(/t_20260301.csv has changed.*--retake/);
        expect(await amounts()).toBe("1250,7,3,4");
        await p.sync(day(3, { retake: true }));
        await p.sync(day(3));
        expect(await amounts()).toBe("1251,7,3,4");
      },
    );
  },
  { sources: [FOLDER] },
);

describe("a feed that sends nothing", () => {
  test.each([
    ["incremental", "*.csv"],
    ["replace", "*.csv"],
    ["snapshot", "*.csv"],
    ["snapshot", "t_{date}.csv"],
  ])("goes stale under fresh_within in mode %s from %s", async (mode, from) => {
    const p = await createProject({ ...LOCAL, source: FOLDER }, { t: { mode, from, fresh_within: "1 day" } });
    const staleAfterRun = async (number) => {
      await p.sync(day(number));
      return (await p.call("status", day(number))).tables[0].stale;
    };
    p.source.put("t_20260301.csv", "id\n1\n");
    expect([await staleAfterRun(1), await staleAfterRun(8)]).toEqual([false, true]);
    const query = /loaded_at_query: (.*)/.exec((await p.call("exportDbt")).yaml)[1];
    expect(await p.warehouse.sql(query)).toEqual([["2026-03-01 12:00:00+00"]]);
    p.source.put("t_20260309.csv", "id\n2\n");
    expect(await staleAfterRun(9)).toBe(false);
  });
});
