import { describe, expect, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";

const TABLE = `CREATE TABLE t (id integer PRIMARY KEY, n integer, updated_at timestamp);
  ${fill("t", 300, "n, n, TIMESTAMP '2024-01-01' + n * INTERVAL '1 day'")}`;

const INCREMENTAL = { mode: "incremental", cursor: "updated_at", retention: { column: "updated_at", for: "1 year" } };
const [FIRST, LATER] = [{ at: "2025-01-01T00:00:00Z" }, { at: "2025-02-01T00:00:00Z" }];

/** What a user adds to an object, and a look at all of it. */
const EXTRAS = {
  duckdb: {
    grant: () => "",
    look: `SELECT 'table', comment FROM duckdb_tables() WHERE comment IS NOT NULL
      UNION ALL SELECT view_name, comment FROM duckdb_views() WHERE comment IS NOT NULL
      UNION ALL SELECT column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL
      UNION ALL SELECT index_name, sql FROM duckdb_indexes() ORDER BY ALL`,
  },
  postgres: {
    grant: (object) =>
      `GRANT SELECT ON ${object} TO pg_monitor WITH GRANT OPTION; GRANT SELECT (id) ON ${object} TO PUBLIC;`,
    look: `SELECT relname, coalesce(relacl, acldefault('r', relowner))::text, reloptions::text, obj_description(c.oid), relowner::regrole::text,
        (SELECT array_agg(concat(attname, attacl, col_description(c.oid, attnum)) ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)::text
      FROM pg_class c WHERE relnamespace::regnamespace::text IN ('original', 'mart') ORDER BY 1`,
  },
};

describePairs(
  "users' views, grants, comments and indexes",
  (engines) => {
    const { grant, look } = EXTRAS[engines.warehouse.name];
    const widen = "ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 2147483648 WHERE id = 300";

    test.each([
      ["replace", { mode: "replace" }, "", "run", {}],
      ["a type change in replace", { mode: "replace" }, widen, "run", {}],
      ["a full refresh", INCREMENTAL, "", "run", { fullRefresh: true }],
      ["a type change in incremental", INCREMENTAL, widen, "run", {}],
      ["a deep copy", INCREMENTAL, "", "compact", {}],
      ["a type change in series", { mode: "snapshot" }, widen, "run", {}],
      ["a type change in delta", { mode: "snapshot", layout: "delta" }, widen, "run", {}],
    ])("survive %s", async (_, options, change, call, flags) => {
      const p = await createProject(engines, { t: options }, TABLE);
      await p.sync(FIRST);
      const kind = options.mode === "snapshot" ? "VIEW" : "TABLE";
      await p.warehouse.sql(`CREATE SCHEMA mart; CREATE VIEW mart.inner_view AS SELECT id, n FROM original.t;
        CREATE VIEW mart.outer_view AS SELECT max(n) AS most FROM mart.inner_view; COMMENT ON VIEW mart.outer_view IS 'the most';
        COMMENT ON ${kind} original.t IS 'it''s ours'; COMMENT ON COLUMN original.t.n IS 'a number';
        ${grant("original.t")} ${grant("mart.inner_view")} ${kind === "TABLE" ? "CREATE UNIQUE INDEX by_n ON original.t (n)" : ""}`);
      if (engines.warehouse.name === "postgres") {
        await p.warehouse.sql(`CREATE MATERIALIZED VIEW mart.stored AS SELECT * FROM mart.inner_view; CREATE INDEX ON mart.stored (n);
          ALTER VIEW mart.inner_view SET (security_barrier); ALTER DEFAULT PRIVILEGES IN SCHEMA mart GRANT SELECT ON TABLES TO PUBLIC`);
      }
      const before = await p.warehouse.sql(look);
      expect(JSON.stringify(before)).toContain("a number");
      await p.source.sql(change);
      expect((await p.call(call, { ...LATER, ...flags })).tables).toMatchObject([{ table: "t" }]);
      expect((await p.call("status")).tables[0].last_run.error).toBeUndefined();
      expect(await p.warehouse.sql(look)).toEqual(before);
      expect(await p.stored("mart.outer_view")).toEqual([[change ? "2147483648" : "300"]]);
      if (call === "compact") expect(await p.stored("t")).toHaveLength(270);
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);

describe.skipIf(!WAREHOUSES.postgres.available)("a REPEATABLE READ reader of a PostgreSQL warehouse", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.postgres };

  test.each([
    ["replace", { mode: "replace" }, "t", "run"],
    ["a deep copy", INCREMENTAL, "t", "compact"],
    ["a new series slot", { mode: "snapshot" }, "t__latest", "run"],
    ["a new delta slot", { mode: "snapshot", layout: "delta" }, "t__latest", "run"],
    [
      "a new delta slot, in the view of every slot",
      { mode: "snapshot", layout: "delta", retention: { daily: 2 } },
      "t",
      "run",
    ],
  ])("still sees the old rows after %s", async (_, options, object, call) => {
    const p = await createProject(engines, { t: options }, `${TABLE}; ALTER TABLE t ADD tags text[]`);
    await p.sync(FIRST);
    const reader = await p.warehouse.connect();
    await reader.rows("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    await p.source.sql("DELETE FROM t WHERE id <= 30");
    expect((await p.call(call, LATER)).ok).toBe(true);
    expect(await p.stored(object)).toHaveLength(options.retention?.daily ? 570 : 270);
    expect(await reader.rows(`SELECT count(*) FROM original.${object}`)).toEqual([["300"]]);
  });

  test("does not make other readers queue behind a schema change that waits for it", async () => {
    const p = await createProject(engines, { t: { mode: "replace" } }, TABLE);
    await p.sync();
    const [slow, other] = [await p.warehouse.connect(), await p.warehouse.connect()];
    await slow.rows("BEGIN; SELECT count(*) FROM original.t");
    await p.source.sql("ALTER TABLE t ADD extra integer");
    const running = p.sync();
    await expect
      .poll(() => other.rows("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'original.t'::regclass"), {
        timeout: 30_000,
      })
      .toEqual([["1"]]);
    expect(await other.rows("SELECT count(*) FROM original.t")).toEqual([["300"]]);
    await slow.rows("COMMIT");
    await running;
    await p.expectEqual("t");
  });
});
