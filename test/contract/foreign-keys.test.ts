import { describe, expect, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

const table = (key) => `CREATE TABLE t (id integer ${key}, code text, n integer, at timestamp);
  INSERT INTO t VALUES (1, 'a', 1, '2020-01-01'), (2, 'b', 2, '2026-01-02'), (3, NULL, 3, '2026-01-03'), (4, 'd', 4, '2026-01-04')`;

const CURSOR = { mode: "incremental", cursor: "at" };

/** The table's options, and whether its source has a key. */
const MODES = {
  replace: [{ mode: "replace" }, "PRIMARY KEY"],
  "replace without a key": [{ mode: "replace" }, ""],
  incremental: [CURSOR, "PRIMARY KEY"],
  "incremental without a key": [{ ...CURSOR, append_only: true, deletes: "drop" }, ""],
};

const USERS_ROWS = [["1"], ["2"]];

describePairs(
  "a user's table that references a synced one",
  (engines) => {
    const isPostgres = engines.warehouse.name === "postgres";
    const actions = isPostgres ? ["CASCADE", "SET NULL", "SET DEFAULT", "RESTRICT"] : ["RESTRICT"];
    const referenced = async ([options, key], action = actions[0]) => {
      const p = await createProject(engines, { t: { ...options } }, table(key));
      await p.sync();
      await p.warehouse.sql(`ALTER TABLE original.t ADD PRIMARY KEY (id); CREATE INDEX by_code ON original.t (code);
        CREATE TABLE original.notes (id integer REFERENCES original.t (id) ON DELETE ${action});
        INSERT INTO original.notes VALUES (1), (2)`);
      return p;
    };
    const CHANGE =
      "UPDATE t SET n = 20 WHERE id = 2; DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (5, 'e', 5, '2026-01-05')";
    const NAMED = /notes_id\w*_fkey.*notes|notes.*notes_id\w*_fkey/;

    test.each(actions)("ON DELETE %s is untouched by a replace, until one of its rows would be", async (action) => {
      const p = await referenced(MODES.replace, action);
      expect(await p.sync()).toMatchObject({ inserted: 4 });
      expect(await p.stored("notes")).toEqual(USERS_ROWS);
      await p.source.sql("DELETE FROM t WHERE id = 1");
      expect((await p.run()).error).toMatch(NAMED);
      expect(await p.stored("notes")).toEqual(USERS_ROWS);
      expect(await p.stored("t")).toHaveLength(4);
    });

    describe.each(Object.keys(MODES))("in %s", (mode) => {
      test.each([
        ["a run", "run", {}],
        ["a full refresh", "run", { fullRefresh: true }],
        ["a repair", "verify", { repair: true }],
      ])("is untouched by %s, which is refused once a referenced row has gone", async (_, call, flags) => {
        const p = await referenced(MODES[mode]);
        await p.source.sql(CHANGE);
        expect((await p.call(call, flags)).tables[0].error).toBeUndefined();
        await p.expectEqual("t");
        expect(await p.stored("notes")).toEqual(USERS_ROWS);
        await p.source.sql("DELETE FROM t WHERE id = 2");
        expect((await p.call(call, flags)).tables[0].error).toMatch(NAMED);
        expect(await p.stored("notes")).toEqual(USERS_ROWS);
      });
    });

    test("keeps `compact` from removing a row that it references", async () => {
      const p = await referenced(MODES.incremental);
      p.tables.t.retention = { column: "at", for: "1 year" };
      expect((await p.call("compact", { at: "2026-02-01T00:00:00Z" })).tables[0].error).toMatch(NAMED);
      expect(await p.stored("notes")).toEqual(USERS_ROWS);
    });

    test.each(["replace", "replace without a key"])("shows in the plan of %s", async (mode) => {
      const p = await referenced(MODES[mode]);
      const plan = await p.call("plan");
      expect(plan.ok).toBe(true);
      expect(JSON.stringify(plan)).toMatch(/UPDATE \S*original/);
    });

    test.skipIf(isPostgres)("blocks `erase`, whose error does not hold the key", async () => {
      const p = await referenced(MODES.replace);
      const [{ error }] = (await p.call("erase", { table: "t", key: "1", yes: true })).tables;
      expect(error).toContain("a key is still referenced");
    });

    test("lets columns come and go", async () => {
      const p = await referenced(MODES.replace);
      await p.source.sql("ALTER TABLE t DROP n, ADD extra integer DEFAULT 9");
      await p.sync();
      expect(await p.stored("t", "DISTINCT n, extra")).toEqual([[null, "9"]]);
      expect(await p.stored("notes")).toEqual(USERS_ROWS);
    });

    test(isPostgres ? "lets types change" : "is named when it blocks a change of type", async () => {
      const p = await referenced(MODES.replace);
      await p.source.sql("ALTER TABLE t ALTER id TYPE smallint, ALTER n TYPE bigint");
      const { error } = await p.run();
      if (isPostgres) expect(error).toBeUndefined();
      else expect(error).toMatch(NAMED);
      await p.expectEqual("t");
      expect(await p.stored("notes")).toEqual(USERS_ROWS);
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);

describe.skipIf(!WAREHOUSES.postgres.available)("on PostgreSQL", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.postgres };
  const loaded = async ([options, key], sql, setUp = "") => {
    const p = await createProject(engines, { t: options }, `${table(key)}; ${setUp}`);
    await p.sync();
    await p.warehouse.sql(sql);
    return p;
  };
  const byCode = (action) => `ALTER TABLE original.t ADD UNIQUE (code);
    CREATE TABLE public.notes (code text REFERENCES original.t (code) ${action}); INSERT INTO public.notes VALUES ('a')`;

  test("a replaced row is known by the column that is referenced, which may hold NULL", async () => {
    const p = await loaded(MODES.replace, byCode("ON DELETE CASCADE"));
    await p.source.sql("UPDATE t SET id = id + 10");
    await p.sync();
    await p.expectEqual("t");
    expect(await p.stored("public.notes")).toEqual([["a"]]);
    await p.source.sql("UPDATE t SET n = 0; INSERT INTO t VALUES (9, 'a', 9, NULL)");
    expect((await p.run()).error).toContain("t_code_key");
  });

  test("an update that would set a user's column to NULL is refused", async () => {
    const p = await loaded(MODES.incremental, byCode("ON UPDATE SET NULL"));
    p.tables.t = { ...CURSOR, reconcile: "never" };
    await p.source.sql("UPDATE t SET code = 'z', at = '2026-02-01' WHERE id = 1");
    expect((await p.run()).error).toContain("public.notes, by its foreign key notes_code_fkey");
    expect(await p.stored("public.notes")).toEqual([["a"]]);
  });

  test.each(Object.keys(MODES))("a DELETE trigger runs only for the rows that have gone, in %s", async (mode) => {
    const copy = MODES[mode][1] ? "" : "INSERT INTO t SELECT * FROM t WHERE id = 4";
    const p = await loaded(
      MODES[mode],
      `CREATE TABLE public.log (id integer);
       CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (OLD.id); RETURN OLD; END';
       CREATE TRIGGER note AFTER DELETE ON original.t FOR EACH ROW EXECUTE FUNCTION note()`,
      copy,
    );
    await p.source.sql("DELETE FROM t WHERE ctid = (SELECT max(ctid) FROM t)");
    await p.sync();
    await p.expectEqual("t");
    expect(await p.stored("public.log")).toEqual([["4"]]);
  });

  test("a table that references itself is replaced, and loses no row that its source has", async () => {
    const self =
      "ALTER TABLE original.t ADD UNIQUE (id), ADD FOREIGN KEY (n) REFERENCES original.t (id) ON DELETE CASCADE";
    const p = await loaded(MODES.replace, self, "UPDATE t SET n = 1");
    await p.sync();
    await p.expectEqual("t");
    p.tables.t = CURSOR;
    await p.source.sql("DELETE FROM t WHERE id = 1");
    expect((await p.run()).error).toContain("t_n_fkey");
    expect(await p.stored("t")).toHaveLength(4);
  });

  test("a retake leaves the rows that reference its slot", async () => {
    const p = await createProject(engines, { t: { mode: "snapshot" } }, table("PRIMARY KEY"));
    await p.sync({ at: "2026-03-01T01:00:00Z" });
    await p.warehouse.sql(`ALTER TABLE original_history.t_20260301 ADD PRIMARY KEY (id);
      CREATE TABLE public.notes (id integer REFERENCES original_history.t_20260301 ON DELETE CASCADE);
      INSERT INTO public.notes VALUES (1), (2)`);
    await p.source.sql("UPDATE t SET n = 0");
    await p.sync({ at: "2026-03-01T02:00:00Z", retake: true });
    expect(await p.stored("t", "DISTINCT n")).toEqual([["0"]]);
    expect(await p.stored("public.notes")).toEqual(USERS_ROWS);
  });
});
