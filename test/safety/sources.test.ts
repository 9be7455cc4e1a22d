import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { open } from "../../src/index.ts";
import { describePairs, LOCAL, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { FOLDER } from "../support/files.ts";
import { createProject, fill, tempFolder } from "../support/project.ts";
import { runOnPostgres, startPostgres, startProxy } from "../support/servers.ts";

const users = (name, rows = 2) =>
  `CREATE TABLE users (id integer PRIMARY KEY, name varchar(20), version integer); ${fill("users", rows, `n, '${name}', 1`)}`;

const MODES = {
  replace: { mode: "replace" },
  incremental: { mode: "incremental", cursor: "version", reconcile: "never" },
};
const [FIRST, SECOND, THIRD] = [1, 2, 3].map((day) => ({ at: `2026-03-0${day}T12:00Z` }));
const spooled = (p) => readdirSync(join(p.folder, ".kakehi/spool")).filter((name) => name[0] !== ".");

async function another(engines, name, rows) {
  const source = await engines.source.create(tempFolder());
  await source.sql(users(name, rows));
  return source;
}

describePairs("a table knows its source", (engines) => {
  test.each(Object.keys(MODES))("%s refuses another database until it is adopted", async (mode) => {
    const p = await createProject(engines, { users: MODES[mode] }, users("shop"));
    await p.sync();
    p.config.sources.main = (await another(engines, "blog", 3)).url;
    for (const options of [{}, { fullRefresh: true }])
      expect(await p.run(options)).toMatchObject({ error_code: "refused", error: expect.stringContaining("--adopt") });
    expect((await p.verify({ repair: true })).error).toContain("--adopt");
    expect((await p.call("check")).tables[0].error).toContain("--adopt");
    expect((await p.call("plan")).tables[0].error).toContain("--adopt");
    expect(await p.stored("users", "name")).toEqual([["shop"], ["shop"]]);

    await p.sync({ adopt: true });
    expect(await p.stored("users", "name")).toEqual([["blog"], ["blog"], ["blog"]]);
    await p.sync();
    expect(JSON.stringify(await p.stored("kakehi_state.tables"))).not.toContain("s3cret");
  });

  test("a snapshot of another database is refused, spooled once, and loaded by --adopt", async () => {
    const p = await createProject(engines, { users: { mode: "snapshot" } }, users("shop"));
    await p.sync(FIRST);
    const blog = await another(engines, "blog");
    p.config.sources.main = blog.url;
    for (const day of [FIRST, SECOND, SECOND])
      expect(await p.run(day)).toMatchObject({ status: "failed", error: expect.stringContaining("--adopt") });
    expect(spooled(p)).toHaveLength(2);
    await blog.sql("UPDATE users SET name = 'later'");
    await p.sync({ ...THIRD, adopt: true });
    expect(await p.stored("users", "DISTINCT _slot, name")).toEqual([
      ["2026-03-01", "shop"],
      ["2026-03-02", "blog"],
      ["2026-03-03", "later"],
    ]);
    expect(spooled(p)).toEqual([]);
  });

  test("development's spooled capture is left there, and production captures its own", async () => {
    const p = await createProject(engines, { users: { mode: "snapshot" } }, users("production"));
    p.config.sources.main = (await another(engines, "development")).url;
    expect((await p.run({ ...FIRST, warehouseDown: true })).status).toBe("spooled");
    p.config.sources.main = p.source.url;
    expect((await p.call("status", FIRST)).tables[0].snapshots).toEqual([]);
    for (const day of [FIRST, SECOND]) expect((await p.sync(day)).notices.join()).toContain("of another source");
    expect(await p.stored("users", "DISTINCT name")).toEqual([["production"]]);
    expect((await p.call("erase", { table: "users", key: "1" })).tables[0].rows).toMatchObject({ slots: 2, spool: 0 });
    expect(spooled(p)).toHaveLength(1);
  });

  test("a backfill may come from a restored backup, which does not become the source", async () => {
    const p = await createProject(engines, { users: { mode: "snapshot" } }, users("shop"));
    await p.sync(SECOND);
    p.config.sources.main = (await another(engines, "backup")).url;
    await p.sync({ ...SECOND, backfill: "2026-03-01" });
    p.config.sources.main = p.source.url;
    await p.sync(THIRD);
    expect((await p.stored("users", "DISTINCT _slot, name")).map(([, name]) => name)).toEqual([
      "backup",
      "shop",
      "shop",
    ]);
  });
});

describe.skipIf(!postgres)("a PostgreSQL source", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.duckdb };
  const tables = () => ({ users: MODES.incremental, history: { mode: "snapshot", from: "users" } });

  test("is the same under a new URL", async () => {
    const p = await createProject(engines, tables(), users("shop"));
    await p.sync(FIRST);
    const proxy = await startProxy(postgres.port, () => {});
    onTestFinished(proxy.close);
    p.config.sources.main = p.source.url.replace(postgres.port, proxy.port);
    expect((await p.sync(FIRST)).status).toBe("up_to_date");
    expect((await p.sync(SECOND)).status).toBe("ok");
  });

  test("is another where it is a copy that was restored for staging", async () => {
    const production = await startPostgres(postgres.bin);
    onTestFinished(production.destroy);
    await runOnPostgres(production.url(), users("shop"));
    const staging = await startPostgres(postgres.bin, { replicaOf: production.port });
    onTestFinished(staging.destroy);
    await runOnPostgres(staging.url(), "SELECT pg_promote()");
    await runOnPostgres(
      production.url(),
      "SELECT pg_switch_wal(); UPDATE users SET version = 2; SELECT pg_switch_wal()",
    );
    await runOnPostgres(production.url(), "UPDATE users SET version = 3");
    const p = await createProject(engines, tables());
    p.config.sources.main = production.url();
    await p.sync(FIRST);
    p.config.sources.main = staging.url();
    const report = await p.call("run", SECOND);
    expect(report.tables.map(({ error_code, error }) => [error_code, /older copy/.test(error)])).toEqual(
      Array(2).fill(["refused", true]),
    );
    for (const table of ["users", "history"]) expect(await p.stored(table, "DISTINCT version")).toEqual([["3"]]);
  });

  test("is another where the URL makes the name stand for another schema's table", async () => {
    const p = await createProject(engines, { users: MODES.replace }, users("shop"));
    await p.source.sql(`CREATE SCHEMA tenant; SET search_path = tenant; ${users("tenant")}`);
    await p.sync();
    p.config.sources.main += "?options=-c%20search_path%3Dtenant";
    expect((await p.run()).error).toContain("the table is tenant.users, not public.users");
  });
});

