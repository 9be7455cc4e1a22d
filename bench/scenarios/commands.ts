import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DuckDBInstance } from "@duckdb/node-api";
import { open } from "../../dist/index.js";
import { everyTable, INCREMENTAL, inRepository, writeConfig } from "../contenders.ts";
import { median } from "../race.ts";
import { smallTables, smallTablesSql } from "../shapes.ts";

const [TABLES, SNAPSHOTS, DAYS] = [500, 20, 365];

/** A year of dated tables, up to yesterday, for `--adopt` to take in. */
async function makeHistory(warehouse, tables) {
  const days = Array.from({ length: DAYS }, (_, index) =>
    new Date(Date.now() - (index + 1) * 86_400_000).toISOString().slice(0, 10),
  );
  const columns = "id bigint, c0 integer, c1 decimal(12,2), c2 text, c3 date, updated_at timestamptz";
  const statements = tables.map((table) =>
    days.map((day) => `CREATE TABLE original_history.${table}_${day.replaceAll("-", "")} (${columns})`).join(";"),
  );
  const instance =
    warehouse.path && (await DuckDBInstance.create(warehouse.path, { storage_compatibility_version: "v1.2.0" }));
  const connection = await instance?.connect();
  for (const sql of ["CREATE SCHEMA original_history", ...statements])
    await (connection ? connection.run(sql) : warehouse.sql(sql));
  for (const each of [connection, instance]) each?.closeSync();
}

async function secondsOf(work, repeat) {
  const seconds = [];
  for (let round = 0; round < repeat; round++) {
    const start = performance.now();
    seconds.push((await work(round))?.seconds ?? (performance.now() - start) / 1000);
  }
  return median(seconds).toFixed(3);
}

export default async function commands(lab, { repeat, engines }) {
  const cli = (...args) => lab.measure([process.execPath, inRepository("dist/cli.js"), ...args]);
  const [bare, help] = [
    await secondsOf(() => lab.measure([process.execPath, "-e", ""]), 21),
    await secondsOf(() => cli("--help"), 21),
  ];
  console.log(`\n--help takes ${help} s, and bare node ${bare} s: ${(help / bare).toFixed(2)}×.`);
  const source = await lab.source(smallTablesSql(TABLES), { tables: smallTables(TABLES) });
  const snapshots = source.tables.slice(0, SNAPSHOTS);
  const tables = {
    ...everyTable(source, { ...INCREMENTAL, schedule: "never" }),
    ...everyTable({ tables: snapshots }, { mode: "snapshot" }),
  };
  for (const engine of engines) {
    const warehouse = await lab.warehouse(engine);
    const config = writeConfig(source, warehouse, tables);
    await makeHistory(warehouse, snapshots);
    console.log(
      `\n### ${TABLES} tables, ${SNAPSHOTS} with ${DAYS} slots, in ${engine}\n\n| Work | Command, s | Library, s |\n|---|--:|--:|`,
    );
    const init = (round) =>
      cli("init", "--source", source.url, "--config", join(warehouse.folder, `init-${round}/kakehi.yaml`));
    console.log(`| init | ${await secondsOf(init, repeat)} | |`);
    console.log(`| run --adopt | ${await secondsOf(() => cli("run", "--adopt", "--config", config), 1)} | |`);
    const kakehi = await open(config);
    for (const name of ["check", "plan", "status", "run"])
      console.log(
        `| ${name} | ${await secondsOf(() => cli(name, "--json", "--config", config), repeat)} | ${await secondsOf(() => kakehi[name](), repeat)} |`,
      );
    const capture = (round) =>
      kakehi.run({ select: snapshots, now: () => new Date(Date.now() + (round + 1) * 86_400_000) });
    console.log(`| capturing the next day | | ${await secondsOf(capture, repeat)} |`);
    const { url } = await kakehi.serve({ port: 0 });
    const get = async (path) => (await fetch(url + path)).text();
    while (!(await get("/metrics")).includes("kakehi_warehouse_up 1")) await sleep(100);
    for (const path of ["/", "/metrics"]) console.log(`| GET ${path} | | ${await secondsOf(() => get(path), 5)} |`);
    await kakehi.close();
    await warehouse.drop();
  }
  await source.drop();
}
