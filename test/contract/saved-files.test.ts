import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { zipSync } from "fflate";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { copy, init, open } from "../../src/index.ts";
import { WAREHOUSES } from "../support/engines.ts";
import { FOLDER, inDuckDb, withFiles } from "../support/files.ts";
import { command, tempFolder } from "../support/project.ts";

const ENGINES = { source: FOLDER, warehouse: WAREHOUSES.duckdb };

const load = (content, options, name = "t.csv") =>
  withFiles(ENGINES, { mode: "replace", from: name, ...options }, { [name]: content });

/** The table's header and its sorted rows, a line each, with numbers in their shortest spelling. */
async function shown(p, table = "t") {
  const columns = await p.warehouse.sql(
    `SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = 'original' AND table_name = '${table}' AND column_name NOT LIKE '\\_%' ESCAPE '\\' ORDER BY ordinal_position`,
  );
  const spell = (value, index) =>
    value === null ? "∅" : /INT$|DECIMAL|DOUBLE/.test(columns[index][1]) ? `#${Number(value)}` : value;
  const rows = await p.stored(table, columns.map(([name]) => `"${name}"`).join());
  return [columns.map(([name]) => name).join("|"), ...rows.map((row) => row.map(spell).join("|"))].join("\n");
}

const zipOf = (files) =>
  zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)])));
const utf16 = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
const many = (line, count = 2500) => Array.from({ length: count }, (_, index) => `${line(index + 10)}\n`).join("");
const XLS = Buffer.concat([Buffer.from("d0cf11e0a1b11ae1", "hex"), Buffer.alloc(600)]);
const AB = "a,b\n1,x\n2,y\n";
const AB_SHOWN = "a|b\n#1|x\n#2|y";

