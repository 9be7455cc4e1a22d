import { createHash } from "node:crypto";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { zipSync } from "fflate";
import { expect, test } from "vitest";
import { copy } from "../../src/index.ts";
import { describePairs, LOCAL, WAREHOUSES } from "../support/engines.ts";
import { BUCKET, FOLDER, withFiles } from "../support/files.ts";
import { createProject } from "../support/project.ts";

const KEYLESS = { mode: "incremental", from: "**/*" };
const KEYED = { ...KEYLESS, key: "id" };
const ROWS = "id,v\n1,a\n2,b\n";

/** Puts the record of files as 0.1.0 wrote it: with the bare hash of each file's bytes as they lie. */
async function asReleased(p, files) {
  for (const [path, content] of Object.entries(files)) {
    const hash = createHash("sha256").update(content).digest("hex");
    await p.warehouse.sql(`UPDATE kakehi_state.files SET sha256 = '${hash}' WHERE path = '${path}'`);
  }
}

const body = (engines) => {
  const create = (options, files) => withFiles(engines, { ...options }, files);
  const values = async (p, columns = "v") => (await p.stored("t", columns)).map((row) => row.join(" "));

  test("sales_10 is later than sales_9, together or in either order of arrival", async () => {
    const p = await create(KEYED, { "sales_9.csv": "id,v\n1,nine\n2,nine\n", "sales_10.csv": "id,v\n1,ten\n" });
    await p.sync();
    await p.source.put("sales_100.csv", "id,v\n2,hundred\n");
    await p.source.put("sales_8.csv", "id,v\n1,eight\n");
    await p.sync();
    expect(await values(p, "id, v")).toEqual(["1 ten", "2 hundred"]);
    expect(await p.verify()).toMatchObject({ changed: 0, error: undefined });
  });

  test("a key that 0.1.0 gave to sales_9 goes to sales_10, and then nothing is read again", async () => {
    const files = { "sales_9.csv": "id,v\n1,nine\n", "sales_10.csv": "id,v\n1,ten\n" };
    const p = await create(KEYED, files);
    await p.sync();
    await asReleased(p, files);
    await p.warehouse.sql("UPDATE original.t SET v = 'nine', _file = 'sales_9.csv'");
    await p.sync();
    expect(await values(p)).toEqual(["ten"]);
    expect((await p.sync()).read).toBe(0);
  });

  test.each(["replace", "incremental", "snapshot"])("%s reads a file and its copies once", async (mode) => {
    const p = await create(
      { mode, from: "**/*" },
      {
        "prices.csv": ROWS,
        "prices.csv.gz": gzipSync(ROWS),
        "prices (1).csv": ROWS,
        "prices (2).csv": ROWS,
        "sent/prices.zip": zipSync({ "p.csv": Buffer.from(ROWS) }),
      },
    );
    expect((await p.sync()).notices.join()).toMatch(/prices.csv.gz has the same content as prices.csv/);
    expect(await values(p)).toEqual(["a", "b"]);
  });

  test.each(["replace", "incremental"])("%s reads the equal files of two days both", async (mode) => {
    const p = await create({ mode, from: "*" }, { "s.csv": ROWS, "s_20260301.csv": ROWS, "s_2026-03-02.csv": ROWS });
    await p.sync();
    expect(await values(p)).toEqual(["a", "a", "b", "b"]);
  });

  test.each(["replace", "incremental"])("%s asks about equal files with unrelated names", async (mode) => {
    const p = await create({ mode, from: "*" }, { "kobe.csv": "id,v\n", "nara.csv": "id,v\n" });
    await p.sync();
    for (const name of ["osaka.csv", "tokyo.csv"]) await p.source.put(name, ROWS);
    expect((await p.run()).error).toMatch(/tokyo.csv has the same content as osaka.csv.*`equal_files/);
    p.tables.t.equal_files = "each";
    await p.sync();
    expect(await values(p)).toEqual(["a", "a", "b", "b"]);
  });

  test("a file that is packed, moved or renamed keeps its rows, and can be corrected under its new name", async () => {
    const p = await create(KEYLESS, { "in/s_1.csv": ROWS });
    await p.sync();
    await asReleased(p, { "in/s_1.csv": ROWS });
    for (const [from, to, content] of [
      ["in/s_1.csv", "in/s_1.csv.gz", gzipSync(ROWS)],
      ["in/s_1.csv.gz", "done/first.csv", ROWS],
    ]) {
      await p.source.remove(from);
      await p.source.put(to, content);
      expect((await p.sync()).read).toBe(0);
      expect(await values(p, "v, _file")).toEqual([`a ${to}`, `b ${to}`]);
    }
    await p.source.remove("done/first.csv");
    await p.source.put("done/first.csv.gz", gzipSync("id,v\n1,a\n2,c\n"));
    await p.sync();
    expect(await values(p)).toEqual(["a", "c"]);
  });

  test("a packed file that 0.1.0 loaded is known again, packed or not", async () => {
    const files = { "a.csv.gz": gzipSync(ROWS), "b.csv.gz": gzipSync("id,v\n3,c\n") };
    const p = await create(KEYLESS, files);
    await p.sync();
    await asReleased(p, files);
    await p.source.put("a.csv", ROWS);
    await p.source.remove("b.csv.gz");
    await p.source.put("done/b.csv.gz", files["b.csv.gz"]);
    expect((await p.sync()).read).toBe(0);
    expect(await values(p)).toEqual(["a", "b", "c"]);
  });

  test("a dated file is the same file beside its copy, and once it is packed", async () => {
    const files = { "s_20260301.csv": ROWS, "s_20260301.csv.gz": gzipSync(ROWS), "s_20260302.csv": ROWS };
    const p = await create({ mode: "snapshot", from: "s_{date}" }, files);
    const at = "2026-03-03";
    await p.sync({ at });
    await p.source.put("s_20260302.csv.gz", gzipSync(ROWS));
    expect((await p.sync({ at })).read).toBe(0);
    for (const day of [1, 2]) await p.source.remove(`s_2026030${day}.csv`);
    expect((await p.sync({ at })).read).toBe(0);
    expect(await values(p)).toEqual(["a", "a", "b", "b"]);
  });

  test("under `deletes: ignore` a keyed row stays when its file is sent again without it", async () => {
    const p = await create({ ...KEYED, deletes: "ignore" }, { "1.csv": "id,v\n2,old\n", "2.csv": ROWS });
    await p.sync();
    await p.source.put("2.csv", "id,v\n1,c\n");
    await p.sync();
    expect(await values(p)).toEqual(["b", "c"]);
    expect(await p.verify()).toMatchObject({ extra: 0, changed: 0 });
  });

  test("and so does a keyless row, where a change that might be a correction is refused", async () => {
    const p = await create({ ...KEYLESS, deletes: "ignore" }, { "1.csv": ROWS });
    await p.sync();
    await p.source.put("1.csv", "id,v\n1,a\n");
    await p.sync();
    await p.source.put("1.csv", "id,v\n1,c\n");
    expect((await p.run()).error).toMatch(/1.csv.*`key`/);
    expect(await values(p)).toEqual(["a", "b"]);
  });

  test.each([
    ["no bytes", "", KEYLESS],
    ["its header alone", "id,v\n", KEYLESS],
    ["no bytes, to a keyed table", "", KEYED],
  ])("a file that is sent again with %s is guarded", async (_, content, options) => {
    const p = await create(options, { "1.csv": ROWS, "2.csv": "id,v\n3,c\n" });
    await p.sync();
    await p.source.put("1.csv", content);
    expect((await p.run()).error).toMatch(/1.csv.*--allow-shrink/);
    await p.source.put("3.csv", "id,v\n4,d\n");
    expect((await p.run()).error).toMatch(/1.csv.*--allow-shrink/);
    expect(await values(p)).toEqual(options.key ? ["a", "b", "c"] : ["a", "b", "c", "d"]);
    await p.sync({ allowShrink: true });
    expect(await values(p)).toEqual(["c", "d"]);
  });

  test("verify counts the rows of files that have not been loaded as missing, and can repair that", async () => {
    const p = await create(KEYLESS);
    expect((await p.verify()).error).toMatch(/not been loaded/);
    await p.source.put("1.csv", ROWS);
    expect(await p.verify()).toMatchObject({ missing: 2 });
    await p.sync();
    await p.source.put("2.csv", "id,v\n3,c\n");
    expect(await p.verify()).toMatchObject({ missing: 1, extra: 0 });
    expect(await p.verify({ repair: true })).toMatchObject({ repaired: 1 });
    expect((await p.sync()).read).toBe(0);
    expect(await values(p)).toEqual(["a", "b", "c"]);
  });

  test.each([KEYLESS, KEYED])("a column that fell back to text becomes a number again: %j", async (options) => {
    const p = await create(options, { "1.csv": "id,v\n1,1.50\n", "2.csv": "id,v\n2,pending\n3,3\n" });
    await p.sync();
    await p.source.remove("1.csv");
    await p.source.put("2.csv", "id,v\n2,2.25\n3,3\n");
    p.tables.t.columns = { v: "decimal(9,2)" };
    expect((await p.run()).error).toMatch(/--full-refresh/);
    await p.sync({ fullRefresh: true });
    expect(await values(p, "id, v + 1")).toEqual(["1 2.50", "2 3.25", "3 4.00"]);
    expect((await p.sync()).read).toBe(0);
  });

  test("a value of a file that has gone is never rounded for a new type", async () => {
    const p = await create(KEYLESS, { "1.csv": "id,v\n1,1.555\n", "2.csv": "id,v\n2,pending\n" });
    await p.sync();
    await p.source.remove("1.csv");
    await p.source.put("2.csv", "id,v\n2,2\n");
    p.tables.t.columns = { v: "decimal(9,2)" };
    expect((await p.run({ fullRefresh: true })).error).toMatch(/"1.555".*1.csv/);
  });

  test("bad files hold back no good one, and are reported until they are mended", async () => {
    const p = await create(KEYLESS, {
      "1.csv": "id,v\nx,a\n3\n",
      "2.csv": ROWS,
      "3.csv.gz": gzipSync("id,v\n9,z\n").subarray(0, -9),
      "4.csv": 'id,v\n4,"open\n',
    });
    for (const read of [2, 0]) {
      const result = await p.run();
      expect(result).toMatchObject({ status: "failed", read });
      expect(result.error.match(/^\d.csv/gm).sort()).toEqual(["1.csv", "3.csv", "4.csv"]);
      expect(await values(p, "id + 1")).toEqual(["2", "3"]);
    }
    await p.source.put("1.csv", "id,v\n3,c\n");
    for (const path of ["3.csv.gz", "4.csv"]) await p.source.remove(path);
    await p.sync();
    expect(await values(p)).toEqual(["a", "b", "c"]);
  });
};

describePairs("files that arrive", body, { sources: [FOLDER] });
describePairs("files that arrive", body, { sources: [BUCKET], warehouses: [WAREHOUSES.duckdb] });

test("a keyless table that a database filled is not loaded from files too", async () => {
  const tables = { t: { mode: "incremental", cursor: "id", append_only: true } };
  const p = await createProject(LOCAL, tables, "CREATE TABLE t (id integer, v text); INSERT INTO t VALUES (1, 'a')");
  await p.sync();
  const drop = FOLDER.create(p.folder);
  drop.put("t.csv", ROWS);
  p.config.sources.main = drop.url;
  tables.t = { mode: "incremental" };
  for (const options of [{ adopt: true }, { adopt: true, fullRefresh: true }])
    expect((await p.run(options)).error).toMatch(/do not say which file they came from/);
  expect((await p.run()).status).toBe("failed");
  expect((await p.call("verify")).ok).toBe(false);
  expect(await p.stored("t")).toEqual([["1", "a"]]);
});

test("copy gives each of its files a table of its own", async () => {
  const names = ["sales.2025.csv", "sales.2026.csv", "a/x.csv", "b/X.csv", "y.csv", "y.tsv", "z.1.csv"];
  const files = Object.fromEntries(names.map((name) => [name, `v\nfrom ${name}\n`]));
  const p = await withFiles({ source: FOLDER, warehouse: WAREHOUSES.duckdb }, {}, files);
  const { tables } = await copy({
    from: p.source.root,
    table: names,
    to: `duckdb:${join(p.folder, "warehouse.duckdb")}`,
  });
  expect(tables.map(({ table }) => table)).toEqual(["sales_2025", "sales_2026", "a_x", "b_X", "y_csv", "y_tsv", "z"]);
  expect(await p.stored("sales_2025")).toEqual([["from sales.2025.csv"]]);
});
