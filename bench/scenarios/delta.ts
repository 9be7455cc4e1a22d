import { open } from "../../dist/index.js";
import { connectPostgres } from "../../test/support/servers.ts";
import { writeConfig } from "../contenders.ts";
import { median } from "../race.ts";
import { changeSql } from "./incremental.ts";

const dayOf = (number) => new Date(Date.UTC(2026, 0, 1 + number, 12));
const percent = (part, whole) => `${((part / whole) * 100).toFixed(2)}%`;

/** A BI query on one day, on a connection that is already open. */
async function readSeconds(warehouse, table, slot) {
  const time = async (rows) => {
    const seconds = [];
    for (let round = 0; round < 9; round++) {
      const start = performance.now();
      await rows(
        `SELECT status, count(*), sum(amount), avg(quantity) FROM original.${table} WHERE _slot = DATE '${slot}' GROUP BY 1`,
      );
      seconds.push((performance.now() - start) / 1000);
    }
    return median(seconds);
  };
  if (warehouse.use) return warehouse.use(time);
  await warehouse.sql("VACUUM ANALYZE");
  const connection = await connectPostgres(warehouse.url);
  return time(connection.rows).finally(connection.close);
}

export default async function delta(lab, { rows = 1_000_000, days = 90, engines }) {
  const source = await lab.shape("orders", rows);
  const tables = {
    series: { mode: "snapshot", from: "orders" },
    delta: { mode: "snapshot", from: "orders", layout: "delta" },
  };
  const projects = [];
  for (const engine of engines) {
    const warehouse = await lab.warehouse(engine);
    projects.push({
      engine,
      warehouse,
      kakehi: await open(writeConfig(source, warehouse, tables)),
      series: [],
      delta: [],
    });
  }
  const checkers = new Map();
  for (let day = 0; day < days; day++) {
    if (day > 0) await source.sql(changeSql(day));
    if ([0, days >> 1, days - 1].includes(day))
      checkers.set(dayOf(day).toISOString().slice(0, 10), await source.checker());
    for (const project of projects) {
      for (const table of Object.keys(tables)) {
        const [result] = (await project.kakehi.run({ select: [table], now: () => dayOf(day) })).tables;
        if (result.status !== "ok") throw new Error(result.error);
        if (day > 0) project[table].push(result);
      }
    }
  }
  for (const { engine, warehouse, ...runs } of projects) {
    const count = async (table) => Number(await warehouse.sql(`SELECT count(*) FROM ${table}`));
    const figures = [
      ["Rows stored", await count("original.series"), await count("original_history.delta__versions")],
      [
        "Bytes a day, at most",
        ...["series", "delta"].map((table) => Math.max(...runs[table].map(({ bytes }) => bytes))),
      ],
      ["Seconds a capture", ...["series", "delta"].map((table) => median(runs[table].map(({ seconds }) => seconds)))],
    ];
    for (const [slot, equals] of checkers) {
      for (const table of Object.keys(tables))
        if (!(await equals(warehouse, `original.${table} WHERE _slot = DATE '${slot}'`)))
          throw new Error(`${table} differs from its source on ${slot}.`);
      figures.push([
        `Seconds to read ${slot}`,
        await readSeconds(warehouse, "series", slot),
        await readSeconds(warehouse, "delta", slot),
      ]);
    }
    console.log(
      `\n${rows} rows over ${days} days, 1% changed a day, in ${engine}\n\n| | series | delta | delta ÷ series |\n|---|--:|--:|--:|`,
    );
    for (const [name, series, delta] of figures)
      console.log(`| ${name} | ${+series.toFixed(4)} | ${+delta.toFixed(4)} | ${percent(delta, series)} |`);
    await warehouse.drop();
  }
  await source.drop();
}
