import { describe, expect, test } from "vitest";
import { describePairs, EVERY_WAREHOUSE, LOCAL, postgres, SOURCES } from "../support/engines.ts";
import { FOLDER } from "../support/files.ts";
import { createProject } from "../support/project.ts";
import { filesWith } from "../support/traces.ts";

const SSN = "ssn-078-05-1120";
const PEOPLE = `CREATE TABLE people (id integer PRIMARY KEY, ssn varchar(20), name varchar(20), version integer);
  INSERT INTO people VALUES (1, '${SSN}', 'Ann', 1), (2, '${SSN}', 'Bob', 1), (3, NULL, 'Cy', 1)`;

const MODES = {
  replace: { mode: "replace" },
  incremental: { mode: "incremental", cursor: "version" },
  series: { mode: "snapshot" },
  delta: { mode: "snapshot", layout: "delta" },
};
const every = (options) =>
  Object.fromEntries(Object.entries(MODES).map(([name, own]) => [name, { ...own, from: "people", ...options }]));
const day = (number, options) => ({ at: `2026-03-0${number}T12:00Z`, ...options });
const dump = async (p, ...tables) => JSON.stringify(await Promise.all(tables.map((table) => p.stored(table))));

describePairs("an excluded column", (engines) => {
  test("that the source renames is held back, while the others sync", async () => {
    const p = await createProject(engines, every({ exclude_columns: ["ssn"] }), PEOPLE);
    await p.sync(day(1));
    await p.source.sql("ALTER TABLE people RENAME COLUMN ssn TO tax_no; UPDATE people SET name = 'Dee' WHERE id = 3");
    expect((await p.call("check")).tables.map(({ error }) => /"tax_no" is held back/.test(error))).not.toContain(false);
    for (const options of [day(2), day(2), day(3, { fullRefresh: true })])
      for (const { status, error } of (await p.call("run", options)).tables)
        expect([status, error]).toEqual(["failed", expect.stringContaining('"tax_no" is held back')]);
    for (const table of Object.keys(MODES)) {
      expect(await dump(p, table)).toContain("Dee");
      expect(await dump(p, table)).not.toContain(SSN);
    }

    for (const table of Object.values(p.tables)) table.exclude_columns = ["ssn", "tax_no"];
    await p.sync(day(4));
    await p.source.sql("ALTER TABLE people ADD town varchar(9) DEFAULT 'Nara'");
    await p.sync(day(5));
    for (const table of Object.keys(MODES)) expect(await p.stored(table, "max(town)")).toEqual([["Nara"]]);
  });
});

test
  .skipIf(!postgres)
  .each([
    "DROP name; ALTER TABLE people RENAME ssn TO name",
    "DROP version; ALTER TABLE people DROP name; ALTER TABLE people RENAME ssn TO old; ALTER TABLE people ADD ssn text",
  ])("PostgreSQL's excluded column is known by its number after %s", async (change) => {
  const { replace, series } = every({ exclude_columns: ["ssn"] });
  const p = await createProject(
    { ...LOCAL, source: SOURCES.postgres },
    { replace, series },
    PEOPLE.replace(
      "ssn varchar(20), name varchar(20), version integer",
      "name varchar(20), version integer, ssn varchar(20)",
    ).replace("VALUES", "(id, ssn, name, version) VALUES"),
  );
  await p.sync(day(1));
  await p.source.sql(`ALTER TABLE people ${change}`);
  await p.call("run", day(2, { warehouseDown: true }));
  expect(filesWith(p.folder, SSN)).toEqual([]);
  for (const number of [3, 4])
    for (const { error } of (await p.call("run", day(number))).tables) expect(error).toContain("held back");
  expect(await dump(p, "replace", "series")).not.toContain(SSN);
});

test("a column is held back where the state has no record of what was excluded", async () => {
  const p = await createProject(LOCAL, { people: { mode: "replace", exclude_columns: ["ss*"] } }, PEOPLE);
  await p.sync();
  await p.warehouse.sql("UPDATE kakehi_state.tables SET details = '{}'");
  await p.source.sql("ALTER TABLE people RENAME ssn TO tin");
  for (const _ of [1, 2]) expect((await p.run()).error).toContain('"tin" is held back');
});