describe("a file loads as it was meant", () => {
  test.each([
    ["grouping that the column proves", "a;n\n1;950\n2;2.500\n3;1.200.000\n", "a|n\n#1|#950\n#2|#2500\n#3|#1200000"],
    ["dollars", 'a,n\n1,"$1,234.50"\n2,($987.65)\n3,-$2\n', "a|n\n#1|#1234.5\n#2|#-987.65\n#3|#-2"],
    ["yen", 'a,n\n1,"¥1,200"\n2,▲300円\n3,１２３\n', "a|n\n#1|#1200\n#2|#-300\n#3|#123"],
    ["euros, and a trailing minus", "a;n\n1;1.234,50 €\n2;7,00-\n", "a|n\n#1|#1234.5\n#2|#-7"],
    ["parentheses and percentages", "n,p\n(987.65),12.5%\n.5,7%\n", "n|p\n#-987.65|#0.125\n#0.5|#0.07"],
    ["addresses beside decimal commas", "ip;n\n10.100.200.250;1,5\n", "ip|n\n10.100.200.250|#1.5"],
    ["a product that is called Total", "id,b,n\n1,Total,5\n", "id|b|n\n#1|Total|#5"],
    [
      "a product with Total in its name",
      "a,b,n\nx,u,5\nMint Total,,7\ny,v,1\n",
      "a|b|n\nMint Total|∅|#7\nx|u|#5\ny|v|#1",
    ],
    ["a person who is called Page", "a,n,m\nLee,1,x\nPage,,\n", "a|n|m\nLee|#1|x\nPage|∅|∅"],
    ["a row that is like the title", "Oslo\na,n,m\nx,1,2\nOslo,,\ny,3,4\n", "a|n|m\nOslo|∅|∅\nx|#1|#2\ny|#3|#4"],
    ["the title and the header again", "Sales\n\na,b\n1,x\nSales\n\na,b\n2,y\n", AB_SHOWN],
    ["words for NULL", "a,n\n1,5\n2,NULL\n3,\\N\n4,NA\n5,#N/A\n", "a|n\n#1|#5\n#2|∅\n#3|∅\n#4|∅\n#5|∅"],
    ["NULL in a text, but not Namibia", 'n,c\n1,NA\n2,NULL\nNULL,"NULL"\nNA,\\N\n', "n|c\n#1|NA\n#2|∅\n∅|NULL\n∅|∅"],
    ["a zone by name", "a,at\n1,2026-03-01 10:00:00 UTC\n", "a|at\n#1|2026-03-01 10:00:00+00"],
    ["an index over texts", ",city\nx,Oslo\ny,Rome\n", "column_1|city\nx|Oslo\ny|Rome"],
    ["an index over numbers", ",qty\n0,5\n1,7\n", "column_1|qty\n#0|#5\n#1|#7"],
    ["one column with commas", "name\nSmith, Jo\nWu, Li\n", "name\nSmith, Jo\nWu, Li"],
    ["one column with decimal commas", "n\n1,5\n2,25\n", "n\n#1.5\n#2.25"],
    [
      "lines above the header",
      "Account,123,JPY\nFrom,2026-03-01\nid,day,x,y\n1,2026-03-01,u,v\n",
      "id|day|x|y\n#1|2026-03-01|u|v",
    ],
    ["the header again", "a,b\n1,x\n\uFEFFA,B\n2,y\n", AB_SHOWN],
    ["a line under the header", "a,b\n---,---\n1,x\n2,y\n", AB_SHOWN],
    ["tabs and stray quotes", 'a\tb\n1\t"open\n2\tx\n3\t12"\n', 'a|b\n#1|"open\n#2|x\n#3|12"'],
    ["backslashes before quotes", 'a,b\n1,"say \\"hi\\", C:\\new"\n', 'a|b\n#1|say "hi", C:\\new'],
    ["backslashes before bars", "a|b\n1|x\\|y\n2|z\n", "a|b\n#1|x|y\n#2|z"],
    ["a blank after each comma", "a, b\n1, x\n2, y\n", AB_SHOWN],
    ["codes as Excel's formulas", 'a,b\n1,="007"\n', "a|b\n#1|007"],
    ["single quotes", "'a','b'\n1,'x, ''y'''\n", "a|b\n#1|x, 'y'"],
    ["gzip under a plain name", gzipSync(AB), AB_SHOWN],
    ["a zip of one file", zipOf({ "in/x.csv": AB, "__MACOSX/._x.csv": "?" }), AB_SHOWN],
    ["a JSON array", '[\n {"a": 1,\n  "b": "x"}, {"a": 2, "b": "y"}\n]\n', AB_SHOWN],
    ["UTF-16 with a mark", utf16(AB), AB_SHOWN],
  ])("%s", async (_, content, expected) => {
    const p = await load(content);
    await p.sync();
    expect(await shown(p)).toBe(expected);
  });

  test.each([
    ["a mark wins over `encoding`", "\uFEFFid,b\n1,é\n", { encoding: "windows-1252" }, "id|b\n#1|é"],
    [
      "a stated decimal takes any sign",
      'a,n\n1,$5\n2,"¥1,200"\n3,12.5%\n',
      { columns: { n: "decimal" } },
      "a|n\n#1|#5\n#2|#1200\n#3|#0.125",
    ],
    [
      "`nulls`",
      "a,n,c\n1,-,NA\n2,-999,x\n3,4,NULL\n",
      { nulls: ["-", -999, "NA"] },
      "a|n|c\n#1|∅|∅\n#2|∅|x\n#3|#4|NULL",
    ],
    ["`header` as names", "0600000|x\n0600001|y\n", { header: ["zip", "town"] }, "zip|town\n0600000|x\n0600001|y"],
    ["`format`", '{"a":1,"b":"x"}\n', { format: "csv", delimiter: "tab", header: false }, 'column_1\n{"a":1,"b":"x"}'],
  ])("%s", async (_, content, options, expected) => {
    const p = await load(content, options);
    await p.sync();
    expect(await shown(p)).toBe(expected);
  });
});

