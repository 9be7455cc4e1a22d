import { barePipe, INCREMENTAL, kakehi } from "../contenders.ts";
import { Race } from "../race.ts";

/** The same 30,000 rows that 1% of the usual table is, so that a run's time can be set against that table's. */
const changeSql = (rows, number) => `UPDATE orders SET amount = amount + 1,
  updated_at = TIMESTAMPTZ '2026-01-01 00:00+00' + INTERVAL '${number} hours' + (id % 3599) * INTERVAL '1.000001 s'
  WHERE id IN (SELECT 1 + abs(hashint8extended(n, ${number}) % ${rows}) FROM generate_series(1, 30000::bigint) AS n)`;

/** One run each, as this shows how memory and time grow with the table. */
export default async function large(lab, { rows = 30_000_000, engines, wanted }) {
  const source = await lab.shape("orders", rows);
  let changes = 0;
  for (const engine of engines) {
    const race = new Race(`${rows} rows into ${engine}`);
    const timed = (name, command, warehouse) =>
      race.turn(name, async () => ({
        ...(await lab.measure(await command(source, warehouse))),
        diskBytes: await warehouse.bytes(),
      }));
    for (const [name, command] of wanted({ "kakehi, replace": kakehi(), "bare pipe": barePipe })) {
      const warehouse = await lab.warehouse(engine);
      await timed(name, command, warehouse);
      await warehouse.drop();
    }
    const warehouse = await lab.warehouse(engine);
    await timed("kakehi, incremental by key range", kakehi(INCREMENTAL), warehouse);
    for (const name of ["kakehi, first merge of 30,000 rows", "kakehi, second merge of 30,000 rows"]) {
      await source.sql(changeSql(rows, changes++));
      await timed(name, kakehi(INCREMENTAL), warehouse);
    }
    // This also checks the result: it exits with 1 where a row differs.
    await timed("kakehi, verify", kakehi(INCREMENTAL, "verify"), warehouse);
    race.print();
    await warehouse.drop();
  }
  await source.drop();
}
