import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { open } from "../../src/index.ts";
import { canonicalRows } from "./canonical.ts";
import { sorted } from "./rows.ts";

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "kakehi-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

/** Starts the built command. Awaiting `done` gives its exit code and output. */
export function startCommand(cwd, args, env = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  onTestFinished(() => child.kill("SIGKILL"));
  return { child, output, done: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export const command = (cwd, ...args) => startCommand(cwd, args).done;

export { sorted };

/** A fresh source and warehouse, and a config between them that a test may change at any time. */
export async function createProject(engines, tables, setUp) {
  const folder = tempFolder();
  const [source, warehouse] = [await engines.source.create(folder), await engines.warehouse.create(folder)];
  if (setUp) await source.sql(setUp);
  const config = { warehouse: warehouse.block ?? warehouse.url, sources: { main: source.url }, tables };
  const call = async (name, { warehouseDown, at, ...options } = {}) => {
    const used = warehouseDown ? { ...config, warehouse: { ...warehouse.block, url: engines.warehouse.down } } : config;
    return (await open(used, { folder }))[name](at ? { now: () => new Date(at), ...options } : options);
  };
  const project = {
    folder,
    source,
    warehouse,
    config,
    tables,
    /** Calls the library. `at` sets the clock, and `warehouseDown` plays an outage. */
    call,
    /** Runs, and returns the first table's result. */
    run: async (options) => (await call("run", options)).tables[0],
    /** As `run`, where every table must succeed. */
    async sync(options) {
      const report = await call("run", options);
      expect(report.tables.filter((table) => table.error)).toEqual([]);
      expect(report.ok).toBe(true);
      return report.tables[0];
    },
    verify: async (options) => (await call("verify", options)).tables[0],
    stored: async (table, columns = "*") =>
      sorted(await warehouse.sql(`SELECT ${columns} FROM ${table.includes(".") ? "" : "original."}${table}`)),
    canonical: (table) => canonicalRows(engines.warehouse.name, warehouse.sql, table),
    async expectEqual(table, columns = "*") {
      expect(await project.stored(table, columns)).toEqual(sorted(await source.sql(`SELECT ${columns} FROM ${table}`)));
    },
    objects: async (schema) =>
      (
        await warehouse.sql(
          `SELECT table_name FROM ${warehouse.block ? "svv_tables" : "information_schema.tables"} WHERE table_schema = '${schema}' ORDER BY 1`,
        )
      ).flat(),

    /** Serves on a free port until the test ends. `events` gathers what it reports. */
    async serve(options) {
      const events = [];
      const service = await call("serve", { port: 0, onEvent: (event) => events.push(event), ...options });
      onTestFinished(service.close);
      const results = () => events.flatMap(({ result }) => (result ? [{ ...result }] : []));
      return { ...service, events, results, get: (path, init) => fetch(service.url + path, init) };
    },

    /** Writes the config to kakehi.yaml and starts the command on it. */
    start(...args) {
      writeFileSync(join(folder, "kakehi.yaml"), stringify(config));
      return startCommand(folder, args, project.env);
    },
  };
  return project;
}

/** SQL that inserts rows 1 to `count` on any source, each made by `values` from the number `n`. */
export function fill(table, count, values) {
  const digits =
    "(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)";
  const places = Array.from(String(count - 1), (_, place) => place);
  const numbers = `SELECT 1 + ${places.map((place) => `d${place}.d * ${10 ** place}`).join(" + ")} AS n FROM ${places.map((place) => `${digits} AS d${place}`).join(", ")}`;
  return `INSERT INTO ${table} SELECT ${values} FROM (${numbers}) AS numbers WHERE n <= ${count}`;
}

/** A seeded source of random numbers, so that a failing run can be repeated. */
export function seeded(seed) {
  let state = seed * 7919 + 13;
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  return { below, chance: (percent) => below(100) < percent, pick: (items) => items[below(items.length)] };
}