describePairs(
  "two configs on one database",
  (engines) => {
    test("do not write over each other's tables, though one config may be edited", async () => {
      const p = await createProject(engines, {}, `${users("shop")}; ${users("blog").replaceAll("users", "authors")}`);
      const run = async (file, from) => {
        const tables = { users: { ...MODES.replace, from }, history: { mode: "snapshot", from } };
        writeFileSync(join(p.folder, file), stringify({ ...p.config, tables }));
        const kakehi = await open(join(p.folder, file), { now: () => new Date(FIRST.at) });
        return (await kakehi.run()).tables.map(({ status }) => status);
      };
      expect(await run("shop.yaml", "users")).toEqual(["ok", "ok"]);
      expect(await run("blog.yaml", "authors")).toEqual(["failed", "failed"]);
      expect(await p.stored("users", "DISTINCT name")).toEqual([["shop"]]);
      expect(await run("shop.yaml", "authors")).toEqual(["up_to_date", "ok"]);
    });
  },
  { warehouses: [WAREHOUSES.duckdb] },
);

describe("a source with no id of its own", () => {
  test("is known by any URL of its failover list", async () => {
    const p = await createProject(LOCAL, { users: MODES.replace }, users("shop"));
    await p.sync();
    const copy = await another(LOCAL, "copy");
    p.config.sources.main = [copy.url, p.source.url];
    await p.sync();
    p.config.sources.main = copy.url;
    await p.sync();
  });

  test("stays the same when the project's folder is moved", async () => {
    const p = await createProject(LOCAL, { users: MODES.replace }, users("shop"));
    Object.assign(p.config, { warehouse: "duckdb:warehouse.duckdb", sources: { main: "sqlite:source.db" } });
    await p.sync();
    const folder = tempFolder();
    cpSync(p.folder, folder, { recursive: true });
    expect((await (await open(p.config, { folder })).run()).ok).toBe(true);
  });

  test.each([
    ["replace", "a_*.csv"],
    ["incremental", "a_*.csv"],
    ["snapshot", "a_{date}.csv"],
  ])("refuses another folder of files in mode %s", async (mode, from) => {
    const p = await createProject({ ...LOCAL, source: FOLDER }, { a: { mode, from } });
    p.source.put("a_20260301.csv", "id\n1\n");
    await p.sync(FIRST);
    mkdirSync(join(p.folder, "other"));
    const other = FOLDER.create(join(p.folder, "other"));
    other.put("a_20260301.csv", "id\n1\n");
    p.config.sources.main = `file:${other.root}`;
    expect((await p.run(FIRST)).error).toContain("--adopt");
    await p.sync({ ...FIRST, adopt: true });
    await p.sync(FIRST);
    expect(await p.stored("a", "id")).toEqual([["1"]]);
  });
});
