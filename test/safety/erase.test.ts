import { describe, expect, test } from "vitest";
import { describePairs, EVERY_WAREHOUSE, LOCAL, postgres, SOURCES } from "../support/engines.ts";
import { FOLDER, inDuckDb } from "../support/files.ts";
import { createProject, fill } from "../support/project.ts";
import { filesWith } from "../support/traces.ts";

const ALICE = "Alice.Liddell@example.org";
const people = (email = "varchar(40)") =>
  `CREATE TABLE people (email ${email} PRIMARY KEY, name varchar(20), version integer);
   INSERT INTO people VALUES ('${ALICE}', 'Alice', 1), ('bob@example.org', 'Bob', 1), ('cy@example.org', 'Cy', 1)`;

const tables = () => ({
  series: { mode: "snapshot", from: "people" },
  delta: { mode: "snapshot", from: "people", layout: "delta" },
  copy: { mode: "replace", from: "people" },
  people: { mode: "incremental", cursor: "version" },
});
const day = (number, options) => ({ at: `2026-03-0${number}T12:00Z`, ...options });
const erase = (p, options) => p.call("erase", { table: "*", key: ALICE, yes: true, ...options });
const names = (p) =>
  Promise.all(Object.keys(p.tables).map(async (table) => (await p.stored(table, "DISTINCT name")).join()));

const IGNORING_CASE = {
  mariadb: "varchar(40)",
  mysql: "varchar(40)",
  postgres: "citext",
  sqlite: "text COLLATE NOCASE",
};

describePairs("an erased row", (engines) => {
  test("stays away while the source has it, and a new row with its key loads once it has gone", async () => {
    const p = await createProject(engines, tables(), people());
    await p.sync(day(1));
    expect((await erase(p)).ok).toBe(true);
    await p.call("run", day(2, { warehouseDown: true }));
    expect(filesWith(p.folder, ALICE).filter((name) => name !== "source.db")).toEqual([]);
    await p.sync(day(2));
    for (const options of [day(3), day(4, { fullRefresh: true })])
      expect((await p.call("run", options)).tables.map((table) => table.error ?? table.suppressed)).toEqual([
        1, 1, 1, 1,
      ]);
    expect((await p.call("verify", { repair: true })).tables.map((table) => table.error ?? table.repaired)).toEqual([
      0, 0,
    ]);
    expect(await names(p)).toEqual(Array(4).fill("Bob,Cy"));

    await p.source.sql("DELETE FROM people WHERE name = 'Alice'");
    await p.sync(day(5));
    await p.source.sql(`INSERT INTO people VALUES ('${ALICE}', 'Anew', 2)`);
    await p.sync(day(6, { backfill: "2026-02-01" }));
    expect(await p.stored("series", "DISTINCT name")).toEqual([["Bob"], ["Cy"]]);
    await p.sync(day(6));
    expect(await names(p)).toEqual(Array(4).fill("Anew,Bob,Cy"));
  });

  test("is matched as the source matches it", async () => {
    const { name } = engines.source;
    const p = await createProject(
      engines,
      tables(),
      `${name === "postgres" ? "CREATE EXTENSION citext;" : ""} ${people(IGNORING_CASE[name])}`,
    );
    await p.sync(day(1));
    await p.call("run", day(2, { warehouseDown: true }));
    const key = name.startsWith("m") ? "álice.liddell@EXAMPLE.org" : ALICE.toLowerCase();
    expect((await erase(p, { key })).tables.map(({ rows }) => Object.values(rows).join())).toEqual([
      "0,0,1,1",
      "0,0,1,1",
      "1,0,0,0",
      "1,0,0,0",
    ]);
    await p.source.sql(`UPDATE people SET email = '${ALICE.toUpperCase()}' WHERE name = 'Alice'`);
    await p.sync(day(3));
    expect(await names(p)).toEqual(Array(4).fill("Bob,Cy"));
  });
});

describePairs(
  "erase",
  (engines) => {
    test("tells case apart where the source does, and makes `after` due", async () => {
      const p = await createProject(engines, { copy: tables().copy, people: tables().people }, people());
      p.tables.people.after = `DELETE FROM ${p.warehouse.block?.schemas.original ?? "original"}.copy`;
      await p.sync({ select: ["copy"] });
      await p.sync({ select: ["people"] });
      await p.sync({ select: ["copy"] });
      expect((await erase(p, { table: "people", key: ALICE.toLowerCase() })).tables[0].rows.table).toBe(0);
      await erase(p, { table: "people" });
      await p.sync({ select: ["people"] });
      expect(await names(p)).toEqual(["", "Bob,Cy"]);
    });
  },
  EVERY_WAREHOUSE,
);

