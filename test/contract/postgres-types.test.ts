import { expect, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill } from "../support/project.ts";

const TYPES = `CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a integer, b text);
  CREATE DOMAIN price AS numeric(8,3); CREATE DOMAIN net_price AS price;`;

/** By type: values in the spelling that PostgreSQL prints, or `[that, as DuckDB prints it]`. */
const VALUES = {
  boolean: [
    ["t", "true"],
    ["f", "false"],
  ],
  smallint: ["-32768", "32767"],
  integer: ["-2147483648", "2147483647"],
  bigint: ["-9223372036854775808", "9223372036854775807"],
  real: ["0.1", "3.4028235e+38", ["NaN", "nan"], ["-0", "-0.0"]],
  "double precision": [
    "0.30000000000000004",
    "5e-324",
    ["NaN", "nan"],
    ["Infinity", "inf"],
    ["-Infinity", "-inf"],
    ["5", "5.0"],
  ],
  "numeric(18,4)": ["-99999999999999.9999", "0.0001", "0.0000"],
  "numeric(38,10)": ["9999999999999999999999999999.9999999999", "-0.0000000001", "-12345.5000000000"],
  "numeric(2,2)": [
    ["0.50", ".50"],
    ["-0.01", "-.01"],
  ],
  numeric: [["1.50", "1.50000000000000000000"], "0.33333333333333333333", ["100", "100.00000000000000000000"]],
  net_price: ["12.345"],
  oid: ["4294967295"],
  text: ["", "NULL", "\\N", "\\.", "\uFEFFa\r\nb\t\"c\",'d'\\", "髙①🍣 "],
  "char(4)": ["ab  "],
  bytea: [
    ["\\x00ff41", "\\x00\\xFFA"],
    ["\\x", ""],
  ],
  date: ["2024-02-29", ["0044-03-15 BC", "0044-03-15 (BC)"], "infinity", "-infinity", "12345-01-01"],
  time: ["24:00:00", "00:00:00.000001"],
  timetz: ["12:00:00+05:45"],
  timestamp: ["1969-12-31 23:59:59.999999", "9999-12-31 23:59:59.5", "infinity", "-infinity"],
  timestamptz: ["2024-03-10 07:30:00.031153+00", "1800-01-01 00:00:00+00", "infinity"],
  interval: [["-1 years -2 mons +3 days -04:05:06.789", "-1 year -2 months 3 days -04:05:06.789"], "1000:00:00.000001"],
  uuid: ["00000000-0000-0000-0000-000000000001", "ffffffff-ffff-4fff-8fff-fffffffffff0"],
  json: ['{"b": 1,  "a": 1.0}', "null", '"\\u0000"'],
  jsonb: ['{"a": [1.50, null]}', '"text"'],
  mood: ["ok"],
  pair: ['(1,"a b")', "(,)"],
  "float8[]": ["{{1,2},{3,4}}", "[0:1]={1,NULL}", "{}"],
  "varchar(5)[]": ['{"a,b","NULL",NULL}'],
  "mood[]": ["{sad,ok}"],
  "timestamptz[]": ['{"2024-01-01 00:00:00+00"}'],
  "bit(3)": ["101"],
  "bit(2)[]": ["{10,01}"],
  inet: ["10.0.0.1", "::1/64"],
  cidr: ["10.0.0.0/8"],
  macaddr: ["08:00:2b:01:02:03"],
  tsvector: ["'a':1 'b':2"],
  tsquery: ["'a' & 'b'"],
  int4range: ["[1,5)", "empty"],
  point: ["(1.5,2)"],
  "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"],
  polygon: ["((0,0),(1,1),(1,0))"],
  jsonpath: ['$."a"'],
  pg_lsn: ["16/B374D848"],
  regclass: ["pg_class"],
  '"char"': ["x"],
  name: ["a name"],
  xid: ["7"],
  tid: ["(0,1)"],
};

const spelling = (value, index) => (Array.isArray(value) ? value[index] : value);