describe("a file that can be read in two ways fails, until the option that it names is set", () => {
  test.each([
    [
      "id;menge\n1;950\n2;2.500\n",
      /line 3: .*"2.500".*`decimal_mark`/,
      { decimal_mark: "," },
      "id|menge\n#1|#950\n#2|#2500",
    ],
    ["id,menge\n1,950\n2,2.500\n", /line 3: .*`decimal_mark`/, { decimal_mark: "." }, "id|menge\n#1|#950\n#2|#2.5"],
    ['a,n\n1,500\n2,"1,200"\n', /line 3: .*"1,200".*`decimal_mark`/, { decimal_mark: "." }, "a|n\n#1|#500\n#2|#1200"],
    ["Account,123,JPY\nid,x,n\n1,u,5\n", /line 1: .*`skip`/, { skip: 1 }, "id|x|n\n#1|u|#5"],
    ["Account,Acme,JPY\nid,x,n\n1,u,5\n", /line 1: .*`skip`/, { skip: 1 }, "id|x|n\n#1|u|#5"],
    ["Account,Acme,JPY\nname,city,x\nJo,Oslo,u\n", /line 1: .*`skip`/, { skip: 1 }, "name|city|x\nJo|Oslo|u"],
    ["name\nSmith,Jo\nWu,Li\n", /line 1: .*`skip: 0`/, { skip: 0 }, "name\nSmith,Jo\nWu,Li"],
    [
      "1,Jo,Oslo\n2,Li,Rome\n",
      /line 1: .*`header`/,
      { header: false },
      "column_1|column_2|column_3\n#1|Jo|Oslo\n#2|Li|Rome",
    ],
    ["a,n\n,kg\nx,5\n", /line 2: .*units.*`skip: 2`/, { header: ["a", "n"], skip: 2 }, "a|n\nx|#5"],
    ["a,n,m\n,$,-\nx,5,6\n", /line 2: .*units/, { header: ["a", "n", "m"], skip: 2 }, "a|n|m\nx|#5|#6"],
    ["A01,Jo\nA02,Li\n", /line 1: .*`header`/, { header: ["a", "b"] }, "a|b\nA01|Jo\nA02|Li"],
    ["a,b,n\nx,u,5\ny,v,7\n合計,,12\n", /line 4: .*total.*`footer: auto`/, { footer: 1 }, "a|b|n\nx|u|#5\ny|v|#7"],
    ["a,b,n\nx,u,5\ny,v,7\n,,12\n", /line 4: .*sum.*`footer: auto`/, { footer: 1 }, "a|b|n\nx|u|#5\ny|v|#7"],
    ["a,b,n\nx,Subtotal,5\ny,v,7\n", /line 2: .*total.*`footer: 0`/, { footer: 0 }, "a|b|n\nx|Subtotal|#5\ny|v|#7"],
    [`${AB}\nMade by hand,\n,\n`, /line 5: .*note.*`footer`/, { footer: 2 }, AB_SHOWN],
    ["a,b,n\n1,x,5\nAverage,,5\n", /line 3: .*`footer: auto`/, { footer: 1 }, "a|b|n\n#1|x|#5"],
    [`\`\`\`csv\n${AB}\`\`\`\n`, /line 5: .*Markdown fence.*`footer: 1`/, { footer: 1 }, AB_SHOWN],
    [`${AB}(2 rows)\n`, /line 4: .*`footer`/, { footer: 1 }, AB_SHOWN],
    ['a,b\n1,"open\n2,12"\n', /line 2: .*`quote: none`/, { quote: "none" }, 'a|b\n#1|"open\n#2|12"'],
    ["a\tb\n1\tx\\ny\n2\t\\N\n", /line 2: .*`escape/, { escape: "\\" }, "a|b\n#1|x\ny\n#2|∅"],
  ])("%j", async (content, message, options, expected) => {
    const p = await load(content);
    expect((await p.run()).error).toMatch(message);
    Object.assign(p.tables.t, options);
    await p.sync();
    expect(await shown(p)).toBe(expected);
  });

  test.each([
    ...["Total sales,,12", "Total (2 items),w,12", "合計金額,,12", "合計（税込）,w,12", "All,w,12", "Total,USD,12"].map(
      (last) => [`x,u,5\ny,v,7\n${last}\n`],
    ),
    ["x,u,5\nSubtotal,,5\ny,v,7\nSubtotal,,7\nTotal,,12\n"],
    ["East Total,,5\nx,u,5\nWest Total,,7\ny,v,7\n"],
    ["x,u,5\ny,v,7\n,,12\nGenerated on Monday,,\nPage 1\n"],
  ])("also for the totals in %j", async (rows) => {
    const p = await load(`a,b,n\n${rows}`);
    expect((await p.run()).error).toMatch(/`footer/);
    p.tables.t.footer = "auto";
    await p.sync();
    expect(await shown(p)).toBe("a|b|n\nx|u|#5\ny|v|#7");
  });

  test("`footer: auto` keeps what is like a note but ends no file, whichever thread reads it", async () => {
    const rows = many((n) => (n % 2 ? `x${n},${"x".repeat(400)},1` : `Page ${n},,`), 40_000);
    const p = await load(`a,b,n\n${rows}Total,,20000\nPage 9,,\n`, { footer: "auto" });
    await p.sync();
    expect(await p.stored("t", "count(*), sum(n)")).toEqual([["40000", "20000"]]);
  });

  test.each([
    ["a grouped number", `a;n\n${many((n) => `${n};5`)}1;2.500\n`, /line 2502: .*`decimal_mark`/],
    [
      "a stray quote",
      `a\tb\n${many((n) => `${n}\t${"x".repeat(60)}`)}1\t"open\n2\t12"\n`,
      /line 2502: .*`quote: none`/,
    ],
    [
      "a sum that other threads reach",
      `a,b,n\n${many((n) => `${n},${"x".repeat(200)},1`, 40_000)},,40000\n`,
      /line 40002: .*`footer: auto`/,
    ],
  ])("also for %s far down", async (_, content, message) => {
    expect((await (await load(content)).run()).error).toMatch(message);
  });
});

