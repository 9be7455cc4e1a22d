import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeRows } from "../../src/formats/decode.ts";
import { textFits } from "../../src/formats/encode.ts";
import { PartWriter } from "../../src/formats/part-writer.ts";
import { parseType } from "../../src/model/types.ts";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";
import { VALUES } from "../support/values.ts";

// Each engine spells these two in its own way.
const TYPES = Object.keys(VALUES).filter((type) => type !== "bytes" && type !== "interval");
const rows = fc.sample(fc.tuple(...TYPES.map((type) => fc.option(VALUES[type]))), {
  seed: 7,
  numRuns: 1500,
});

test("values survive a part", () => {
  const columns = TYPES.map((name) => ({ name, type: parseType(name) }));
  const writer = new PartWriter(columns);
  for (const value of rows.flat()) {
    if (value === null) writer.null();
    else writer.string(value);
  }
  expect(decodeRows(writer.take(), columns).map(Object.values)).toEqual(rows);
});

describePairs(
  "generated values",
  (engines) => {
    test("arrive as the warehouse itself reads their text, from the binary form and from text alike", async () => {
      const literal = (value) => (value === null ? "NULL" : `'${value.replaceAll("'", "''")}'`);
      const table = (name, types) =>
        `CREATE TABLE ${name} (${types.map((type, index) => `c${index} ${type}`)}); INSERT INTO ${name} VALUES ${rows.map((row) => `(${row.map(literal)})`)};`;
      const columns = Object.fromEntries(TYPES.map((type, index) => [`c${index}`, type]));
      const p = await createProject(
        engines,
        { typed: { mode: "replace" }, spelled: { mode: "replace", columns } },
        table("typed", TYPES) +
          table(
            "spelled",
            TYPES.map(() => "text"),
          ),
      );
      await p.sync();
      await p.warehouse.sql(table("plain", TYPES));
      for (const name of ["typed", "spelled"]) {
        expect(await p.stored(name)).toHaveLength(rows.length);
        expect(await p.warehouse.sql(`SELECT * FROM original.${name} EXCEPT ALL SELECT * FROM plain`)).toEqual([]);
      }
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);

describe("a text fits a type only where nothing is lost", () => {
  test.each([
    ["smallint", ["32767", "-32768", "1.0", "1e2", "+1"], ["32768", "1.5", "", "-", "0x10", " 1"]],
    ["bigint", ["9223372036854775807"], ["9223372036854775808", "1e19"]],
    [
      "double",
      ["0.1", "1e308", "-inf", "9007199254740992"],
      ["9007199254740993", "1e309", "1e-400", "0.1234567890123456789", ""],
    ],
    ["real", ["0.1", "16777216"], ["16777217", "1e39"]],
    ["decimal(4,2)", ["99.99", "0099.990", ".5", "5.", "1e-2"], ["100", "0.001", ".", "1,5", "Infinity"]],
    [
      "date",
      ["2024-02-29", "2026/3/1", "2026-03-01 00:00:00"],
      ["2026-02-29", "0000-00-00", "2026-00-15", "01/02/2026", "2026-03-01 00:00:01"],
    ],
    [
      "timestamp",
      ["2026-03-01T09:00", "2026-03-01 09:00:00.123456000Z"],
      ["2026-03-01 24:00", "2026-03-01 09:00+09:00", "2026-03-01 09:00:00.1234567"],
    ],
    ["time", ["24:00:00"], ["24:00:01", "838:59:59", "-01:00:00"]],
    ["interval", ["838:59:59", "-01:00:00"], ["soon"]],
    ["json", ['{"a":1}'], ["{a:1}", ""]],
  ])("%s", (name, good, bad) => {
    expect([...good, ...bad].filter((text) => textFits(text, parseType(name)))).toEqual(good);
  });
});