describe("a column is held back", () => {
  test.each([
    ["under a glob", "*ssn*", ["ALTER TABLE people RENAME ssn TO tax_no"]],
    [
      "after a run in between",
      "ssn",
      ["ALTER TABLE people DROP ssn", `ALTER TABLE people ADD tax_no text DEFAULT '${SSN}'`],
    ],
    [
      "where a new one takes the old name",
      "ssn",
      ["ALTER TABLE people RENAME ssn TO tax_no; ALTER TABLE people ADD ssn text"],
    ],
  ])("%s, also from the spool", async (_, pattern, steps) => {
    const p = await createProject(LOCAL, every({ exclude_columns: [pattern] }), PEOPLE);
    await p.sync(day(1));
    for (const [index, sql] of steps.entries()) {
      await p.source.sql(sql);
      await p.call("run", day(2 + index, { warehouseDown: true }));
      expect(filesWith(p.folder, SSN)).toEqual(["source.db"]);
      await p.call("run", day(2 + index));
    }
    expect((await p.call("run", day(5))).tables.map(({ status }) => status)).toEqual(Array(4).fill("failed"));
    expect(await dump(p, ...Object.keys(MODES))).not.toContain(SSN);
    expect(await p.stored("series", "count(DISTINCT _slot)")).toEqual([[String(steps.length + 2)]]);

    for (const table of Object.values(p.tables)) table.columns = { tax_no: {} };
    await p.sync(day(6));
    expect(await p.stored("delta__latest", "max(tax_no)")).toEqual([[SSN]]);
  });

  test.each(["replace", "incremental"])("in a later file of a table in mode %s", async (mode) => {
    const p = await createProject(
      { ...LOCAL, source: FOLDER },
      { t: { mode, from: "*.csv", exclude_columns: ["ssn"] } },
    );
    p.source.put("1.csv", `id,ssn\n1,${SSN}\n`);
    await p.sync();
    p.source.put("2.csv", `id,Tax No\n2,${SSN}\n`);
    for (const options of [{}, { fullRefresh: true }]) expect((await p.run(options)).error).toContain("held back");
    expect(await p.stored("t", "id")).toEqual([["1"], ["2"]]);
    expect(await dump(p, "t")).not.toContain(SSN);
  });

  test("from the spool where its exclusion is misspelled", async () => {
    const p = await createProject(LOCAL, { people: { mode: "snapshot", exclude_columns: ["snn"] } }, PEOPLE);
    expect((await p.run(day(1))).error).toContain('Did you mean "ssn"?');
    expect(filesWith(p.folder, SSN)).toEqual(["source.db"]);
  });
});

test.each([
  ["an exact entry", { "peo*": { exclude_columns: ["ssn"] }, people: { tags: ["hr"] } }, "people"],
  ["an entry under another name", { "peo*": { exclude_columns: ["ssn"] }, staff: { from: "people" } }, "staff"],
  ["an earlier glob", { "*": {}, "peo*": { exclude_columns: ["ssn"] } }, "people"],
  [
    "an entry with no list of its own",
    { "peo*": { include_columns: ["id", "name", "version"] }, people: {} },
    "people",
  ],
  ["a new name", { people: { columns: { ssn: { name: "tax_no" } }, exclude_columns: ["tax_*"] } }, "people"],
])("%s does not let out a column that is kept back", async (_, tables, name) => {
  const p = await createProject(LOCAL, tables, PEOPLE);
  p.config.defaults = { mode: "replace" };
  await p.sync();
  expect((await p.stored(name))[0]).toEqual(["1", "Ann", "1"]);
});

describePairs(
  "a column that is excluded later",
  (engines) => {
    test("is reported and copied nowhere, until drop removes it everywhere", async () => {
      const p = await createProject(engines, every(), PEOPLE);
      await p.sync(day(1));
      await p.source.sql("DELETE FROM people WHERE id = 3");
      await p.sync(day(2));
      const drop = async (options) => (await p.call("drop", { table: "*", column: "SSN", ...options })).tables;
      for (const { error } of await drop({ yes: true })) expect(error).toContain("is still read");

      for (const table of Object.values(p.tables)) table.exclude_columns = ["ssn"];
      await p.source.sql("DELETE FROM people WHERE id = 2");
      for (const options of [day(3), day(3)])
        for (const { notices } of (await p.call("run", options)).tables)
          expect(notices.join()).toContain("kakehi drop");
      for (const { warnings } of (await p.call("check")).tables) expect(warnings.join()).toContain("kakehi drop");
      expect(await p.stored("original_history.incremental__deleted", "name, ssn")).toEqual([
        ["Bob", null],
        ["Cy", null],
      ]);
      expect(await p.stored("incremental", "ssn")).toEqual([[SSN]]);

      for (const table of Object.values(p.tables)) table.exclude_columns = undefined;
      await p.call("run", day(4, { warehouseDown: true }));
      for (const table of Object.values(p.tables)) table.exclude_columns = ["ssn"];
      const history = { table: 0, archive: 0, slots: 2, spool: 1 };
      const places = [
        { table: 1, archive: 0, slots: 0, spool: 0 },
        { table: 1, archive: 1, slots: 0, spool: 0 },
        history,
        history,
      ];
      for (const yes of [false, true])
        expect((await drop({ yes })).map((each) => each.error ?? each.places)).toEqual(places);
      expect(filesWith(p.folder, SSN)).toEqual([]);

      for (const { notices } of (await p.call("run", day(4))).tables) expect(notices).toEqual([]);
      const history1 = ["series_20260301", "delta__versions", "incremental__deleted"].map(
        (name) => `original_history.${name}`,
      );
      for (const table of [...Object.keys(MODES), "series__latest", "delta__latest", ...history1])
        await expect(p.stored(table, "ssn"), table).rejects.toThrow(/ssn/);
      for (const table of ["series", "delta"]) expect(await p.stored(table, "count(name)")).toEqual([["7"]]);
      expect((await drop({ yes: true }))[0].error).toContain('no column "SSN"');
    });
  },
  EVERY_WAREHOUSE,
);