test.each([
  ["an old workbook", XLS, /t.csv: it is an old Excel workbook \(xls\)/],
  ["a zip of two files", zipOf({ "x.csv": AB, "y.csv": AB }), /t.csv: it is a zip of 2 files: x.csv, y.csv/],
  ["a PDF", "%PDF-1.7\n1 0 obj\n", /t.csv: it is a file of the format pdf/],
  ["a JSON array that is cut off", '[{"a":1},\n{"a":2}', /line 2: its JSON array is cut off/],
  ["a header again in another order", "a,b\n1,2\nb,a\n3,4\n", /line 3: the header stands here again/],
])("%s is named", async (_, content, message) => {
  expect((await (await load(content)).run()).error).toMatch(message);
});

test.each([
  ["in the sample", "a,n\n1,5\n2,soon\n3,7\n", 3],
  ["past it", `a,n\n${many((n) => `${n},5`)}1,soon\n`, 2502],
  ["for a second currency", "a,n\n1,$5\n2,$6\n3,€7\n", 4],
])("a column that falls back to text says which line did it: %s", async (_, content, line) => {
  const p = await load(content);
  expect((await p.sync()).notices).toEqual([
    expect.stringMatching(`column "n" is text, .*t.csv, line ${line} is no number`),
  ]);
  expect((await p.sync()).notices).toEqual([]);
});

