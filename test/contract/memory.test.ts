import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { USUAL_MB } from "../../src/engines/duckdb/memory.ts";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { FOLDER, inDuckDb } from "../support/files.ts";
import { createProject } from "../support/project.ts";

/** 600 MB in all, and twice what the load may hold. */
const [ROWS, WIDTH, MOST_MB] = [60_000, 10_000, 300];

const SELECT = `SELECT n, repeat('x', ${WIDTH}) AS pad FROM generate_series(1, ${ROWS}) AS numbers(n)`;

describePairs(
  "a table far larger than the memory that a load may take",
  (engines) => {
    test("streams through", async () => {
      const p = await createProject(engines, { t: { mode: "replace" } });
      if (p.source.sql) await p.source.sql(`CREATE VIEW t AS ${SELECT}`);
      else await inDuckDb(`COPY (${SELECT}) TO '${join(p.source.root, "t.parquet")}' (ROW_GROUP_SIZE 2048)`);
      const report = join(p.folder, "peak.cjs");
      writeFileSync(report, 'process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))');
      p.env = { NODE_OPTIONS: `--require ${report}` };
      const { code, stderr } = await p.start("run").done;
      expect(code).toBe(0);
      expect(await p.stored("t", "count(*)")).toEqual([[String(ROWS)]]);
      expect((Number(/peak (\d+)/.exec(stderr)[1]) * 1024) / 1e6).toBeLessThan(MOST_MB);
    });
  },
  { sources: [SOURCES.postgres, FOLDER], warehouses: [WAREHOUSES.postgres] },
);

describePairs(
  "a change spread over more rows than DuckDB can mark as deleted within its usual limit",
  (engines) => {
    const STEP = 2000;
    const rows = Math.ceil(((USUAL_MB + 64) * 1e6) / 8 / STEP) * STEP;

    test.each([
      ["in one table", 1, rows],
      ["in several, of which each would fit", 3, rows / 2],
    ])("is merged %s", async (_, count, size) => {
      const names = Array.from({ length: count }, (_, number) => `t${number}`);
      const each = (sql) => names.map(sql).join(";");
      const p = await createProject(
        engines,
        Object.fromEntries(names.map((name) => [name, { mode: "incremental", cursor: "version", reconcile: "never" }])),
        each(
          (name) => `CREATE TABLE ${name} (id integer PRIMARY KEY, version integer); INSERT INTO ${name} VALUES (0, 1)`,
        ),
      );
      expect((await p.call("run")).ok).toBe(true);
      // The source need not hold the rows that stay as they are.
      await p.warehouse.sql(each((name) => `INSERT INTO original.${name} SELECT range, 1 FROM range(1, ${size})`));
      await p.source.sql(each((name) => `INSERT INTO ${name} SELECT generate_series(1, ${size - 1}, ${STEP}), 2`));
      const changed = Math.ceil((size - 1) / STEP);
      expect((await p.call("run")).tables).toMatchObject(names.map(() => ({ status: "ok", updated: changed })));
      for (const name of names)
        expect(await p.stored(name, "count(*), sum(version)")).toEqual([[String(size), String(size + changed)]]);
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb] },
);
