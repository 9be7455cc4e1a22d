import { describe, expect, onTestFinished, test } from "vitest";
import { describePairs, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createMysqlDatabase, startMysql } from "../support/mysql.ts";
import { createProject, fill } from "../support/project.ts";

const EQUAL = { missing: 0, extra: 0, changed: 0 };

describe.each(["mariadb", "mysql"])("%s, with a max_allowed_packet of 16 MB,", (flavour) => {
  test.skipIf(!SOURCES[flavour].available)("gives long values whole, and shows when they change", async () => {
    const server = await startMysql(flavour, ["--max-allowed-packet=16M", "--skip-log-bin"]);
    onTestFinished(server.destroy);
    const incremental = { mode: "incremental", cursor: "id", key: "id" };
    const p = await createProject(
      { source: { create: () => createMysqlDatabase(server.port, onTestFinished) }, warehouse: WAREHOUSES.duckdb },
      { t: { ...incremental, lookback: 0 } },
      `CREATE TABLE t (id int PRIMARY KEY, sjis longtext CHARACTER SET sjis, latin longtext CHARACTER SET latin1, data longblob);
       INSERT INTO t (id) VALUES (1), (2), (3), (4); UPDATE t SET sjis = repeat(_sjis x'82a0', 6000000) WHERE id = 1`,
    );
    const lengths = () => p.stored("t", "id, length(sjis), length(latin), octet_length(data)");
    await p.sync();
    expect((await lengths())[0]).toEqual(["1", "6000000", null, null]);

    await p.source.sql(
      `UPDATE t SET data = repeat('x', 9000000) WHERE id = 2; UPDATE t SET latin = repeat(_latin1 x'e9', 9000000) WHERE id = 3`,
    );
    expect(await p.verify()).toMatchObject({ ...EQUAL, changed: 2 });
    await p.sync();
    expect((await lengths()).slice(1, 3)).toEqual([
      ["2", null, null, "9000000"],
      ["3", null, "9000000", null],
    ]);

    p.config.tables = { q: { mode: "replace", query: "SELECT concat(data, data) AS data FROM t" } };
    expect((await p.run()).error).toMatch(/Raise max_allowed_packet/);
  });
});