describe.each(["replace", "incremental", "snapshot"])("from one night to the next, in mode %s", (mode) => {
  async function afterNight(content) {
    const p = await load(content, { mode, from: "*.csv" });
    await p.sync({ at: "2026-03-01" });
    const next = (text) => {
      p.source.put(mode === "incremental" ? "u.csv" : "t.csv", text);
      return p.run({ at: "2026-03-02" });
    };
    return [p, next];
  }

  test("the decimal mark and the order of day and month hold", async () => {
    const [p, next] = await afterNight("id;n;day\n1;1.234,50;31/01/2026\n");
    expect((await next("id;n;day\n2;2.500;01/02/2026\n")).error).toBeUndefined();
    expect(await shown(p)).toContain("\n#2|#2500|2026-02-01");
  });

  test.each([
    ["id;p\n1;1.234,50\n", "id,p\n2,1.250\n", /line 2: .*`decimal_mark`/],
    ["id,p\n1,1.5\n", "id;p\n2;1.250\n", /line 2: .*`decimal_mark`/],
    ["id,p\n1,10%\n", "id,p\n2,10\n", /.csv: column "p" has percent signs in only some/],
    ["id,p\n1,10\n", "id,p\n2,10%\n", /.csv: column "p" has percent signs in only some/],
  ])("%j does not settle %j", async (first, second, message) => {
    const [, next] = await afterNight(first);
    expect((await next(second)).error).toMatch(message);
  });

  test("a file whose packed twin is outdated doubles no rows", async () => {
    const files = { "t.csv": "a,b\n1,x\n", "t.csv.gz": gzipSync("a,b\n1,x\n") };
    const p = await withFiles(ENGINES, { mode, from: "t" }, files);
    await p.sync({ at: "2026-03-01" });
    p.source.put("t.csv", AB);
    expect((await p.run({ at: "2026-03-02" })).error).toMatch(/t.csv and t.csv.gz are one file by their names/);
    expect(await shown(p)).toBe("a|b\n#1|x");
    rmSync(join(p.source.root, "t.csv.gz"));
    await p.sync({ at: "2026-03-02" });
    expect(await shown(p, mode === "snapshot" ? "t__latest" : "t")).toBe(AB_SHOWN);
  });

  test.each([
    ["an error in JSON that shares a name", '{"name":"Forbidden","message":"No"}', /looks like an error message/],
    ["no header", "Wu,Rome\nLi,Bern\n", /line 1: .*header may be missing/],
    ["an error page", "<!DOCTYPE html>\n<html>\n<p>Bad gateway</p>\n</html>\n", /it is an HTML or XML page/],
    ["an error in JSON", '{"error":"rate limit"}\n', /none of the columns/],
  ])("a file with %s fails, and the table stays", async (_, content, message) => {
    const [p, next] = await afterNight("name,city\nJo,Oslo\n");
    expect((await next(content)).error).toMatch(message);
    expect(await shown(p)).toBe("name|city\nJo|Oslo");
  });
});

test.each([{}, { key: "id" }, { deletes: "ignore" }])(
  "a column that becomes text is as it was written: %j",
  async (options) => {
    const p = await load("id,v\n1,10%\n", { mode: "incremental", from: "*.csv", ...options });
    await p.sync();
    p.source.put("u.csv", "id,v\n2,FREE\n");
    await p.sync();
    expect(await shown(p)).toBe("id|v\n#1|10%\n#2|FREE");
  },
);

test.each([
  [{ header: ["a", "n"], skip: 2 }, "a,n\n,kg\nx,5\n", "a,n\ny,6\nz,7\n", /line 2: `skip` leaves out this line/],
  [{ header: ["a", "n"], skip: 2 }, "a,n\n,kg\nx,5\n", "n,a\nkg,\n6,y\n", /line 1: .*in another order/],
  [{ header: false }, "x,5\ny,6\n", "item,qty\nz,7\n", /line 1: this looks like a header/],
])("under %j, a file that starts otherwise than the others fails", async (options, usual, odd, message) => {
  for (const name of ["a.csv", "u.csv"]) {
    const p = await load(usual, { from: "*.csv", ...options });
    p.source.put(name, odd);
    expect((await p.run()).error).toMatch(message);
  }
});

test("a file that is sent again under its name in capitals replaces its rows", async () => {
  const p = await load("a,b\n1,x\n", { mode: "incremental", from: "*.csv" });
  await p.sync();
  rmSync(join(p.source.root, "t.csv"));
  p.source.put("T.CSV", AB);
  await p.sync();
  expect(await shown(p)).toBe(AB_SHOWN);
});

test("a later file of a glob settles an earlier one, and one that is emptied is not passed over", async () => {
  const p = await withFiles(
    ENGINES,
    { mode: "replace", from: "*" },
    { "1.csv": "a;n\n1;2.500\n", "2.csv": "a;n\n2;0,5\n" },
  );
  await p.sync();
  p.source.put("1.csv", "");
  expect((await p.run()).error).toMatch(/1.csv is empty now/);
  expect(await shown(p)).toBe("a|n\n#1|#2500\n#2|#0.5");
});