describe("erase", () => {
  test.each(["e_mail=a@x", "name=Bob,e_mail=a@x"])("refuses the unknown column of --key %s", async (key) => {
    const p = await createProject(LOCAL, tables(), people());
    await p.sync();
    for (const { error } of (await erase(p, { key })).tables) expect(error).toContain('Did you mean "email"?');
    expect((await erase(p, { key: "YWxpY2U=" })).ok).toBe(true);
  });

  test("--release lifts a hold, and --history-only sets none", async () => {
    const p = await createProject(LOCAL, tables(), people());
    await p.sync(day(1));
    await erase(p);
    await erase(p, { key: "name=Bob" });
    const released = async (options) =>
      (await erase(p, { release: true, yes: false, ...options })).tables.map((each) => each.released);
    expect(await released()).toEqual([1, 1, 1, 1]);
    await p.call("run", day(2, { warehouseDown: true }));
    await p.sync(day(2));
    expect(await names(p)).toEqual(Array(4).fill("Alice,Cy"));
    for (const yes of [false, true]) expect(await released({ key: undefined, yes })).toEqual([1, 1, 1, 1]);

    await erase(p, { historyOnly: true });
    expect(await names(p)).toEqual(["Cy", "Cy", "Alice,Cy", "Alice,Cy"]);
    await p.sync(day(3));
    expect(await names(p)).toEqual(Array(4).fill("Alice,Bob,Cy"));
  });

  test("names older rows that have the value in a column which may have been the same", async () => {
    const { series, delta } = tables();
    const p = await createProject(LOCAL, { series, delta }, people());
    await p.sync(day(1));
    await p.source.sql("ALTER TABLE people RENAME email TO mail; ALTER TABLE people RENAME name TO label");
    await p.sync(day(2));
    for (const { error } of (await erase(p)).tables) expect(error).toContain("--key email=… --history-only");
    expect((await erase(p, { key: `email=${ALICE}`, historyOnly: true })).ok).toBe(true);
    expect((await erase(p)).ok).toBe(true);
    expect(filesWith(p.folder, ALICE)).toEqual(["source.db"]);
  });

  test("that fails is reported until it has been run again, and its hold stays", async () => {
    const p = await createProject(
      { ...LOCAL, source: postgres ? SOURCES.postgres : LOCAL.source },
      { people: tables().people },
      people(),
    );
    await p.warehouse.sql(
      "CREATE SCHEMA original; CREATE TABLE original.people (email text PRIMARY KEY, name text, version integer)",
    );
    await p.sync({ adopt: true });
    await p.warehouse.sql(
      `CREATE TABLE original.notes (email text REFERENCES original.people (email)); INSERT INTO original.notes VALUES ('${ALICE}')`,
    );
    expect((await erase(p)).ok).toBe(false);
    expect((await p.run()).notices.join()).toContain("has not finished");
    for (const call of ["check", "verify"]) expect((await p.call(call)).tables[0].error).toContain("has not finished");
    await p.warehouse.sql("DROP TABLE original.notes");
    expect((await erase(p)).ok).toBe(true);
    expect((await p.verify()).error).toBeUndefined();
  });

  test("holds while a query hides the row, and a release brings it back past the cursor", async () => {
    const query = "SELECT * FROM people WHERE name <> 'hidden'";
    const p = await createProject(
      LOCAL,
      { people: { ...tables().people, query, key: "email", lookback: 0 } },
      people(),
    );
    await p.source.sql("UPDATE people SET version = 9 WHERE name = 'Bob'");
    await p.sync();
    await erase(p);
    for (const name of ["hidden", "Alice"]) {
      await p.source.sql(`UPDATE people SET name = '${name}' WHERE email = '${ALICE}'`);
      await p.sync();
    }
    expect(await names(p)).toEqual(["Bob,Cy"]);
    p.tables.people.reconcile = "never";
    await erase(p, { release: true });
    await p.sync();
    expect(await names(p)).toEqual(["Alice,Bob,Cy"]);
  });

  test("holds before the first load, and while `where` hides the row", async () => {
    const p = await createProject(LOCAL, tables(), people());
    expect((await erase(p)).ok).toBe(true);
    await p.sync(day(1));
    for (const table of Object.values(p.tables)) table.where = "name <> 'Alice'";
    await p.sync(day(2));
    for (const table of Object.values(p.tables)) table.where = undefined;
    await p.sync(day(3));
    expect(await names(p)).toEqual(Array(4).fill("Bob,Cy"));
  });

  test("holds through a change of the column's type, and of its name, and refuses to lose sight of it", async () => {
    const p = await createProject(LOCAL, { people: tables().copy }, people());
    await p.source.sql("UPDATE people SET version = 7 WHERE name = 'Alice'");
    await p.sync();
    await erase(p, { key: "version=07" });
    p.tables.people.columns = { version: "decimal(9,2)" };
    expect((await p.sync()).suppressed).toBe(1);
    await p.source.sql("ALTER TABLE people RENAME version TO revision");
    p.tables.people.columns = undefined;
    expect((await p.sync()).suppressed).toBe(1);
    await p.source.sql("ALTER TABLE people RENAME name TO label");
    expect((await p.run()).error).toContain('known by column "version"');
    p.tables.people.columns = { revision: { name: "version" } };
    expect((await p.sync()).suppressed).toBe(1);
  });

  test.each(["email", "mail"])("finds a renamed column's older values by the name %s", async (name) => {
    const p = await createProject(
      LOCAL,
      tables(),
      people("text")
        .replace("PRIMARY KEY", ", id integer PRIMARY KEY")
        .replaceAll(/@example.org',/g, "$& NULL,"),
    );
    await p.sync(day(1));
    await p.source.sql("DELETE FROM people WHERE name = 'Alice'");
    await p.sync(day(2));
    await p.source.sql(
      `ALTER TABLE people RENAME email TO mail; INSERT INTO people VALUES ('${ALICE}', 9, 'Alice', 2)`,
    );
    await p.sync(day(3));
    await erase(p, { key: `${name}=${ALICE}` });
    await p.sync(day(4));
    expect(await names(p)).toEqual(Array(4).fill("Bob,Cy"));
    expect(await p.stored("original_history.people__deleted")).toEqual([]);
  });

  test.each(["replace", "incremental", "snapshot"])("holds for good in files, in mode %s", async (mode) => {
    const p = await createProject({ ...LOCAL, source: FOLDER }, { t: { mode, from: "*.parquet" } });
    const send = (name, ...ids) =>
      inDuckDb(`COPY (SELECT unnest([${ids}]) AS id) TO '${p.source.root}/${name}.parquet'`);
    await send("a", 1, 2);
    await p.sync(day(1));
    await erase(p, { key: "id=1" });
    await send("a", 2);
    await p.sync(day(2));
    await send("b", 1, 3);
    expect((await p.sync(day(3))).suppressed).toBe(1);
    expect(await p.stored("t", "DISTINCT id")).toEqual([["2"], ["3"]]);
  });

  test("leaves the value in no state row, error or DuckDB file", async () => {
    const id = "7305982114";
    const p = await createProject(
      LOCAL,
      { t: { mode: "incremental", cursor: "id", deletes: "drop" } },
      `CREATE TABLE t (id integer PRIMARY KEY, email text, n integer); ${fill("t", 50, "n, n, n")}; INSERT INTO t VALUES (${id}, '${ALICE}', 1)`,
    );
    await p.sync();
    await p.source.sql(`UPDATE t SET n = '${ALICE}' WHERE id = ${id}`);
    expect((await p.run()).error).toContain(ALICE);
    await erase(p, { key: id });
    const traces = () =>
      [id, ALICE].flatMap((text) => filesWith(p.folder, text)).filter((name) => name !== "source.db");
    expect(traces()).toEqual([]);
    expect((await p.run()).error).toContain("may have been erased");
    await p.source.sql(`UPDATE t SET n = 1 WHERE id = ${id}; INSERT INTO t VALUES (51, '', 1)`);
    await p.sync();
    await p.call("compact");
    expect(traces()).toEqual([]);
    expect(await p.stored("t", "count(*)")).toEqual([["51"]]);
  });
});
