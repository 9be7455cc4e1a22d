import { join } from "node:path";
import { strToU8, unzipSync, zipSync } from "fflate";
import { expect, test } from "vitest";
import writeWorkbook from "write-excel-file/node";
import { init, open } from "../../src/index.ts";
import { WAREHOUSES } from "../support/engines.ts";
import { FOLDER } from "../support/files.ts";
import { createProject } from "../support/project.ts";

async function withWorkbook(bytes, options = {}) {
  const tables = { t: { mode: "replace", ...options } };
  const p = await createProject({ source: FOLDER, warehouse: WAREHOUSES.duckdb }, tables);
  p.source.put("t.xlsx", Buffer.from(bytes));
  return p;
}

const links = (...all) =>
  `<Relationships>${all.map(([kind, target], id) => `<Relationship Id="r${id}" Type="x/${kind}" Target="${target}"/>`).join("")}</Relationships>`;

/** A workbook from the XML of its sheets' rows, for what a library would not write. The archive is not compressed. */
function workbook(sheets, { strings = "", styles = "", properties = "", hidden = "" } = {}) {
  const names = Object.keys(sheets);
  const files = {
    "xl/texts.xml": `<sst>${strings}</sst>`,
    "_rels/.rels": links(["officeDocument", "xl/Book.xml"]),
    "xl/_rels/book.xml.rels": links(
      ...names.map((_, id) => ["worksheet", `/xl/s${id}.xml`]),
      ["sharedStrings", "texts.xml"],
      ["styles", "styles.xml"],
    ),
    "xl/book.xml": `<workbook><workbookPr ${properties}/>${names.map((name, id) => `<sheet name="${name}" ${name === hidden ? 'state="hidden" ' : ""}r:id="r${id}"/>`).join("")}</workbook>`,
    "xl/styles.xml": `<styleSheet>${styles}</styleSheet>`,
    ...Object.fromEntries(names.map((name, id) => [`xl/s${id}.xml`, `<x:sheetData>${sheets[name]}</x:sheetData>`])),
  };
  return zipSync(Object.fromEntries(Object.entries(files).map(([name, xml]) => [name, strToU8(xml)])), { level: 0 });
}

const text = (value) => `<c t="inlineStr"><is><t>${value}</t></is></c>`;
const shared = (index) => `<c t="s"><v>${index}</v></c>`;
const number = (value, attributes = "") => `<c ${attributes}><v>${value}</v></c>`;
const row = (...cells) => `<x:row>${cells.join("")}</x:row>`;
const column = (cell, options) => workbook({ one: row(text("a")) + row(cell) }, options);

const DATES =
  '<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf numFmtId="0"/><xf numFmtId="57"/></cellXfs>';

const formatted = (code) =>
  `<numFmts><numFmt numFmtId="164" formatCode="${code}"/></numFmts><cellXfs><xf numFmtId="164"/></cellXfs>`;

test("durations, early dates, eras and run-together dates arrive as they show", async () => {
  const formats = {
    hours: "[h]:mm",
    clock: "hh:mm",
    day: "yyyy-mm-dd",
    era: '[$-411]ggge"年"m"月"d"日"',
    digits: "yyyymmdd",
    days: '0 "days"',
  };
  const cells = (...values) =>
    Object.values(formats).map((format, at) => ({ type: Number, value: values[at], format }));
  const rows = [Object.keys(formats), cells(1.0625, 0.5, 1, 46082, 46082, 3), cells(1, 0, 46082, 46083, 46083, 4)];
  const p = await withWorkbook(await writeWorkbook(rows).toBuffer());
  await p.sync();
  expect(await p.stored("t")).toEqual([
    ["24:00:00", "00:00:00", "2026-03-01", "2026-03-02", "2026-03-02", "4"],
    ["25:30:00", "12:00:00", "1900-01-01", "2026-03-01", "2026-03-01", "3"],
  ]);
});

