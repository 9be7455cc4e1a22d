import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject, fill, seeded } from "../support/project.ts";
import { startWebhook } from "../support/servers.ts";
import { filesWith } from "../support/traces.ts";

// One value lies in an excluded column from the start, and the other in a row that is erased on the way.
const [EXCLUDED, ERASED] = ["kept-back-7Qx2", "erased-row-9Zk4"];
const STEPS = 45;

const MODES = {
  copy: { mode: "replace" },
  merged: { mode: "incremental", cursor: "version" },
  series: { mode: "snapshot" },
  delta: { mode: "snapshot", layout: "delta" },
};

/** Every row of every table in the warehouse, which may store its texts compressed. */
async function dump({ warehouse }) {
  const tables = await warehouse.sql(
    "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema ~ '(original|kakehi).*'",
  );
  const selects = tables.map(([schema, name]) => `SELECT CAST(t AS text) FROM ${schema}.${name} AS t`);
  return JSON.stringify(await warehouse.sql(selects.join(" UNION ALL ")));
}

describePairs(
  "a marked value",
  (engines) => {
    test.each([1, 2])("is in no byte that kakehi writes or prints, under seed %i", async (seed) => {
      const random = seeded(seed + (engines.warehouse.name === "duckdb" ? 0 : 2));
      const tables = Object.fromEntries(Object.entries(MODES).map(([name, own]) => [name, { ...own, from: "people" }]));
      const p = await createProject(
        engines,
        tables,
        `CREATE TABLE people (id integer PRIMARY KEY, ssn text, email text, score integer, version integer);
         ${fill("people", 12, `n, '${EXCLUDED}', 'user' || n, n, 1`)}; UPDATE people SET email = '${ERASED}' WHERE id = 5`,
      );
      const hook = await startWebhook();
      onTestFinished(hook.close);
      Object.assign(p.config, { alerts: { webhook: hook.url }, defaults: { exclude_columns: ["ssn"] } });

      let [day, secret, email, printed] = [0, "ssn", "email", []];
      const call = async (name, options) => {
        const at = Date.UTC(2026, 2, 1 + day, 12);
        const result = await p.call(name, { at, onEvent: (event) => printed.push(event), ...options }).catch(String);
        printed.push(result);
        return result;
      };
      const eachTable = (change) => Object.values(tables).forEach(change);
      const rename = (from, to) => p.source.sql(`ALTER TABLE people RENAME ${from} TO ${to}`).then(() => to);
      const edits = {
        async renameExcluded() {
          secret = await rename(secret, `s${day}`);
        },
        excludeNewName: () => p.config.defaults.exclude_columns.push(secret),
        addColumn: () => p.source.sql(`ALTER TABLE people ADD c${day} integer DEFAULT 1`),
        async renameErased() {
          email = await rename(email, `e${day}`);
          if (random.chance(50)) await call("run", { warehouseDown: random.chance(50) });
          eachTable((table) => Object.assign(table, { columns: { [email]: { name: "email" } } }));
        },
        update: () => p.source.sql(`UPDATE people SET version = ${day} WHERE id % 3 = ${random.below(3)}`),
        remove: () => p.source.sql(`DELETE FROM people WHERE id = ${8 + random.below(5)}`),
        spoil: () => p.source.sql(`UPDATE people SET score = 'many' WHERE id = ${random.pick([4, 5])}`),
        mend: () => p.source.sql("UPDATE people SET score = id"),
        filter: () => eachTable((table) => Object.assign(table, { where: random.pick([undefined, "id <> 5"]) })),
        ownExclusion: () => Object.assign(random.pick(Object.values(tables)), { exclude_columns: ["other_*"] }),
      };
      const commands = [
        ...Array(3).fill(() => call("run")),
        ...Array(2).fill(() => call("run", { warehouseDown: true })),
        () => call("run", { fullRefresh: true, retake: true }),
        () => call("run", { signal: AbortSignal.timeout(20 + random.below(80)) }),
        () => call("run", { backfill: `2026-02-${10 + random.below(18)}` }),
        () => call("verify", { repair: true }),
        () => call(random.pick(["plan", "check", "status", "compact", "exportDbt"])),
      ];
      const play = async (steps) => {
        for (const end = day + steps; day < end; day++) {
          await edits[random.pick([...Object.keys(edits), "mend"])]();
          await random.pick(commands)();
          expect(written(EXCLUDED), `day ${day}`).toEqual([]);
        }
      };
      const written = (value) => filesWith(p.folder, value).filter((name) => name !== "source.db");
      const traces = async (value) => [
        ...written(value),
        ...((await dump(p)).includes(value) ? ["the warehouse"] : []),
        ...(JSON.stringify([printed, hook.texts]).includes(value) ? ["the output"] : []),
      ];

      await p.sync({ at: "2026-02-28" });
      await play(STEPS / 3);
      await call("run", { warehouseDown: true });
      expect(await traces(EXCLUDED)).toEqual([]);
      // The search must be able to find a value that is there.
      const before = await traces(ERASED);
      expect(before).toEqual(
        expect.arrayContaining(["the warehouse", ...(p.warehouse.path ? ["warehouse.duckdb"] : [])]),
      );
      expect(before.some((name) => name.startsWith(join(".kakehi", "spool")))).toBe(true);

      const erased = await call("erase", { table: "*", key: `email=${ERASED}`, yes: true });
      expect(erased.tables.map(({ error }) => error)).toEqual(Array(4).fill(undefined));
      printed = [erased];
      for (const _ of [1, 2, 3]) {
        await play(STEPS / 4.5);
        for (const value of [EXCLUDED, ERASED]) expect(await traces(value), `${value}, day ${day}`).toEqual([]);
      }

      await edits.mend();
      await p.source.sql("UPDATE people SET score = 77 WHERE id = 1");
      await call("run");
      for (const table of ["copy", "merged", "series__latest", "delta__latest"])
        expect(await p.stored(table, "max(score)"), table).toEqual([["77"]]);
      for (const value of [EXCLUDED, ERASED]) expect(await traces(value)).toEqual([]);
    });
  },
  { sources: [SOURCES.sqlite], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);
