import { kakehi, peer } from "../lab.ts";
import { Results } from "../results.ts";

const DIFFERING = 100;

export default async function verify(lab, { rows = 3_000_000, repeat, engines, wanted, keys }) {
  for (const key of keys) {
    const source = await lab.orders(rows);
    await source.sql(`ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (${key})`);
    const tables = { orders: { mode: "replace" } };
    const warehouses = {};
    let tableBytes = 0;
    for (const engine of engines) {
      warehouses[engine] = await lab.warehouse(engine);
      tableBytes = JSON.parse((await lab.measure(kakehi(source, warehouses[engine], tables))).stdout).tables[0].bytes;
    }
    // reladiff reads by key range, so it gets the index that it needs.
    await warehouses.postgres?.sql(`ALTER TABLE original.orders ADD PRIMARY KEY (${key}); ANALYZE original.orders`);
    await source.sql(`UPDATE orders SET amount = amount + 1 WHERE id % ${Math.floor(rows / DIFFERING)} = 7`);

    let moved = 0;
    const byKakehi = (warehouse) => async () => {
      const run = await lab.measure(kakehi(source, warehouse, tables, "verify"), 1);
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
        const run = await lab.measure([peer("reladiff"), ...sides, "-k", key, "-c", "%", "-j", "2"]);
        return { ...run, found: run.stdout.match(/^\+/gm)?.length };
      };
    }
    const results = new Results(
      `verify, ${DIFFERING} of ${rows} rows differing, ${key === "id" ? "integer" : "UUID"} key`,
    );
    for (let round = 0; round < repeat; round++) {
      for (const [name, work] of wanted(contenders)) {
        const run = await work();
        if (run.found !== DIFFERING) throw new Error(`${name} found ${run.found} differing rows.`);
        results.add(name, run);
      }
    }
    results.print();
    console.log(
      `\nkakehi moved ${moved} bytes, ${((moved / tableBytes) * 100).toFixed(2)}% of the table's ${tableBytes}.`,
    );
    for (const database of [source, ...Object.values(warehouses)]) await database.drop();
  }
}
