import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { describePairs, postgres, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";
import { PASSWORD, postgresUrl } from "../support/servers.ts";

describePairs("check", (engines) => {
  test("gives every problem at once, and makes nothing", async () => {
    const tables = {
      t: { mode: "incremental", cursor: "updated_at", key: "id" },
      missing: { mode: "replace" },
      keyless: { mode: "snapshot", from: "t", layout: "delta" },
      filtered: { mode: "replace", from: "t", where: "nope = 1" },
    };
    const p = await createProject(engines, tables, "CREATE TABLE t (id integer, updated_at timestamp NULL)");
    const { ok, tables: results } = await p.call("check");
    expect(ok).toBe(false);
    expect(results[0]).toEqual({
      table: "t",
      mode: "incremental",
      warnings: [expect.stringContaining("has no index")],
    });
    expect(results.slice(1).map(({ error }) => error)).toEqual(
      ['no table or view "missing"', "needs a key", "nope"].map((text) => expect.stringContaining(text)),
    );
    expect(await p.objects("kakehi_state")).toEqual([]);
    expect(await p.call("check", { select: ["t"], warehouseDown: true })).toMatchObject({
      ok: false,
      error: expect.stringMatching(/cannot (connect|write)/),
    });
  });

  test("gives each of one table's problems, and tries the types that the config sets", async () => {
    const t = { mode: "incremental", key: "nope", cursor: "name", columns: { size: "smallint" } };
    const p = await createProject(
      engines,
      { t },
      "CREATE TABLE t (name varchar(9), size integer); INSERT INTO t VALUES ('a', 70000)",
    );
    await p.warehouse.sql("CREATE SCHEMA original; CREATE TABLE original.t (n integer)");
    const [{ error, warnings }] = (await p.call("check")).tables;
    const problems = ["--adopt", '"70000"', 'key column "nope"', 'cursor column "name"'];
    expect(error.split("\n")).toEqual(problems.map((text) => expect.stringContaining(text)));
    expect(warnings).toContainEqual(expect.stringMatching(/"size" is .* in the source and smallint/));
  });
});

test.skipIf(!SOURCES.mariadb.available)("check warns of a table that cannot be read at one point in time", async () => {
  const p = await createProject(
    { source: SOURCES.mariadb, warehouse: WAREHOUSES.duckdb },
    { t: { mode: "replace" } },
    "CREATE TABLE t (n int) ENGINE = MyISAM",
  );
  expect(await p.start("check").done).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/one point in time: its engine is MyISAM/),
  });
});

test.skipIf(!postgres)("check gives the grants that the warehouse's user lacks", async () => {
  const p = await createProject(
    { source: SOURCES.sqlite, warehouse: WAREHOUSES.postgres },
    { t: { mode: "replace" } },
    "CREATE TABLE t (n int)",
  );
  const user = `${p.warehouse.name}_user`;
  await p.warehouse.sql(`CREATE USER ${user} PASSWORD '${PASSWORD}'; CREATE SCHEMA original`);
  p.config.warehouse = postgresUrl(postgres.port, p.warehouse.name, user);
  const grants = (await p.call("check")).error.match(/GRANT .*/g);
  expect(grants).toHaveLength(2);
  await p.warehouse.sql(grants.join(";"));
  expect((await p.call("check")).ok).toBe(true);
  await p.sync();
});

test.skipIf(!existsSync("/dev/shm"))(
  "check warns of a spool that would not last, and refuses one that cannot be written",
  async () => {
    const p = await createProject(
      { source: SOURCES.sqlite, warehouse: WAREHOUSES.duckdb },
      { t: { mode: "snapshot" } },
      "CREATE TABLE t (n int)",
    );
    p.config.spool = "/dev/shm/no-such-spool";
    expect((await p.call("check")).warnings).toEqual([expect.stringContaining("lies in memory")]);
    p.config.spool = "source.db/spool";
    expect((await p.call("check")).error).toContain("is not a folder");
  },
);
