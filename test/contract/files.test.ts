import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { describePairs, WAREHOUSES } from "../support/engines.ts";
import { BUCKET, FOLDER, inDuckDb, withFiles } from "../support/files.ts";

const body = (engines) => {
  const INCREMENTAL = { mode: "incremental", from: "in/*.csv" };

  test("replace makes one table of a glob's files, whose headers differ in case, spacing and order", async () => {
    const p = await withFiles(
      engines,
      { mode: "replace", from: "t_*" },
      {
        "t_1.csv": "Order ID,note\n1,a\n",
        "t_2.tsv.gz": gzipSync("NOTE\textra\torder_id\nb\tx\t2\n"),
        "u.csv": "n\n1\n",
      },
    );
    await p.sync();
    expect(await p.stored("t", '"Order ID", note, extra')).toEqual([
      ["1", "a", null],
      ["2", "b", "x"],
    ]);
    await p.source.put("t_1.csv", "ORDERID,Note\n1,c\n");
    expect(await p.verify()).toMatchObject({ missing: 1, extra: 1 });
    await p.sync();
    expect(await p.stored("t")).toEqual([
      ["1", "c", null],
      ["2", "b", "x"],
    ]);
  });

  test.each([
    ["another count of each copy", "a,1\na,1\nb,1", "a,1\nb,1\nb,1"],
    ["a trailing blank", "a,1", "a ,1"],
    ["an empty text for NULL", '"",1', ",1"],
    ["the sign of zero", "a,0", "a,-0"],
  ])("as many rows as before, which differ by %s, are not taken for the same", async (_, before, after) => {
    const p = await withFiles(
      engines,
      { mode: "replace", columns: { x: "double" } },
      { "t.csv": `note,x\n${before}\n` },
    );
    await p.sync();
    expect(await p.verify()).toMatchObject({ missing: 0, extra: 0 });
    await p.source.put("t.csv", `note,x\n${after}\n`);
    expect(await p.verify()).toMatchObject({ missing: 1, extra: 1 });
  });

  test("each file loads once, one that is sent again replaces its own rows, and one that vanishes deletes nothing", async () => {
    const p = await withFiles(engines, INCREMENTAL);
    expect((await p.sync()).status).toBe("up_to_date");
    await p.source.put("in/a.csv", "n\n1\n1\n2\n");
    await p.source.put("in/b.csv", "n\n1\n");
    expect((await p.sync()).inserted).toBe(4);
    await p.source.put("in/b.csv", "n\n1\n");
    expect(await p.sync()).toMatchObject({ status: "up_to_date", read: 0 });
    await p.source.put("in/a.csv", "n\n1\n3\n");
    await p.source.put("in/c.csv", "n\n4\n");
    if (p.source.root) rmSync(join(p.source.root, "in/b.csv"));
    expect((await p.sync()).read).toBe(3);
    const rows = [
      ["1", "in/a.csv"],
      ["1", "in/b.csv"],
      ["3", "in/a.csv"],
      ["4", "in/c.csv"],
    ];
    expect(await p.stored("t", "n, _file")).toEqual(rows);
    await p.warehouse.sql("UPDATE original.t SET n = 9 WHERE n = 4");
    expect(await p.verify({ repair: true })).toMatchObject({ missing: 1, extra: 1, repaired: 2 });
    await p.sync({ fullRefresh: true });
    expect(await p.stored("t", "n, _file")).toEqual(rows);
  });

  test("with a key, the later file name wins, whatever the order of arrival", async () => {
    const p = await withFiles(engines, { ...INCREMENTAL, key: "id" }, { "in/2.csv": "id,v\n1,two\n2,two\n" });
    await p.sync();
    await p.source.put("in/1.csv", "id,v\n1,one\n3,one\n");
    await p.source.put("in/3.csv", "id,v\n2,three\n");
    await p.sync();
    expect(await p.stored("t", "id, v")).toEqual([
      ["1", "two"],
      ["2", "three"],
      ["3", "one"],
    ]);
    await p.source.put("in/2.csv", "id,v\n2,again\n");
    await p.sync();
    expect(await p.stored("t", "id, v")).toEqual([
      ["1", "one"],
      ["2", "three"],
      ["3", "one"],
    ]);
    expect((await p.call("verify")).ok).toBe(true);
    await p.source.put("in/4.csv", "id,v\n5,a\n5,b\n");
    expect((await p.run()).error).toMatch(/duplicate key: 2 rows with id = "5", _file = "in\/4.csv"/);
  });

  test("types stay from one night to the next, and widen when they must", async () => {
    const p = await withFiles(engines, INCREMENTAL, { "in/1.csv": "code,n,day\n007,1,2026-03-01\n" });
    await p.sync();
    await p.source.put("in/2.csv", "code,n,day\n8,1.5,2026-03-02 10:00\n");
    await p.sync();
    await p.source.put("in/3.csv", "code,n,day\n9,,\n");
    expect((await p.sync()).notices).toEqual([]);
    expect(await p.stored("t WHERE n * 2 IN (2, 3)", "code, day")).toEqual([
      ["007", "2026-03-01 00:00:00"],
      ["8", "2026-03-02 10:00:00"],
    ]);
  });

  test.each(["series", "delta"])(
    "{date} files each one under its own slot, through an outage too: %s",
    async (layout) => {
      const p = await withFiles(engines, { mode: "snapshot", from: "stock_{date}.csv", layout, key: "id" });
      const at = "2026-03-05";
      expect((await p.sync({ at })).status).toBe("up_to_date");
      await p.source.put("stock_20260301.csv", "id,n\n1,10\n");
      await p.source.put("stock_2026-03-03.csv", "id,n\n1,30\n");
      await p.sync({ at });
      await p.source.put("stock_20260302.csv", "id,n\n1,020\n");
      expect((await p.run({ at, warehouseDown: true })).status).toBe("spooled");
      await p.source.put("stock_20260302.csv", "id,n\n1,later\n");
      expect((await p.run({ at })).error).toMatch(/stock_20260302.csv has changed.*--retake/);
      expect(await p.stored("t", "_slot, n")).toEqual([
        ["2026-03-01", "10"],
        ["2026-03-02", "020"],
        ["2026-03-03", "30"],
      ]);
      await p.sync({ at, backfill: "2026-03-02", retake: true });
      expect(await p.stored("t", "n")).toEqual([["10"], ["30"], ["later"]]);
    },
  );

  test("a long header gets a stable short name", async () => {
    const long = "長い名前".repeat(30);
    const p = await withFiles(engines, { mode: "replace" }, { "t.csv": `${long}1,${long}2\n1,2\n` });
    await p.sync();
    expect((await p.sync()).notices).toEqual([]);
    expect(await p.stored("t")).toEqual([["1", "2"]]);
  });
};

