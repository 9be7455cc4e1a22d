import { dlt, kakehi } from "../lab.ts";
import { Results } from "../results.ts";

/** Changes one row in a hundred, all over the table, at times spread over the `number`th hour. */
export const changeSql = (number) => `UPDATE orders SET amount = amount + 1, status = 'changed',
  updated_at = TIMESTAMPTZ '2026-01-01 00:00+00' + INTERVAL '${number} hours' + (id % 3599) * INTERVAL '1.000001 s'
  WHERE hashint8extended(id, ${number}) % 100 = 0`;

export default async function incremental(lab, { rows = 3_000_000, repeat, engines, wanted }) {
  for (const engine of engines) {
    const source = await lab.orders(rows);
    const table = { mode: "incremental", cursor: "updated_at" };
    const contenders = wanted({
      kakehi: (warehouse) => kakehi(source, warehouse, { orders: table }),
      "kakehi, reconcile due": (warehouse) => kakehi(source, warehouse, { orders: { ...table, reconcile: "always" } }),
      "dlt delete-insert": (warehouse) => dlt(source, warehouse, "delete-insert"),
      "dlt upsert": (warehouse) => dlt(source, warehouse, "upsert"),
    });
    const warehouses = [];
    for (const [, command] of contenders)
      await lab.measure(command(warehouses[warehouses.push(await lab.warehouse(engine)) - 1]));
    const results = new Results(`1% of ${rows} rows changed, into ${engine}`);
    for (let round = 0; round < repeat; round++) {
      await source.sql(changeSql(round));
      await source.sql("VACUUM ANALYZE orders");
      for (const [index, [name, command]] of contenders.entries())
        results.add(name, await lab.measure(command(warehouses[index])));
    }
    const checksum = await source.checksum();
    for (const warehouse of warehouses) await warehouse.expectChecksum(checksum).then(warehouse.drop);
    results.print();
    await source.drop();
  }
}
