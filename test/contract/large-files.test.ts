import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describePairs, LOCAL, WAREHOUSES } from "../support/engines.ts";
import { FOLDER, inDuckDb } from "../support/files.ts";
import { createProject, fill, seeded } from "../support/project.ts";

// These inputs are large enough for worker threads to take part.

const ROWS = 120_000;
const PAD = "x".repeat(90);
const SUMS = "count(*), count(DISTINCT id), sum(id), sum(length(note))";
const IDS = [ROWS, ROWS, (ROWS * (ROWS + 1)) / 2].map(String);

async function withFile(content, name = "t.csv") {
  const p = await createProject({ source: FOLDER, warehouse: WAREHOUSES.duckdb }, { t: { mode: "replace" } });
  p.source.put(name, content);
  return p;
}

const csv = (line) => `id,note\n${Array.from({ length: ROWS }, (_, index) => line(index + 1)).join("\n")}`;

test.each([1, 3, 5000])("a large CSV with line breaks in one of %i values arrives whole", async (every) => {
  const note = (id) => (id % every === 0 ? `${"7,a\n".repeat(22)}"` : PAD);
  const p = await withFile(csv((id) => `${id},"${note(id).replace('"', '""')}"`));
  await p.sync();
  expect(await p.stored("t", SUMS)).toEqual([[...IDS, String(ROWS * 90 - Math.floor(ROWS / every))]]);
});

test.each([
  ["1,2,3", /line 110011: it has 3 fields/],
  ["1,\xff", /line 110011: its bytes are not valid utf-8. Set `encoding`/],
])("an error far into a large CSV names its line: %j", async (bad, message) => {
  const p = await withFile(
    Buffer.from(
      csv((id) => (id === 110_000 ? bad : `${id},${id % 10_000 === 0 ? '"a\nb"' : PAD}`)),
      "latin1",
    ),
  );
  expect((await p.run()).error).toMatch(message);
});

test("a surprise far into a large CSV widens its column", async () => {
  const p = await withFile(csv((id) => `${id === 110_000 ? "007" : id},${PAD}`));
  await p.sync();
  expect(await p.stored("t", "count(*), min(id)")).toEqual([[String(ROWS), "007"]]);
});

describePairs(
  "a Parquet file of many row groups",
  (engines) => {
    test("arrives whole, as a table, a snapshot and by file", async () => {
      const tables = {
        t: { mode: "replace" },
        kept: { mode: "snapshot", from: "t" },
        each: { mode: "incremental", from: "t" },
      };
      const p = await createProject(engines, tables);
      const rows = `SELECT range + 1 AS id, repeat(md5(range::text), 8) AS note FROM range(${ROWS})`;
      await inDuckDb(`COPY (${rows}) TO '${p.source.root}/t.parquet' (ROW_GROUP_SIZE 20000)`);
      expect(await p.sync()).toMatchObject({ read: ROWS, inserted: ROWS });
      for (const table of Object.keys(tables))
        expect(await p.stored(table, SUMS)).toEqual([[...IDS, String(ROWS * 256)]]);
      expect(await p.stored("each", "DISTINCT _file")).toEqual([["t.parquet"]]);
    });
  },
  { sources: [FOLDER], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);

test("texts that all differ stay compressed in DuckDB, beside others, and its file stays locked while it loads", async () => {
  const setUp = `CREATE TABLE t (id integer, note text, status text); ${fill("t", 400_000, "n, 'note number ' || n, 'state ' || (n % 3)")}`;
  const p = await createProject(LOCAL, { t: { mode: "replace" } }, setUp);
  const open = `require("@duckdb/node-api").DuckDBInstance.create(${JSON.stringify(join(p.folder, "warehouse.duckdb"))})`;
  let refusal = "";
  const onEvent = ({ rows }) => {
    if (rows === 400_000) refusal ||= spawnSync(process.execPath, ["-e", open], { encoding: "utf8" }).stderr;
  };
  await p.sync({ onEvent });
  expect(refusal).toContain("Could not set lock");
  expect(await p.stored("t", "count(DISTINCT note), count(DISTINCT status)")).toEqual([["400000", "3"]]);
  expect(
    await p.warehouse.sql(
      "SELECT DISTINCT column_name, compression FROM pragma_storage_info('original.t') WHERE segment_type = 'VARCHAR' ORDER BY 1",
    ),
  ).toEqual([
    ["note", "FSST"],
    ["status", "Dictionary"],
  ]);
});

test("a large load into DuckDB that is refused or aborted half-way keeps the old rows", async () => {
  const p = await createProject(
    LOCAL,
    { t: { mode: "replace" } },
    "CREATE TABLE t (n integer); INSERT INTO t VALUES (0)",
  );
  await p.sync();
  await p.source.sql(`${fill("t", 600_000, "n")}; INSERT INTO t VALUES (-1)`);
  const stopping = new AbortController();
  const onEvent = ({ rows }) => rows > 130_000 && stopping.abort(new Error("enough"));
  await expect(p.run({ onEvent, signal: stopping.signal })).rejects.toThrow("enough");
  await p.warehouse.sql("ALTER TABLE original.t ALTER n SET NOT NULL");
  await p.source.sql("UPDATE t SET n = NULL WHERE rowid = 9");
  expect((await p.run()).error).toMatch(/^the warehouse says: Constraint Error: NOT NULL/);
  expect(await p.stored("t")).toEqual([["0"]]);
});

test("a large SQLite table arrives with every bit of its doubles", async () => {
  const random = seeded(5);
  const doubles = Array.from(
    { length: 3000 },
    () => (random.below(2 ** 30) / (1 + random.below(2 ** 30))) * 10 ** (random.below(60) - 30),
  );
  const p = await createProject(
    LOCAL,
    { t: { mode: "replace" } },
    `CREATE TABLE t (id integer, note text, declared real, loose); ${fill("t", ROWS, `n, '${PAD}', NULL, NULL`)}`,
  );
  await p.source.sql(
    `INSERT INTO t VALUES ${doubles.map((value) => `(0, NULL, ${value.toExponential()}, ${value.toExponential()})`)}`,
  );
  await p.sync();
  const read = async (sql, schema) =>
    (await sql(`SELECT declared, loose FROM ${schema}t WHERE id = 0`)).map(String).sort();
  expect(await read(p.warehouse.sql, "original.")).toEqual(await read(p.source.sql, ""));
  expect(await p.stored("t", "count(note)")).toEqual([[String(ROWS)]]);
});

describe("each limit, from both sides", () => {
  test.each([
    [4096, undefined],
    [4097, expect.stringContaining("more than 4096 columns")],
  ])("%i columns", async (count, error) => {
    const line = (cell) => Array.from({ length: count }, (_, index) => cell + index).join();
    const p = await withFile(`${line("c")}\n${line("v")}\n`);
    p.tables.t.include_columns = ["c0", "c4095"];
    expect((await p.run()).error).toEqual(error);
  });
});