describePairs("files", body, { sources: [FOLDER] });
describePairs("files", body, { sources: [BUCKET], warehouses: [WAREHOUSES.duckdb] });

describe("files as people save them", () => {
  const engines = { source: FOLDER, warehouse: WAREHOUSES.duckdb };
  const load = (content, options, name = "t.csv") =>
    withFiles(engines, { mode: "replace", ...options }, { [name]: content });
  const typed = async (p) =>
    (
      await p.warehouse.sql(
        "SELECT column_name || ' ' || data_type FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position",
      )
    ).flat();

  const CLEAN = 'id,名前,price,day\n1,"a,""b""\nc",1234.5,2026-03-01\n2,,0.25,2026-03-31\n';
  test.each([
    ["clean", CLEAN],
    ["a BOM, CRLF and no last line break", `\uFEFF${CLEAN.trim().replace(/\n(?!c)/g, "\r\n")}`],
    ["semicolons and decimal commas", 'id;名前;price;day\n1;"a,""b""\nc";1.234,5;01.03.2026\n2;;0,25;31.03.2026\n'],
    ["tabs and slashes", 'id\t名前\tprice\tday\n1\t"a,""b""\nc"\t1,234.5\t2026/3/1\n2\t\t0.25\t2026/3/31\n'],
    ["a title, empty rows and trailing commas", `Sales report,,,,\n\n${CLEAN.replace(/\n(?!c)/g, ",\n,,,,\n")}\n`],
    [
      "everything quoted",
      '"id","名前","price","day"\n"1","a,""b""\nc","1234.5","2026年3月1日"\n"2","","0.25","2026年3月31日"\n',
    ],
    [
      "Excel's separator line, and blanks",
      'sep=|\n id | 名前 |price|day\n1 | "a,""b""\nc" | 1234.5| 1 Mar 2026\n2|| 0.25|31 Mar 2026\n',
    ],
  ])("%s", async (_, content) => {
    const p = await load(content);
    await p.sync();
    expect(await typed(p)).toEqual(["id BIGINT", "名前 VARCHAR", "price DECIMAL(38,9)", "day DATE"]);
    expect(await p.stored("t")).toEqual([
      ["1", 'a,"b"\nc', "1234.500000000", "2026-03-01"],
      ["2", null, "0.250000000", "2026-03-31"],
    ]);
  });

  test("CP932 arrives exactly, and without `encoding` the error points to it", async () => {
    const p = await load(Buffer.from("610a8740878afbfc5c7e0a", "hex"));
    expect((await p.run()).error).toMatch(/t.csv, line 2: .*not valid utf-8. Set `encoding`/);
    p.tables.t.encoding = "shift_jis";
    await p.sync();
    expect(await p.stored("t")).toEqual([["①㈱髙\\~"]]);
  });

  test.each([
    ["01/02/2026", /line 2: column "v".*`date_format`/, { date_format: "DD/MM/YYYY" }, "2026-02-01"],
    ["01/02/2026 1:05 PM", /`date_format`/, { date_format: "%m/%d/%Y" }, "2026-01-02 13:05:00"],
    ['"1,234"', /line 2: column "v".*`decimal_mark`/, { decimal_mark: "." }, "1234"],
    ['"1,5"', /`decimal_mark`/, { columns: { v: "text" } }, "1,5"],
  ])("%s is ambiguous until an option settles it", async (value, message, options, expected) => {
    const p = await load(`id,v\n1,${value}\n`);
    expect((await p.run()).error).toMatch(message);
    Object.assign(p.tables.t, options);
    await p.sync();
    expect(await p.stored("t", "v")).toEqual([[expected]]);
  });

  test.each([
    ["7", "007", "007"],
    ["7", "12E3", "12E3"],
    ["7", "+81", "+81"],
    ["7", "12345678901234567890123", "12345678901234567890123"],
    ["7", "0.1234567890123", "0.1234567890123000"],
    ["0.3333333333333333", "9007199254740993", "9007199254740993"],
    ["true", "0", "0"],
    ["2026-03-01 10:00:00", "2026-03-01 10:00:00+09:00", "2026-03-01 10:00:00+09:00"],
  ])("after many a %s, %s on the last line is not damaged", async (usual, last, expected) => {
    const p = await load(`id,v\n${`1,${usual}\n`.repeat(3000)}2,${last}\n`);
    await p.sync();
    expect(await p.stored("t WHERE id = 2", "v")).toEqual([[expected]]);
  });

  test.each([
    ["t.csv", "a,b\n1,2\n3\n", /t.csv, line 3: it has 1 fields, and the header has 2/],
    ["t.csv", 'a,b\n"x\ny",2\n3,4\n5,6,7\n', /t.csv, line 5: it has 3 fields/],
    ["t.csv", 'a,b\n1,2\n3,"open\n4,5\n', /t.csv, line 3: a quote that opens here is never closed/],
    [
      "t.csv",
      "a,b\n1,2026-02-28\n2,2026-02-31\n",
      /t.csv, line 3: column "b": the value "2026-02-31" does not fit date/,
    ],
    ["t.csv", "Ab,aB\n1,2\n", /"Ab" and "aB" have the same name/],
    ["t.csv", "1,2\n3,4\n", /line 1: this should be the header, but it looks like data/],
    ["t.csv", "", /t.csv is empty/],
    ["t.csv", `${"a,".repeat(5000)}\n`, /more than 4096 columns/],
    ["t.csv.gz", gzipSync(`a,b\n${"1,2\n".repeat(500_000)}`).subarray(0, -9), /t.csv.gz: its gzip data is cut off/],
    ["t.jsonl", '{"a":1}\n{"a":\n', /t.jsonl, line 2: it is not JSON/],
    ["t.jsonl", '{"a":NaN}\n', /t.jsonl, line 1: it is not JSON \(NaN is no JSON value/],
    ["t.parquet", "PAR1", /t.parquet: it cannot be read as Parquet/],
  ])("%s is refused with the place, and nothing of it is kept (case %#)", async (name, content, message) => {
    const p = await load(content, {}, name);
    expect((await p.run()).error).toMatch(message);
    expect(await p.objects("original")).toEqual([]);
  });

  test("a record may be long, up to the limit", async () => {
    const p = await load(`a,b\n1,"${"x\n".repeat(2e6)}"\n`);
    await p.sync();
    expect(await p.stored("t", "length(b)")).toEqual([["4000000"]]);
    p.source.put("t.csv", `a,b\n1,"${"x".repeat(140e6)}`);
    expect((await p.run()).error).toMatch(/line 2: .*limit of 64 MB/);
  });

  test("JSON Lines keep their digits, strings and nesting, and a key from the last line", async () => {
    const p = await load(
      `${'{"id":1,"code":"7","at":"2026-03-01T00:00:00Z"}\n'.repeat(2500)}{"id":9007199254740993,"code":"","tags":{"a":[1.50]}}\n`,
      {},
      "t.jsonl",
    );
    await p.sync();
    expect(await typed(p)).toEqual(["id BIGINT", "code VARCHAR", "at TIMESTAMP WITH TIME ZONE", "tags VARCHAR"]);
    expect(await p.stored("t WHERE id > 1")).toEqual([["9007199254740993", "", null, '{"a":[1.50]}']]);
  });

  test("a Parquet decimal of over 38 digits is refused, not rounded", async () => {
    const p = await load("", { from: "p.parquet" });
    const path = join(p.source.root, "p.parquet");
    await inDuckDb(`COPY (SELECT 1.5::DECIMAL(37,1) AS wide) TO '${path}'`);
    // In the footer, both statements of the precision follow the scale, doubled as Thrift has them.
    p.source.put(
      "p.parquet",
      Buffer.from(readFileSync(path, "latin1").replaceAll("\x15\x02\x15\x4a", "\x15\x02\x15\x50"), "latin1"),
    );
    expect((await p.run()).error).toMatch(/column "wide" is a decimal of more digits/);
  });

  test("Parquet keeps its types", async () => {
    const p = await load("", { from: "p.parquet" });
    const path = join(p.source.root, "p.parquet");
    const select = `SELECT 18446744073709551615::UBIGINT AS u, 1.50::DECIMAL(5,2) AS d, 0.1::FLOAT AS f, '' AS empty, '007' AS code, '\\x00\\xFF'::BLOB AS b,
      TIMESTAMPTZ '2026-03-01 00:00:00.000001+00' AS "at", [1, NULL] AS list, 'a"b
c' AS lines`;
    await inDuckDb(`COPY (${select} UNION ALL SELECT ${Array(9).fill("NULL")}) TO '${path}' (COMPRESSION zstd)`);
    await p.sync();
    expect((await typed(p)).map((text) => text.split(" ")[1])).toEqual([
      "DECIMAL(20,0)",
      "DECIMAL(5,2)",
      "FLOAT",
      "VARCHAR",
      "VARCHAR",
      "BLOB",
      "TIMESTAMP",
      "JSON",
      "VARCHAR",
    ]);
    expect(await p.canonical("t")).toEqual([
      [
        "18446744073709551615",
        "1.50",
        "0.1",
        "",
        "007",
        "\\x00ff",
        "2026-03-01 00:00:00.000001+00",
        "[1,null]",
        'a"b\nc',
      ],
      Array(9).fill(null),
    ]);
    for (const type of ["TIMESTAMP_NS", "TIMESTAMPTZ_NS"]) {
      await inDuckDb(`COPY (SELECT '2026-03-01 00:00:00.000000001'::${type} AS "at") TO '${path}'`);
      p.source.put("p.parquet", readFileSync(path));
      expect((await p.run()).error).toMatch(/column "at".*does not fit/);
    }
  });
});
