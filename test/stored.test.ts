import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { CONFIG, DAYS, noonOn, SALES } from "./fixtures/shop.ts";
import { describePairs, SOURCES, WAREHOUSES } from "./support/engines.ts";
import { createProject } from "./support/project.ts";

const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

const STATE_COLUMNS =
  "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'kakehi_state' ORDER BY 1, 2";

describePairs(
  "what a release has stored",
  (engines) => {
    test.each(readdirSync(FIXTURES).filter((name) => !name.includes(".")))(
      "opens whole, and is carried on: %s",
      async (name) => {
        const fixture = (file) => join(FIXTURES, name, file);
        const p = await createProject(engines, {}, DAYS.join(";"));
        Object.assign(p.config, CONFIG);
        mkdirSync(join(p.folder, "drop"));
        writeFileSync(join(p.folder, "drop", SALES[0]), SALES[1]);
        cpSync(fixture("spool"), join(p.folder, ".kakehi/spool"), { recursive: true });
        if (p.warehouse.path) writeFileSync(p.warehouse.path, gunzipSync(readFileSync(fixture("warehouse.duckdb.gz"))));
        else await p.warehouse.sql(readFileSync(fixture("postgres.sql"), "utf8"));
        const now = () => noonOn(5);

        const { tables } = await p.call("status", { now });
        expect(tables.map(({ rows, last_run }) => `${rows} ${last_run.status}`)).toEqual([
          "4 ok",
          "4 ok",
          "1 ok",
          "1 ok",
          "1 up_to_date",
        ]);
        for (const { snapshots } of tables.slice(0, 2))
          expect(snapshots.map(({ state }) => state)).toEqual(["expired", "loaded", "loaded", "loaded", "spooled"]);

        for (const call of ["check", "plan"]) expect((await p.call(call, { now })).ok, call).toBe(true);

        // The spooled rows can then only have come from the spool.
        await p.source.sql("UPDATE stock SET quantity = 5");
        const report = await p.call("run", { now });
        expect(
          report.tables.map(({ status, notices }) => [
            status,
            notices.filter((notice) => !notice.startsWith("expired")),
          ]),
        ).toEqual([...Array(4).fill(["ok", []]), ["up_to_date", []]]);
        for (const table of ["series", "delta"]) {
          expect(await p.stored(table, "_slot, name, price, quantity")).toEqual([
            ["2026-03-03", "抹茶", "13.00", null],
            ["2026-03-04", "抹茶", "13.00", "7"],
            ["2026-03-05", "抹茶", "13.00", "6"],
          ]);
        }
        expect(await p.stored("original_history.merged__deleted", "name")).toEqual([["sencha"]]);
        expect((await p.call("verify", { now })).ok).toBe(true);

        // Each table has taken the first source that it saw.
        await p.sync({ now });
        cpSync(join(p.folder, "source.db"), join(p.folder, "other.db"));
        p.config.sources = { ...CONFIG.sources, main: "sqlite:other.db" };
        expect((await p.call("run", { now: () => noonOn(6) })).tables.map((table) => table.error_code)).toEqual([
          ...Array(4).fill("refused"),
          undefined,
        ]);

        const fresh = await createProject(engines, { t: { mode: "replace" } }, "CREATE TABLE t (n integer)");
        await fresh.sync();
        expect(await p.warehouse.sql(STATE_COLUMNS)).toEqual(await fresh.warehouse.sql(STATE_COLUMNS));
      },
    );
  },
  { sources: [SOURCES.sqlite], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);