test.each([
  ["a character by its number", text("&#128512; &amp;lt;"), {}, "😀 &lt;"],
  ["an escaped control character", text("a_x000D_b _x005F_x0041_"), {}, "a\rb _x0041_"],
  ["a line break as Windows writes it", text("a\r\nb"), {}, "a\nb"],
  [
    "rich text with its reading",
    shared(1),
    { strings: "<si><t/></si><si><r><t>筧</t></r><r><t> </t></r><r><t>の水</t></r><rPh><t>カケヒ</t></rPh></si>" },
    "筧 の水",
  ],
  ["a formula", '<c t="str"><f>A1&amp;"b"</f><v>ab</v></c>', {}, "ab"],
  ["a double in 17 digits", number("0.10000000000000001"), {}, "0.100000000"],
  ["an integer past a double's digits", number("9007199254740993"), { styles: DATES }, "9007199254740993"],
  ["a built-in Japanese date", number(46082, 's="1"'), { styles: DATES }, "2026-03-01"],
  ["a number past every date", number(20260301, 's="1"'), { styles: DATES }, "20260301"],
  ["a date from 1904", number(44620, 's="1"'), { styles: DATES, properties: 'date1904="1"' }, "2026-03-01"],
  [
    "one that says so in a word",
    number(44620, 's="1"'),
    { styles: DATES, properties: 'date1904="true"' },
    "2026-03-01",
  ],
  ["a code with leading zeros", number(2035, 's="0"'), { styles: formatted("00000") }, "02035"],
  ["a postal code", number(600001, 's="0"'), { styles: formatted("000\\-0000") }, "060-0001"],
  ["an inline text that is written twice", '<c t="inlineStr"><v>x</v><is><t>x</t></is></c>', {}, "x"],
  ["a date as text", number("2026-03-01T09:30:00Z", 't="d"'), {}, "2026-03-01 09:30:00"],
])("%s is read", async (_, cell, options, value) => {
  const p = await withWorkbook(column(cell, options));
  await p.sync();
  expect(await p.stored("t")).toEqual([[value]]);
});

