import { kakehi, peer } from "../contenders.ts";
import { Race } from "../race.ts";
import { SHAPES } from "../shapes.ts";

const DIFFERING = 100;

export default async function verify(lab, { rows = 3_000_000, repeat, engines, wanted, cases }) {
  for (const [shape, { sql, key }] of cases({ orders: SHAPES.orders, "UUID key": SHAPES["UUID key"] })) {
    const source = await lab.source(sql(rows), { key });
    const warehouses = {};
    let [tableBytes, moved] = [0, 0];
    for (const engine of engines) {
      warehouses[engine] = await lab.warehouse(engine);
      tableBytes = JSON.parse((await lab.measure(kakehi()(source, warehouses[engine]))).stdout).tables[0].bytes;
    }
    // reladiff reads by key range, so it gets the index that it needs.
    await warehouses.postgres?.sql(`ALTER TABLE original.orders ADD PRIMARY KEY (${key}); ANALYZE original.orders`);
    await source.sql(`UPDATE orders SET amount = amount + 1 WHERE id % ${Math.floor(rows / DIFFERING)} = 7`);

    const byKakehi = (warehouse) => async () => {
      const run = await lab.measure(kakehi(undefined, "verify")(source, warehouse), 1);
      const [{ changed, bytes }] = JSON.parse(run.stdout).tables;
      moved = Math.max(moved, bytes);
      return { ...run, found: changed };
    };
    const contenders = Object.fromEntries(
      engines.toReversed().map((engine) => [`kakehi, ${engine}`, byKakehi(warehouses[engine])]),
    );
    if (warehouses.postgres) {
      contenders["reladiff, postgres"] = async () => {
        const sides = [source.url, "orders", warehouses.postgres.url, "original.orders"];
        const run = await lab.measure([peer("reladiff"), ...sides, "-k", key[0], "-c", "%", "-j", "2"]);
        return { ...run, found: run.stdout.match(/^\+/gm)?.length };
      };
    }
    const race = new Race(`verify, ${DIFFERING} of ${rows} rows differing: ${shape}`);
    for (let round = 0; round < repeat; round++) {
      for (const [name, work] of wanted(contenders)) {
        await race.turn(name, async () => {
          const run = await work();
          await race.check(name, Promise.resolve(run.found === DIFFERING));
          return run;
        });
      }
    }
    race.print();
    console.log(
      `\nkakehi moved ${moved} bytes, ${((moved / tableBytes) * 100).toFixed(2)}% of the table's ${tableBytes}.`,
    );
    for (const database of [source, ...Object.values(warehouses)]) await database.drop();
  }
}