test("a spooled capture is read with what was proved, also where its column starts empty", async () => {
  const p = await load("id;n\n1;0,5\n", { mode: "snapshot" });
  await p.run({ at: "2026-03-01", warehouseDown: true });
  p.source.put("t.csv", `id;n\n${many((n) => `${n};`)}2;2.500\n`);
  await p.run({ at: "2026-03-02", warehouseDown: true });
  await p.sync({ at: "2026-03-02" });
  expect(await p.stored("t", "max(n)")).toEqual([["2500.000000000"]]);
});

test("a table that 0.1.0 loaded knows its columns too", async () => {
  const p = await load("name,city\nJo,Oslo\n");
  await p.sync();
  await p.warehouse.sql("UPDATE kakehi_state.tables SET details = '{}'");
  p.source.put("t.csv", "Wu,Rome\nLi,Bern\n");
  expect((await p.run()).error).toMatch(/header may be missing/);
});

test("whole numbers in one file and doubles in another are numbers", async () => {
  const p = await withFiles(ENGINES, { mode: "replace", from: "*" }, { "1.csv": "n\n1\n", "2.csv": "n\n2.5e-1\n" });
  await p.sync();
  expect(await shown(p)).toBe("n\n#0.25\n#1");
});

test.each([
  ["```yaml\nsources: {}\n```\n", /line 1: this line is a Markdown fence/],
  ["sources: {}\ntimezone:\u00a0UTC\ntables: {}\n", /line 2: this line has a no-break/],
])("a config that was pasted from a page is refused with the cause: %j", async (text, message) => {
  const file = join(tempFolder(), "kakehi.yaml");
  writeFileSync(file, text);
  await expect(open(file)).rejects.toThrow(message);
});