test("cells that are left out, in error or only styled are empty, and such a sheet has no rows", async () => {
  const [styled, failed] = ['<c r="XFD9" s="1"/>', number("#N/A", 't="e"')];
  const data = row(text("a"), text("b"), text("c"), styled) + row(number(1, 'r="C2"')) + row(failed, number(2));
  const p = await withWorkbook(workbook({ blank: row(shared(0), styled), data }, { strings: "<si><t/></si>" }));
  expect((await p.sync()).notices).toEqual([expect.stringMatching(/line 3: #N\/A in column "a" is read as NULL/)]);
  expect(await p.stored("t")).toEqual([
    [null, "2", null],
    [null, null, "1"],
  ]);
});

test.each([
  [number("#DIV/0!", 't="e"'), /line 2: column "b" has the error #DIV\/0!.*`nulls/, { nulls: ["#DIV/0!"] }],
  ["<c><f>A2*2</f><v/></c>", /line 2: column "b" has a formula with no saved value/, { exclude_columns: ["b"] }],
])("a formula with no result is refused until an option settles it: %s", async (cell, message, options) => {
  const p = await withWorkbook(workbook({ one: row(text("a"), text("b")) + row(number(1), cell) }));
  expect((await p.run()).error).toMatch(message);
  Object.assign(p.tables.t, options);
  await p.sync();
  expect(await p.stored("t", "a")).toEqual([["1"]]);
});

test("a hidden sheet is passed over, a total is named, and `decimal_mark` leaves a sheet's own numbers alone", async () => {
  const data = row(text("a"), text("n")) + row(text("x"), number(1.234)) + row(text("Total"), number(1.234));
  const p = await withWorkbook(workbook({ lists: row(text("b")), data }, { hidden: "lists" }), { decimal_mark: "," });
  expect((await p.run()).error).toMatch(/line 3: .*total/);
  p.tables.t.footer = 1;
  await p.sync();
  expect(await p.stored("t")).toEqual([["x", "1.234000000"]]);
});

test("init gives each sheet a table", async () => {
  const p = await withWorkbook(
    workbook({ In: row(text("a")) + row(number(1)), "Out 2": row(text("b")) + row(number(2)) }),
  );
  const config = join(p.folder, "kakehi.yaml");
  await init({ source: p.source.root, config });
  await (await open(config)).run();
  expect([await p.stored("t_In"), await p.stored("t_Out_2")]).toEqual([[["1"]], [["2"]]]);
});

test("`sheet` picks one of several", async () => {
  const p = await withWorkbook(workbook({ "R&amp;D": row(text("a")) + row(number(1)), other: row(text("b")) }));
  expect((await p.run()).error).toMatch(/several sheets. Set `sheet`.*R&D/);
  p.tables.t.sheet = "r&d";
  await p.sync();
  expect(await p.stored("t")).toEqual([["1"]]);
});

test("a long sheet arrives whole, in whatever order it refers to its texts", async () => {
  const ids = Array.from({ length: 20_000 }, (_, id) => id);
  const strings = ids.map((id) => `<si><t>筧${id}</t></si>`).join("");
  const rows = ids.map((id) => row(number((id * 7) % ids.length), shared((id * 7) % ids.length))).join("");
  const p = await withWorkbook(workbook({ one: row(text("id"), text("note")) + rows }, { strings }));
  await p.sync();
  expect(await p.stored("t WHERE note = '筧' || id", "count(DISTINCT id)")).toEqual([["20000"]]);
});

const withByte = (bytes, find, at, write) => {
  const changed = Buffer.from(bytes);
  write(changed, changed.indexOf(find, 0, "latin1") + at);
  return changed;
};
// The size that the archive's directory states for the shared texts. Below the limit, that is found to be false.
const claiming = (size) =>
  withByte(zipSync(unzipSync(column(shared(0), { strings: "<si><t>b</t></si>" }))), "PK\x01\x02", 24, (bytes, at) =>
    bytes.writeUInt32LE(size, at),
  );

test.each([
  ["no archive", () => "PK", /t.xlsx: it is not a whole xlsx workbook/],
  ["a changed digit", () => withByte(column(number(777)), "777", 0, (bytes, at) => bytes[at]++), /fails its checksum/],
  ["a text that is not there", () => column(shared(3)), /lacks the text number 3/],
  ["a cell twice", () => column(number(1, 'r="A2"') + number(2, 'r="A2"')), /the cell A2 is out of place/],
  ["rows out of order", () => workbook({ one: `${row(text("a"))}<row r="1">${number(1)}</row>` }), /out of place/],
  [
    "a value past the header",
    () => workbook({ one: row(text("a"), text("b")) + row(number(1), number(2), number(3)) }),
    /line 1: .*field 3 has no name/,
  ],
  [
    "one far down",
    () => workbook({ one: row(text("a")) + row(number(1)).repeat(3000) + row(number(1), number(2)) }),
    /line 3002: field 2 has a value, and the header gives it no name/,
  ],
  ["too many columns", () => column(number(1, 'r="FAO2"')), /line 2: it has more than 4096 columns/],
  ["a huge cell", () => column(text("x".repeat(5e6))), /a cell is larger than the limit of 4 MB/],
  [
    "a huge row",
    () => column(shared(0).repeat(30), { strings: `<si><t>${"x".repeat(3e6)}</t></si>` }),
    /line 2: a row is longer than the limit of 64 MB/,
  ],
  ["texts said to take 499 MB", () => claiming(499e6), /not a whole xlsx workbook/],
  ["texts said to take 501 MB", () => claiming(501e6), /larger than the limit of 500 MB/],
])("%s is refused, and nothing is kept", async (_, bytes, message) => {
  const p = await withWorkbook(bytes());
  expect((await p.run()).error).toMatch(message);
  expect(await p.objects("original")).toEqual([]);
});