describePairs(
  "PostgreSQL's types",
  (engines) => {
    const inDuckDb = engines.warehouse.name === "duckdb";
    const types = Object.entries(VALUES);
    const rows = Array.from({ length: 7 }, (_, row) => row);
    const literal = (value) => (value === undefined ? "NULL" : `'${spelling(value, 0).replaceAll("'", "''")}'`);
    const setUp = `SET IntervalStyle = postgres; ${TYPES}
      CREATE TABLE t (id integer PRIMARY KEY, ${types.map(([type], index) => `c${index} ${type}`)}, cash money DEFAULT 12.34);
      INSERT INTO t VALUES ${rows.map((row) => `(${row}, ${types.map(([, values]) => literal(values[row]))})`)}`;

    async function expectExact(p, object) {
      // DuckDB's driver drops a byte order mark at the start of a text that it returns, so each gets a prefix.
      const printed = types.map((_, index) => (inDuckDb ? `'>' || c${index}::VARCHAR` : `c${index}`));
      const settings = inDuckDb ? "" : "SET IntervalStyle = postgres; SET extra_float_digits = 3;";
      const stored = await p.warehouse.sql(
        `${settings} SELECT ${printed}, cash * 100 = 1234 FROM original.${object} ORDER BY id`,
      );
      for (const [index, [type, values]] of types.entries()) {
        const expected = rows.map((row) => spelling(values[row], Number(inDuckDb)) ?? null);
        expect([type, stored.map((row) => row[index]?.slice(Number(inDuckDb)) ?? null)]).toEqual([type, expected]);
      }
      expect(stored[0].at(-1)).toMatch(/^t/);
    }

    test("arrive exactly, and compare equal", async () => {
      const p = await createProject(engines, { t: { mode: "replace" } }, setUp);
      await p.sync();
      await expectExact(p, "t");
      expect(await p.verify()).toMatchObject({ missing: 0, extra: 0, changed: 0, error: undefined });
    });

    test("arrive exactly through the spool", async () => {
      const p = await createProject(engines, { t: { mode: "snapshot", layout: "delta" } }, setUp);
      await p.run({ warehouseDown: true, at: "2026-03-01" });
      await p.sync({ at: "2026-03-01" });
      await expectExact(p, "t");
      expect(await p.sync({ at: "2026-03-02" })).toMatchObject({ updated: 0, inserted: 0 });
    });

    test("arrive exactly through a merge", async () => {
      const p = await createProject(engines, { t: { mode: "incremental", cursor: "id" } }, setUp);
      await p.sync();
      await p.warehouse.sql(`UPDATE original.t SET ${types.map((_, index) => `c${index} = NULL`)}`);
      expect((await p.sync()).updated).toBe(6);
      await expectExact(p, "t");
    });

    test("hash alike on both sides, so that no equal row is moved", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "i", columns: { n: "decimal(20,4)", i: "bigint", v: "text" } } },
        `CREATE TABLE t (u uuid PRIMARY KEY, i integer, n numeric(9,2), bare numeric, r real, d float8, b boolean, x bytea, day date,
           at timestamp, tz timestamptz, clock time, span interval, j jsonb, a integer[], c char(9), v date, tiny numeric(3,3));
         ${fill(
           "t",
           500,
           `md5(n::text)::uuid, n, n / 4.0, n / 8.0, n * 12345.678, n / 7.0 - 30, n % 2 = 0, int4send(n), DATE '2024-01-01' + n,
           TIMESTAMP '2024-01-01' + n * INTERVAL '1.01 s', TIMESTAMPTZ '2024-01-01' + n * INTERVAL '1.01 s', TIME '00:00' + n * INTERVAL '1.5 s',
           n * INTERVAL '-1 month 1 day 61.25 s', to_jsonb(ARRAY[n]), ARRAY[n, NULL], '茶' || n, DATE '2024-01-01' + n, (n - 250) / 1000.0`,
         )}`,
      );
      await p.sync();
      expect(await p.sync()).toMatchObject({ status: "up_to_date", read: 0 });
    });

    test.each([
      ["numeric", "1.0", "1.00", !inDuckDb],
      ["interval", "1 day", "24 hours", true],
      ["float8", "5", "-5", true],
      ["json", '{"a":1}', '{"a": 1}', true],
    ])("a %s that changes from %s to %s is seen", async (type, before, after, differs) => {
      const p = await createProject(
        engines,
        { t: { mode: "replace" } },
        `CREATE TABLE t (id integer PRIMARY KEY, v ${type}); INSERT INTO t VALUES (1, '${before}')`,
      );
      await p.sync();
      await p.source.sql(`UPDATE t SET v = '${after}'`);
      expect((await p.verify()).changed).toBe(Number(differs));
    });

    test.each([
      ["0.001", "1e30"],
      ["1", "NaN"],
      ["1e-20", "1e30"],
    ])("an unlimited numeric holding %s and %s is exact, or an error with the fix", async (a, b) => {
      const p = await createProject(
        engines,
        { t: { mode: "replace" } },
        `CREATE TABLE t (id integer PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, '${a}'), (2, '${b}')`,
      );
      const { error } = await p.run();
      expect(error !== undefined).toBe(inDuckDb && a !== "0.001");
      if (error) {
        expect(error).toMatch(/column "v".*id = "2".*columns: \{ v: text \}/);
        p.tables.t.columns = { v: "text" };
        await p.sync();
      }
      const trimmed = (rows) => rows.map(([value]) => (value.includes(".") ? value.replace(/\.?0+$/, "") : value));
      expect(trimmed(await p.stored("t", "v"))).toEqual(trimmed(await p.source.sql("SELECT v FROM t ORDER BY id")));
    });

    test("an unlimited numeric gains digits when a later value needs them", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "id" } },
        "CREATE TABLE t (id integer PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 1.5)",
      );
      await p.sync();
      await p.source.sql("UPDATE t SET v = 1.500000000001");
      await p.sync();
      await p.expectEqual("t");
    });

    test("a narrower type in the config never rounds", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "replace", columns: { v: "decimal(6,2)" } } },
        "CREATE TABLE t (v numeric(6,3)); INSERT INTO t VALUES (1.230), (1.239)",
      );
      expect((await p.run()).error).toContain('the value "1.239"');
    });
  },
  { sources: [SOURCES.postgres], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);