describePairs(
  "a MySQL server's warning",
  (engines) => {
    const NOTES =
      "CREATE TABLE notes (id int PRIMARY KEY, v varchar(20)); INSERT INTO notes VALUES (1, '5'), (2, NULL)";

    test.each([
      ["a query", { query: "SELECT id, CAST(v AS SIGNED) AS n FROM notes" }],
      ["a view", { from: "days" }],
      ["a filter", { from: "notes", where: "v = 5" }],
    ])("fails a load, a comparison and a snapshot of %s, and does not repeat the value", async (_, options) => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", key: "id", cursor: "id", lookback: 0, ...options } },
        `${NOTES}; INSERT INTO notes VALUES (3, '5'); CREATE VIEW days AS SELECT id, DATE(CONCAT('202', v, '-01-01')) AS day FROM notes`,
      );
      await p.sync();
      await p.source.sql("UPDATE notes SET v = 'private' WHERE id = 2");
      const warned = /^(?!.*private).*the source warns.*ncorrect/;
      expect((await p.verify()).error).toMatch(warned);
      for (const table of [p.tables.t, { mode: "replace", ...options }, { mode: "snapshot", ...options }]) {
        p.config.tables = { [table.mode === "incremental" ? "t" : table.mode]: table };
        expect((await p.run()).error).toMatch(warned);
      }
    });

    test("that changes no value fails nothing", async () => {
      const query =
        "SELECT id, BINARY v AS v, CAST(1.239 AS DECIMAL(5,2)) AS rounded, day + INTERVAL 1 DAY AS next FROM notes WHERE 1 && 1";
      const p = await createProject(
        engines,
        { t: { mode: "replace", query } },
        `${NOTES}; ALTER TABLE notes ADD day date DEFAULT 0`,
      );
      await p.sync();
      expect(await p.verify()).toMatchObject(EQUAL);
    });

    test("is not called for by GROUP_CONCAT, which gives all of its text", async () => {
      const query = "SELECT GROUP_CONCAT(v ORDER BY n SEPARATOR '') AS v FROM t";
      const p = await createProject(
        engines,
        { q: { mode: "replace", query }, whole: { mode: "replace" } },
        `CREATE TABLE t (n int, v text); ${fill("t", 1100, "n, repeat('x', 1000)")}; CREATE VIEW whole AS ${query}`,
      );
      await p.sync();
      for (const table of ["q", "whole"]) expect(await p.stored(table, "length(v)")).toEqual([["1100000"]]);
    });

    test("is not called for by days that do not exist, where they load as text", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "moved", columns: { day: "text", moment: "text" } } },
        `SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int PRIMARY KEY, day date, moment DATETIME, moved DATETIME);
         INSERT INTO t VALUES (1, '2026-02-31', '2026-02-31 01:00:00', '2024-01-01'), (2, '2026-00-15', '2026-00-15', 0)`,
      );
      await p.sync();
      await p.sync();
      expect(await p.verify()).toMatchObject(EQUAL);
    });

    test.each([
      ["timestamptz", "2024-01-02T17:30:00Z", "2024-01-02T18:30:00.5Z"],
      ["timestamptz", "2024-01-02T09:30:00-08:00", "2024-01-02T10:30:00-08:00"],
      ["timestamptz", "2024-01-02 23:00:00+0530", "2024-01-02 17:31:00+00"],
      ["timestamp", "2024/01/02 09:30:00", "2024/01/02 10:30:00"],
    ])("is not called for by a %s cursor that is kept as text, such as %s", async (type, first, later) => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "at", columns: { at: type }, reconcile: "never" } },
        `CREATE TABLE t (id int PRIMARY KEY, at varchar(40)); ${fill("t", 1100, `n, '${first}'`)}`,
      );
      await p.sync();
      await p.source.sql(`INSERT INTO t VALUES (0, '${later}')`);
      expect((await p.sync()).inserted).toBe(1);
    });

    // The character 0x8740 is in Windows' Shift JIS alone.
    test.each([
      ["a table", {}],
      ["a query", { query: "SELECT * FROM t", key: "id" }],
    ])("or none: a character that cannot be converted is no question mark in %s", async (_, options) => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "id", lookback: 0, ...options } },
        `CREATE TABLE t (id int PRIMARY KEY, v varchar(9) CHARACTER SET sjis); INSERT INTO t VALUES (1, '?'), (2, '茶?')`,
      );
      await p.sync();
      await p.source.sql("UPDATE t SET v = x'8740' WHERE id = 1");
      expect((await p.run()).error).toMatch(/bytes/);
      p.tables.t.columns = { v: "bytes" };
      await p.sync({ fullRefresh: true });
      await p.sync();
      expect(await p.stored("t", "hex(v)")).toEqual([["8740"], ["92833F"]]);
    });
  },
  { sources: [SOURCES.mariadb, SOURCES.mysql], warehouses: [WAREHOUSES.duckdb] },
);

describe.skipIf(!postgres)("PostgreSQL", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.duckdb };

  test("fails a table where it warns that a value was cut, and not for any other warning", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace", query: "SELECT warning('01000') AS n" } },
      `CREATE FUNCTION warning(code text) RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE WARNING 'cut' USING ERRCODE = code; RETURN 1; END$$`,
    );
    await p.source.sql(`ALTER DATABASE ${p.source.name} SET client_min_messages = error`);
    await p.sync();
    p.tables.t.query = "SELECT warning('01004') AS n";
    expect((await p.run()).error).toMatch(/the source warns: cut/);
  });

  test("gives every row that a filter matches, whatever limit its GIN indexes have", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace", where: "tags @> '{1}'" } },
      `CREATE TABLE t AS SELECT n, '{1}'::int[] AS tags FROM generate_series(1, 5000) AS n; CREATE INDEX ON t USING gin (tags)`,
    );
    for (const setting of ["gin_fuzzy_search_limit = 10", "enable_seqscan = off"])
      await p.source.sql(`ALTER DATABASE ${p.source.name} SET ${setting}`);
    expect((await p.sync()).inserted).toBe(5000);
  });
});

describe("SQLite", () => {
  const engines = { source: SOURCES.sqlite, warehouse: WAREHOUSES.duckdb };

  test("gives an empty text that stands alone among long ones", async () => {
    const long = "printf('%.*c', 3000000, 'x')";
    const p = await createProject(
      engines,
      { t: { mode: "replace" } },
      `CREATE TABLE t (v text); ${fill("t", 16, long)}; INSERT INTO t VALUES (''), (${long}), (''), (''), ('a')`,
    );
    expect((await p.sync()).inserted).toBe(21);
  });

  test("never takes a misspelled column for a text", async () => {
    const p = await createProject(
      engines,
      { t: { mode: "replace", where: '"delted" <> 1' } },
      "CREATE TABLE t (deleted int)",
    );
    expect((await p.run()).error).toContain("no such column");
  });
});
