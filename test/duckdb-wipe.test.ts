import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  closeSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { LOCAL } from "./support/engines.ts";
import { createProject } from "./support/project.ts";
import { withWarehouse } from "./support/warehouse.ts";

const SECRETS = ["row-secret", "table-secret", "column-secret"];

const PLAIN = "VARCHAR USING COMPRESSION uncompressed";

const SET_UP = `CREATE TABLE original.people (id integer, name ${PLAIN}, ssn ${PLAIN});
  INSERT INTO original.people SELECT range, if(range = 5, 'row-secret', 'kept' || range), 'column-secret' FROM range(3000);
  CREATE TABLE original.old (v ${PLAIN}); INSERT INTO original.old VALUES ('table-secret')`;

const REMOVE =
  "DELETE FROM original.people WHERE id = 5; DROP TABLE original.old; ALTER TABLE original.people DROP ssn";

const USERS_OBJECTS = `CREATE SCHEMA m; CREATE TYPE m.mood AS ENUM ('a', 'b'); CREATE SEQUENCE m.s START 5;
  CREATE TABLE m.p (id integer PRIMARY KEY DEFAULT nextval('m.s'), x text CHECK (x <> ''), y m.mood, g integer AS (id + 1));
  INSERT INTO m.p (x) VALUES ('a'), ('b'); CREATE INDEX by_x ON m.p (lower(x));
  CREATE TABLE m.a (id integer REFERENCES m.P (id)); INSERT INTO m.a VALUES (5);
  CREATE TABLE m.tree (id integer PRIMARY KEY, parent integer REFERENCES m.tree (id));
  INSERT INTO m.tree VALUES (3, NULL); INSERT INTO m.tree VALUES (2, 3); INSERT INTO m.tree VALUES (1, 2);
  CREATE TABLE m.ordered AS SELECT range AS n FROM range(400000);
  CREATE MACRO m.f(a) AS a + 1; CREATE VIEW m.v AS SELECT m.f(id) AS next FROM m.p;
  CREATE TABLE m.gone (a integer); CREATE VIEW m.broken AS FROM m.gone; DROP TABLE m.gone;
  COMMENT ON TABLE m.p IS 't'; COMMENT ON COLUMN m.p.x IS 'c'; COMMENT ON VIEW m.v IS 'v'; COMMENT ON INDEX m.by_x IS 'i'`;

const CATALOG = `SELECT sql, comment FROM duckdb_tables() UNION ALL SELECT sql, comment FROM duckdb_views() WHERE NOT internal
  UNION ALL SELECT sql, comment FROM duckdb_indexes() UNION ALL SELECT sql, comment FROM duckdb_sequences()
  UNION ALL SELECT column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL
  UNION ALL SELECT database_name, tags['storage_version'] FROM duckdb_databases() ORDER BY ALL`;

async function project(sql = SET_UP) {
  const p = await createProject(
    LOCAL,
    { t: { mode: "replace" } },
    "CREATE TABLE t (n integer); INSERT INTO t VALUES (1)",
  );
  await p.sync();
  await p.warehouse.sql(sql);
  return p;
}

function secretsIn(folder) {
  const files = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  const contents = files.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path));
  return SECRETS.filter((secret) => contents.some((bytes) => bytes.includes(secret)));
}

const wipe = (p, options) => withWarehouse(p, (warehouse) => warehouse.wipe(), options);

/** Starts a process that runs `body` with the project's warehouse, and writes no file past `maxBlocks` of 512 bytes. */
function inProcess(p, body, maxBlocks = "unlimited") {
  const script = `import { withWarehouse } from ${JSON.stringify(new URL("./support/warehouse.ts", import.meta.url))};
    const project = ${JSON.stringify({ folder: p.folder, warehouse: { url: p.warehouse.url } })};
    const use = (work) => withWarehouse(project, work); ${body}`;
  const node = [process.execPath, "--import", "tsx", "--input-type=module", "--eval", script];
  const child = spawn("sh", ["-c", `ulimit -f ${maxBlocks}; exec "$@"`, "sh", ...node]);
  onTestFinished(() => child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => {
      output += text;
    });
  return { child, done: once(child, "close").then(() => output) };
}

const LARGE = "CREATE TABLE original.large AS SELECT md5(range::text) AS v FROM range(600000)";

const modeOf = (path) => statSync(path).mode & 0o777;

describe("a DuckDB file", () => {
  test("is made for its owner alone, with its WAL and the folders beside it", async () => {
    const p = await project();
    const { path } = p.warehouse;
    await withWarehouse(p, async (warehouse) => {
      await warehouse.transaction((tx) => tx.execute("INSERT INTO original.t VALUES (2)"));
      expect(statSync(`${path}.wal`).size).toBeGreaterThan(0);
      expect([path, `${path}.wal`, `${path}.parts`].map(modeOf)).toEqual([0o600, 0o600, 0o700]);
    });
    const spills = (warehouse) => warehouse.read("SELECT 1").then(() => modeOf(`${path}.tmp`));
    expect(await withWarehouse(p, spills, { readOnly: true })).toBe(0o700);
    await p.verify();
    expect(readdirSync(p.folder).filter((name) => name.startsWith("warehouse"))).toEqual(["warehouse.duckdb"]);
  });

  test("keeps the commits in its WAL through a crash, after a wipe too", async () => {
    const p = await project();
    const insert = (n) => `await w.transaction((tx) => tx.execute("INSERT INTO original.t VALUES (${n})"))`;
    const body = `await use(async (w) => { ${insert(2)}; await w.wipe(); ${insert(3)}; process.kill(process.pid, "SIGKILL"); })`;
    expect(await inProcess(p, body).done).toBe("");
    expect(await p.stored("t")).toEqual([["1"], ["2"], ["3"]]);
  });
});

