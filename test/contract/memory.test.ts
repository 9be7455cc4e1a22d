import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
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
