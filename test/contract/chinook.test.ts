import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { stringify as toCsv } from "csv-stringify/sync";
import { expect, test } from "vitest";
import writeXlsx from "write-excel-file/node";
import { parse, stringify } from "yaml";
import { describePairs, EVERY_PAIR } from "../support/engines.ts";
import { FOLDER, inDuckDb } from "../support/files.ts";
import { command, createProject, sorted } from "../support/project.ts";

// The Chinook sample database by Luis Rocha (MIT licence) is not part of this project.
const CHINOOK =
  process.env.KAKEHI_TEST_CHINOOK ?? fileURLToPath(new URL("../../../shared/data/chinook", import.meta.url));

const dump = (engine) => readFileSync(`${CHINOOK}/Chinook_${engine}.sql`, "utf8");

const DUMPS = {
  postgres: () => dump("PostgreSql").split(/^\\c chinook;?/m)[1],
  sqlite: () => dump("Sqlite"),
  mysql: () => dump("MySql").split("USE `Chinook`;")[1],
  mariadb: () => DUMPS.mysql(),
};

/** From `init` to `run` and `verify`, as a user goes. `rowsOf` gives what a table should hold. */
async function expectArrival(p, rowsOf) {
  const proposed = await command(p.folder, "init", "--source", p.source.url, "--json");
  const file = join(p.folder, "kakehi.yaml");
  writeFileSync(file, stringify({ ...parse(readFileSync(file, "utf8")), warehouse: p.config.warehouse }));
  const run = await command(p.folder, "run");
  expect(run.code, run.stdout).toBe(0);
  // Formats differ in a number's trailing zeros, and a workbook has no time for midnight.
  const plain = (rows) =>
    sorted(
      rows.map((row) => row.map((value) => value?.toString().replace(/^(\d+\.\d+?)0+$| 00:00:00$/, "$1") ?? null)),
    );
  let rows = 0;
  for (const { table } of JSON.parse(proposed.stdout).tables) {
    const stored = await p.stored(`"${table}"`);
    expect(plain(stored)).toEqual(plain(await rowsOf(table)));
    rows += stored.length;
  }
  expect(rows).toBe(15_607);
  expect((await command(p.folder, "verify")).code).toBe(0);
}

describePairs(
  "Chinook",
  (engines) => {
    test.skipIf(!existsSync(CHINOOK))("goes from init to run, and every value equals its source", async () => {
      const p = await createProject(engines, {}, DUMPS[engines.source.name]());
      await expectArrival(p, (table) => p.source.sql(`SELECT * FROM "${table}"`));
    });
  },
  EVERY_PAIR,
);

const asLines = (rows) => rows.map((row) => JSON.stringify(row)).join("\n");
const asCell = (value) =>
  /^\d{4}-\d\d-\d\d /.test(value) ? { value: new Date(`${value}Z`), format: "yyyy-mm-dd hh:mm" } : value;

const WRITERS = {
  csv: (path, rows) => writeFileSync(path, toCsv(rows, { header: true })),
  tsv: (path, rows) => writeFileSync(path, toCsv(rows, { header: true, delimiter: "\t" })),
  jsonl: (path, rows) => writeFileSync(path, asLines(rows)),
  xlsx: (path, rows) =>
    writeXlsx([Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(asCell))]).toFile(path),
  parquet(path, rows) {
    writeFileSync(`${path}.tmp`, asLines(rows));
    return inDuckDb(`COPY (FROM read_json('${path}.tmp', format = 'newline_delimited')) TO '${path}'`);
  },
};

describePairs(
  "Chinook",
  (engines) => {
    test.skipIf(!existsSync(CHINOOK)).each(Object.keys(WRITERS))("exported as %s arrives equal", async (format) => {
      const p = await createProject(engines, {});
      const database = new DatabaseSync(":memory:");
      database.exec(DUMPS.sqlite());
      const rowsOf = (table) =>
        database
          .prepare(`SELECT * FROM ${table}`)
          .all()
          .map((row) => ({ ...row }));
      for (const { name } of rowsOf("sqlite_schema WHERE type = 'table'"))
        await WRITERS[format](join(p.source.root, `${name}.${format}`), rowsOf(name));
      await expectArrival(p, (table) => rowsOf(table).map(Object.values));
    });
  },
  { sources: [FOLDER] },
);