describe("wiping a DuckDB file", () => {
  test("leaves no byte of deleted rows, dropped tables and dropped columns", async () => {
    const p = await project();
    mkdirSync(`${p.warehouse.path}.tmp`);
    writeFileSync(`${p.warehouse.path}.tmp/duckdb_temp_storage_DEFAULT-0.tmp`, "row-secret");
    expect(secretsIn(p.folder)).toEqual(SECRETS);
    await withWarehouse(p, async (warehouse) => {
      await warehouse.transaction((tx) => tx.execute(REMOVE));
      await warehouse.wipe();
      await warehouse.transaction((tx) => tx.execute("INSERT INTO original.people VALUES (5, 'later')"));
    });
    expect(secretsIn(p.folder)).toEqual([]);
    expect(await p.stored("people")).toHaveLength(3000);
  });

  test("keeps all else that the file holds, its mode, and a link to it", async () => {
    const p = await project(USERS_OBJECTS);
    const link = join(p.folder, "link.duckdb");
    symlinkSync(p.warehouse.path, link);
    chmodSync(p.warehouse.path, 0o640);
    const before = await p.warehouse.sql(CATALOG);
    await wipe(p, { url: `duckdb:${link}` });
    expect(await p.warehouse.sql(CATALOG)).toEqual(before);
    expect(before).toContainEqual(["warehouse", "v1.2.0+"]);
    expect([statSync(link).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual([0o640, true]);
    expect(await p.stored("m.v")).toEqual([["6"], ["7"]]);
    expect(await p.stored("m.tree")).toHaveLength(3);
    expect(await p.warehouse.sql("SELECT count(*), count(*) FILTER (n = rowid) FROM m.ordered")).toEqual([
      ["400000", "400000"],
    ]);
    expect(await p.warehouse.sql("SELECT nextval('m.s')")).toEqual([["7"]]);
    await expect(p.warehouse.sql("DELETE FROM m.p")).rejects.toThrow(/still referenced/);
  });

  test("waits for a transaction of this process, and holds back the next", async () => {
    const p = await project();
    const insert = (n, ms) =>
      withWarehouse(p, (warehouse) =>
        warehouse.transaction((tx) => tx.execute(`INSERT INTO original.t VALUES (${n})`).then(() => sleep(ms))),
      );
    await withWarehouse(p, async (warehouse) => {
      await warehouse.read("SELECT 1");
      await Promise.all([insert(2, 400), sleep(100).then(() => warehouse.wipe())]);
      await Promise.all([warehouse.wipe(), sleep(5).then(() => insert(3, 0))]);
    });
    expect(await p.stored("t")).toEqual([["1"], ["2"], ["3"]]);
  });

  test("fails where this process does not let go of the file", async () => {
    const p = await project();
    await expect(
      withWarehouse(p, (warehouse) => warehouse.transaction(() => warehouse.wipe()), {
        lock_wait: { count: 1, unit: "seconds" },
      }),
    ).rejects.toMatchObject({ code: "locked", message: expect.stringContaining("other work in this process") });
  });

  test("leaves no database to a process that had just opened the old file", async () => {
    const p = await project();
    const descriptor = openSync(p.warehouse.path, "r");
    const signature = () => {
      const bytes = Buffer.alloc(4);
      readSync(descriptor, bytes, 0, 4, 8);
      return bytes.toString();
    };
    expect(signature()).toBe("DUCK");
    await wipe(p);
    expect(signature()).not.toBe("DUCK");
    closeSync(descriptor);
  });

  test("loses no commit of another process", async () => {
    const p = await project();
    const body = `for (let n = 0; n < 15; n++) {
      await use((w) => w.transaction((tx) => tx.execute("INSERT INTO original.t VALUES (2)")));
      await new Promise((done) => setTimeout(done, 30)); }`;
    let output: string | undefined;
    inProcess(p, body).done.then((text) => {
      output = text;
    });
    while (output === undefined) await wipe(p).then(() => sleep(120));
    expect(output).toBe("");
    expect(await p.stored("t")).toHaveLength(16);
  });

  test("loses nothing where the copy finds no room", async () => {
    const p = await project(LARGE);
    const body = "await use((w) => w.wipe()).catch((error) => console.log(error.code, error.message))";
    expect(await inProcess(p, body, "4000").done).toMatch(
      /^warehouse the bytes of what was removed are still in .* room/s,
    );
    expect(existsSync(`${p.warehouse.path}.parts`)).toBe(false);
    expect(await p.stored("large", "count(*)")).toEqual([["600000"]]);
  });

  test("loses nothing when it is killed, and the next run removes its copy", async () => {
    const p = await project(LARGE);
    const copy = `${p.warehouse.path}.parts/copy.duckdb`;
    const { child, done } = inProcess(p, "await use((w) => w.wipe())");
    await expect.poll(() => existsSync(copy), { interval: 2, timeout: 30_000 }).toBe(true);
    child.kill("SIGKILL");
    await done;
    await p.sync();
    expect(existsSync(copy)).toBe(false);
    expect(await p.stored("large", "count(*)")).toEqual([["600000"]]);
  });

  test("refuses a file that has a second name, which would keep the bytes", async () => {
    const p = await project();
    linkSync(p.warehouse.path, join(p.folder, "second"));
    await expect(wipe(p)).rejects.toMatchObject({ code: "refused", message: expect.stringContaining("hard link") });
  });
});
