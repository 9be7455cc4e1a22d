import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { describePairs, EVERY_PAIR } from "../support/engines.ts";
import { FOLDER, inDuckDb } from "../support/files.ts";
import { createProject, sorted } from "../support/project.ts";
import { VALUES } from "../support/values.ts";

/** Where a source declares a type differently. It has no column of one that is null here. */
const DECLARED = {
  postgres: { bytes: "bytea" },
  sqlite: {
    bytes: "blob",
    "decimal(19,0)": null,
    "decimal(38,13)": null,
    "decimal(18,5)": null,
    real: null,
    interval: null,
  },
  mariadb: {
    boolean: "bit(1)",
    real: "float",
    bytes: "blob",
    time: null,
    interval: null,
    timestamp: "DATETIME(6)",
    timestamptz: null,
    uuid: "char(36)",
  },
  files: { bytes: "blob", interval: null },
};
DECLARED.mysql = DECLARED.mariadb;

function literal(source, type, value) {
  if (value === null) return "NULL";
  if (type === "boolean") return value;
  if (type === "bytes" && source !== "postgres")
    return source === "files" ? `unhex('${value.slice(2)}')` : `x'${value.slice(2)}'`;
  return `'${value.replaceAll("'", "''").replace(" microseconds", " us").replace(/\+00$/, "+00:00")}'`;
}

describePairs(
  "generated values of every type",
  (engines) => {
    test("arrive as they were written, and compare equal", async () => {
      const { name } = engines.source;
      const types = Object.keys(VALUES).filter((type) => DECLARED[name][type] !== null);
      const rows = fc.sample(fc.tuple(...types.map((type) => fc.option(VALUES[type]))), { seed: 11, numRuns: 300 });
      const setUp = `CREATE TABLE t (${types.map((type, index) => `c${index} ${DECLARED[name][type] ?? type}`)});
        INSERT INTO t VALUES ${rows.map((row) => `(${row.map((value, index) => literal(name, types[index], value))})`)}`;
      const p = await createProject(
        engines,
        { t: { mode: "replace" } },
        name === "files" ? undefined : `${name === "postgres" ? "SET IntervalStyle = postgres;" : ""} ${setUp}`,
      );
      if (name === "files") await inDuckDb(`${setUp}; COPY t TO '${join(p.source.root, "t.parquet")}'`);
      await p.sync();
      expect(await p.canonical("t")).toEqual(sorted(rows));
      expect(await p.verify()).toMatchObject({ missing: 0, extra: 0, error: undefined });
    });
  },
  { sources: [...EVERY_PAIR.sources, FOLDER] },
);