describe("folders", () => {
  const copied = (p, from = "", options = {}) =>
    copy({ from: join(p.source.root, from), to: `duckdb:${p.warehouse.path}`, ...options });

  test("a partitioned folder is one table with its folders' columns, and without the writer's own files", async () => {
    const p = await withFiles(
      ENGINES,
      { mode: "incremental", from: "sales" },
      { "sales/_SUCCESS": "", "sales/_temporary/0/part-9.parquet": "?" },
    );
    for (const [index, folder] of [
      "dt=2026-03-01/shop=a%2Fb",
      "dt=2026-03-02/shop=__HIVE_DEFAULT_PARTITION__",
    ].entries()) {
      const path = `sales/${folder}/part-0000${index}-4f1c.c000.snappy.parquet`;
      p.source.put(path, "");
      await inDuckDb(`COPY (SELECT 5 AS n) TO '${join(p.source.root, path)}'`);
    }
    await p.sync();
    expect((await copied(p)).tables.map(({ table }) => table)).toEqual(["sales"]);
    for (const table of ["t", "sales"])
      expect(await p.stored(table, "n, dt + 1, shop")).toEqual([
        ["5", "2026-03-02", "a/b"],
        ["5", "2026-03-03", null],
      ]);
    p.source.put("sales/_delta_log/0.json", "{}");
    expect((await p.run()).error).toMatch(/sales\/ is a Delta Lake table/);
  });

  test("the pieces that Spark writes are one table, named after their folder", async () => {
    const p = await withFiles(
      ENGINES,
      {},
      { "out/part-00000-ab.csv": "a,b\n1,x\n", "out/part-00001-cd.csv": "a,b\n2,y\n", "out/_SUCCESS": "" },
    );
    expect((await copied(p, "out")).tables).toMatchObject([{ table: "out", notices: [] }]);
    expect(await shown(p, "out")).toBe(AB_SHOWN);
  });

  test("pieces take in no other file of their folder", async () => {
    const files = {
      venue_0000_part_00: "a|b\n1|x\n",
      venue_0001_part_00: "a|b\n2|y\n",
      venue_manifest: "{}",
      "other.csv": AB,
    };
    const p = await withFiles(ENGINES, {}, files);
    expect((await copied(p)).tables.map(({ table }) => table)).toEqual(["other", "venue"]);
    expect(await shown(p, "venue")).toBe(AB_SHOWN);
  });

  const MIXED = {
    "u.txt": AB,
    "v.json": '[{"a":1,"b":"x"},{"a":2,"b":"y"}]',
    "w.zip": zipOf({ "w.csv": AB }),
    "old.xls": XLS,
  };

  test("copy loads a file of any name, or fails", async () => {
    const p = await withFiles(ENGINES, {}, MIXED);
    for (const name of ["u.txt", "v.json", "w.zip"]) {
      await copied(p, name);
      expect(await shown(p, name[0])).toBe(AB_SHOWN);
    }
    expect((await copied(p, "old.xls")).tables[0].error).toMatch(/old Excel workbook/);
  });

  test("copy of a folder names what it leaves out, and fails where that is everything", async () => {
    const p = await withFiles(
      ENGINES,
      {},
      { ...MIXED, "key.json": '{"user":"u","password":"p"}', "docs/a.pdf": "%PDF" },
    );
    const { tables } = await copied(p);
    expect(tables.map(({ table }) => table)).toEqual(["u", "v", "w"]);
    expect(tables[0].notices.join().match(/[\w./]+(?= is left out)/g)).toEqual(["docs/a.pdf", "key.json", "old.xls"]);
    await expect(copied(p, "docs")).rejects.toThrow(/a.pdf is left out/);
  });

  test("copy takes each option as a flag", async () => {
    const p = await withFiles(ENGINES, {}, { "t.dat": "1|~x\\~~\n2|-\nEnd\n" });
    const flags =
      "--header a,b --footer 1 --nulls - --quote ~ --escape \\ --format csv --equal-files each --columns a=text".split(
        " ",
      );
    expect(await command(p.folder, "copy", "--from", "drop/t.dat", ...flags)).toMatchObject({ code: 0 });
    expect(await shown(p, "t")).toBe("a|b\n1|x~\n2|∅");
  });

  test("init writes a config that runs, and names each file that it leaves out", async () => {
    const p = await withFiles(
      ENGINES,
      {},
      {
        "sales_9.csv": "a,b\n1,x\n",
        "sales_10.csv.gz": gzipSync("a,b\n2,y\n"),
        "zips.csv": "0600000,x\n0600001,y\n",
        "report.csv": "a,n\nx,5\ny,7\nTotal,12\n",
        "day_20260301.csv": "a,n\nx,1\ny,2\nTotal,3\n",
        "day_20260302.csv": "a,n\nz,4\n",
        "firms.csv": "a,n\nShell,5\nBP,7\nTotal,9\n",
        "sizes.csv": "sku,36,38\nx,1,2\ny,4,5\n",
        "days.csv": "a,day\n1,01/02/2026\n",
        "ragged.csv": `a,b\n${many((n) => `${n},x`)}1,2,3\n`,
        "latin.csv": Buffer.from("a,b\n1,\xe9\n", "latin1"),
        "old.xls": XLS,
      },
    );
    const config = join(p.folder, "kakehi.yaml");
    const { skipped } = await init({ source: p.source.root, config });
    expect(skipped.map(({ table }) => table)).toEqual(["firms.csv", "latin.csv", "old.xls", "ragged.csv", "sizes.csv"]);
    expect(parse(readFileSync(config, "utf8")).tables).toMatchObject({
      days: { columns: { day: "text" } },
      report: { footer: "auto" },
      sales: { mode: "incremental" },
      zips: { header: false },
    });
    // As Windows PowerShell saves a file.
    writeFileSync(config, utf16(readFileSync(config, "utf8")));
    expect((await (await open(config)).run()).ok).toBe(true);
    expect(await shown(p, "sales")).toBe(AB_SHOWN);
    expect(await shown(p, "day")).toBe("a|n\nx|#1\ny|#2\nz|#4");
  });
});
