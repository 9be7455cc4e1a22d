import { cpSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { open } from "../../dist/index.js";
import { encodeManifest } from "../../src/spool/manifest.ts";
import { connectPostgres } from "../../test/support/servers.ts";
import { inRepository, writeConfig } from "../contenders.ts";
import { median } from "../race.ts";

const [SLOTS, SPOOLS, ROWS] = [[200, 2000, 8760], [50, 500], 1000];

const THIS_HOUR = Math.floor(Date.now() / 3_600_000);

/** The hour of the newest slot is the one before this, so that a run now finds one more to capture. */
const timeOf = (hour, hours) => new Date((THIS_HOUR - hours + hour) * 3_600_000);

/**
 * Returns what fills the spool with hourly captures. Taking each from the source would be most of the benchmark's time,
 * so two real ones, which differ in 1% of their rows, are copied in turn.
 */
async function spooler(source, warehouse, tables) {
  const spool = join(warehouse.folder, ".kakehi/spool");
  const config = { warehouse: "postgres://127.0.0.1:1/down", sources: { main: source.url }, tables };
  const models = [];
  for (const quantity of [0, 1]) {
    await source.sql(`UPDATE stock SET quantity = ${quantity} WHERE id % 100 = 0`);
    await (await open(config, { folder: warehouse.folder })).run();
    models.push(join(warehouse.folder, `model-${quantity}`));
    renameSync(join(spool, readdirSync(spool)[0]), models.at(-1));
  }
  return (first, end, hours) => {
    for (let hour = first; hour < end; hour++) {
      const [folder, at] = [join(spool, `original.stock@${hour}-00000000`), timeOf(hour, hours).toISOString()];
      cpSync(models[hour % 2], folder, { recursive: true });
      const { capture } = JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8"));
      const facts = { slot: at.replace(".000", ""), capturedAt: at, clockAgrees: undefined };
      writeFileSync(join(folder, "manifest.json"), encodeManifest({ ...capture, ...facts }));
    }
  };
}

/** In milliseconds, each time on a new connection, as a BI tool's first query. */
async function timeRead(warehouse, sql, repeat) {
  const timed = async (rows) => {
    const start = performance.now();
    const [[count]] = await rows(sql);
    if (Number(count) !== ROWS) throw new Error(`${sql} gave ${count} rows`);
    return performance.now() - start;
  };
  const times = [];
  for (let round = 0; round < Math.max(repeat, 5); round++) {
    const connection = warehouse.path ? undefined : await connectPostgres(warehouse.url);
    times.push(await (connection ? timed(connection.rows).finally(connection.close) : warehouse.use(timed)));
  }
  return median(times).toFixed(0);
}

export default async function growth(lab, { repeat, engines, cases, days }) {
  const source = await lab.source(
    `CREATE TABLE stock AS SELECT n AS id, 0 AS quantity, 'item ' || n AS name FROM generate_series(1, ${ROWS}) AS n;
     ALTER TABLE stock ADD PRIMARY KEY (id)`,
    { tables: ["stock"] },
  );
  const counts = days ? SLOTS.filter((count) => count <= days * 24) : SLOTS;
  const hours = counts.at(-1);
  for (const engine of engines) {
    for (const [layout] of cases({ series: true, delta: true })) {
      const tables = { stock: { mode: "snapshot", every: "hour", layout } };
      const prepare = async () => {
        const warehouse = await lab.warehouse(engine);
        const config = writeConfig(source, warehouse, tables);
        const run = (...args) =>
          lab.measure([process.execPath, inRepository("dist/cli.js"), ...args, "--config", config]);
        return { warehouse, config, run, spool: await spooler(source, warehouse, tables) };
      };
      console.log(`\n### ${layout} in ${engine}, ${ROWS} rows a slot\n\n| Spooled captures | Load, s |\n|--:|--:|`);
      for (const count of SPOOLS) {
        const seconds = [];
        for (let round = 0; round < repeat; round++) {
          const { warehouse, run, spool } = await prepare();
          spool(0, count, count);
          seconds.push((await run("run")).seconds);
          await warehouse.drop();
        }
        console.log(`| ${count} | ${median(seconds).toFixed(2)} |`);
      }

      console.log("\n| Slots | One slot, ms | `__latest`, ms | A capture, s | `status`, s |\n|--:|--:|--:|--:|--:|");
      const { warehouse, config, spool } = await prepare();
      for (const [index, count] of counts.entries()) {
        spool(counts[index - 1] ?? 0, count, hours);
        const kakehi = await open(config, { now: () => timeOf(count - 1, hours) });
        const { ok, tables: results } = await kakehi.run();
        if (!ok) throw new Error(results[0].error);
        const start = performance.now();
        await kakehi.run({ retake: true });
        const capture = (performance.now() - start) / 1000;
        await kakehi.status();
        const status = (performance.now() - start) / 1000 - capture;
        const sum = "SELECT count(*), sum(quantity) FROM original.stock";
        const reads = [];
        for (const sql of [`${sum} WHERE _slot = '${timeOf(7, hours).toISOString()}'`, `${sum}__latest`])
          reads.push(await timeRead(warehouse, sql, repeat));
        console.log(`| ${count} | ${reads.join(" | ")} | ${capture.toFixed(2)} | ${status.toFixed(2)} |`);
      }
      await warehouse.drop();
    }
  }
}
