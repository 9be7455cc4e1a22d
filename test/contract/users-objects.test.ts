import { describe, expect, test } from "vitest";
import { describePairs, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";
import { PASSWORD, postgresUrl } from "../support/servers.ts";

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

  test("sees the new rows, not none, after a type change in replace", async () => {
    const p = await createProject(engines, { t: { mode: "replace" } }, TABLE);
    await p.sync();
    const reader = await p.warehouse.connect();
    await reader.rows("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    await p.source.sql("ALTER TABLE t ALTER n TYPE bigint; DELETE FROM t WHERE id <= 30");
    await p.sync();
    expect(await reader.rows("SELECT count(*) FROM original.t")).toEqual([["270"]]);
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

describe.skipIf(!WAREHOUSES.postgres.available)("a change of type in a PostgreSQL warehouse", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.postgres };
  const WIDEN = "ALTER TABLE t ALTER n TYPE bigint";
  const MODES = [
    ["replace", { mode: "replace" }, "t"],
    ["incremental", { mode: "incremental", cursor: "updated_at" }, "t"],
    ["series", { mode: "snapshot" }, "t__latest"],
    ["delta", { mode: "snapshot", layout: "delta" }, "t__latest"],
  ];

  test.each(MODES)("leaves a materialized view its rows, and an unfilled one unfilled, in %s", async (_, t, object) => {
    const p = await createProject(engines, { t }, TABLE);
    await p.sync(FIRST);
    await p.warehouse.sql(`CREATE MATERIALIZED VIEW public.z AS SELECT id, n FROM original.${object};
      CREATE MATERIALIZED VIEW public.a AS SELECT count(n) FROM public.z;
      CREATE MATERIALIZED VIEW public.unfilled AS SELECT n FROM original.t WITH NO DATA`);
    await p.source.sql(WIDEN);
    await p.sync(LATER);
    expect(await p.stored("public.a")).toEqual([["300"]]);
    await expect(p.stored("public.unfilled")).rejects.toThrow("has not been populated");
  });

  test("does not refresh a materialized view of other columns", async () => {
    const p = await createProject(engines, { t: { mode: "replace" } }, TABLE);
    await p.sync();
    await p.warehouse.sql("CREATE MATERIALIZED VIEW public.ids AS SELECT id FROM original.t");
    await p.source.sql(`${WIDEN}; DELETE FROM t WHERE id <= 30`);
    await p.sync();
    expect(await p.stored("public.ids")).toHaveLength(300);
  });

  test("keeps the defaults, statistics, storage and comments of views", async () => {
    const p = await createProject(engines, { t: { mode: "replace" } }, TABLE);
    await p.sync();
    const space = `${p.warehouse.name}_space`;
    await p.warehouse.sql("SET allow_in_place_tablespaces = on");
    await p.warehouse.sql(`CREATE TABLESPACE ${space} LOCATION ''`);
    await p.warehouse.sql(`CREATE VIEW v AS SELECT id, n FROM original.t; ALTER VIEW v ALTER id SET DEFAULT 7;
      CREATE MATERIALIZED VIEW m WITH (fillfactor = 70, toast.autovacuum_enabled = off) TABLESPACE ${space}
        AS SELECT id, n, 'x'::text AS s FROM v;
      CREATE INDEX by_id ON m (id) TABLESPACE ${space}; COMMENT ON INDEX by_id IS 'an index';
      ALTER MATERIALIZED VIEW m ALTER id SET STATISTICS 500, ALTER id SET (n_distinct = 3), ALTER s SET STORAGE MAIN,
        ALTER s SET COMPRESSION pglz, CLUSTER ON by_id;
      CREATE STATISTICS pair ON id, n FROM m; ALTER STATISTICS pair SET STATISTICS 9; REVOKE UPDATE ON v FROM CURRENT_USER`);
    const look = `SELECT relname, reloptions::text, reltablespace, relacl::text, obj_description(c.oid),
        (SELECT reloptions::text FROM pg_class WHERE oid = c.reltoastrelid),
        (SELECT indisclustered FROM pg_index WHERE indexrelid = c.oid),
        (SELECT concat(stxname, stxkeys, stxstattarget) FROM pg_statistic_ext WHERE stxrelid = c.oid),
        ARRAY(SELECT concat(attname, atthasdef, attstattarget, attstorage, attcompression, 'n_distinct=3' = ANY (attoptions))
          FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)::text
      FROM pg_class c WHERE relnamespace = 'public'::regnamespace ORDER BY 1`;
    const before = await p.warehouse.sql(look);
    await p.source.sql(WIDEN);
    await p.sync();
    expect(await p.warehouse.sql(look)).toEqual(before);
  });

  test.each(MODES)("is blocked by another role's view, which `check` and the run name, in %s", async (_, t, object) => {
    const p = await createProject(engines, { t }, TABLE);
    const [etl, analyst] = ["etl", "analyst"].map((role) => `${p.warehouse.name}_${role}`);
    await p.warehouse.sql(`CREATE ROLE ${etl} LOGIN PASSWORD '${PASSWORD}'; CREATE ROLE ${analyst};
      GRANT CREATE ON DATABASE ${p.warehouse.name} TO ${etl}`);
    const url = new URL(postgresUrl(postgres.port, p.warehouse.name));
    url.username = etl;
    p.config.warehouse = url.href;
    await p.sync(FIRST);
    const warnings = async () => (await p.call("check")).tables[0].warnings.filter((text) => /view/.test(text));
    expect(await warnings()).toEqual([]);
    await p.warehouse.sql(`CREATE SCHEMA mart AUTHORIZATION ${analyst};
      CREATE VIEW mart.theirs AS SELECT n FROM original.${object}; ALTER VIEW mart.theirs OWNER TO ${analyst};
      GRANT SELECT ON original.${object} TO ${analyst}`);
    expect(await warnings()).toEqual([expect.stringMatching(/type would be blocked.*mart\.theirs/)]);
    await p.source.sql(WIDEN);
    const { error } = await p.run(LATER);
    expect(error).toContain("mart.theirs");
    expect(error).not.toMatch(/original\.t(?!@)/);
    await p.warehouse.sql(/GRANT \w+ TO \w+/.exec(error)[0]);
    await p.sync(LATER);
    expect(await p.stored("mart.theirs")).toHaveLength(300);
  });

  test("an infinite interval is not stored as a finite one", async (context) => {
    const longest = "2147483647 months 2147483647 days 9223372036854775807 microseconds";
    const p = await createProject(
      engines,
      { t: { mode: "replace" } },
      "CREATE TABLE t (id integer PRIMARY KEY, i interval)",
    );
    if (Number(await p.warehouse.sql("SHOW server_version_num")) >= 170_000) context.skip();
    // These are the bytes in which a newer source sends infinity.
    await p.source.sql(`INSERT INTO t VALUES (1, '1 day'), (2, '${longest}')`);
    expect((await p.run()).error).toMatch(/"infinity" in the row with id = "2".*before 17/);
  });
});
