import { INCREMENTAL, kakehi, MERGERS } from "../contenders.ts";
import { raceReruns } from "../race.ts";
import { SHAPES } from "../shapes.ts";

/** Changes one row in a hundred, all over the table, at times spread over the `number`th hour. */
export const changeSql = (number) => `UPDATE orders SET amount = amount + 1, note = 'changed',
  updated_at = TIMESTAMPTZ '2026-01-01 00:00+00' + INTERVAL '${number} hours' + (id % 3599) * INTERVAL '1.000001 s'
  WHERE hashint8extended(id, ${number}) % 100 = 0`;

/** A table with no key can only grow. */
const appendSql = (
  number,
) => `INSERT INTO orders SELECT id, customer_id, status, amount, tax, quantity, is_gift, ordered_on, note,
  token, created_at, TIMESTAMPTZ '2026-01-01 00:00+00' + INTERVAL '${number} hours' + (id % 3599) * INTERVAL '1.000001 s'
  FROM orders WHERE hashint8extended(id, ${number}) % 100 = 0`;

export default async function incremental(lab, { rows = 3_000_000, repeat, engines, wanted, cases }) {
  for (const [shape, { key }] of cases(SHAPES).filter(([name]) => /orders|key/.test(name))) {
    const source = await lab.shape(shape, rows);
    const keyed = key.length > 0;
    const options = { ...INCREMENTAL, append_only: !keyed || undefined };
    const contenders = wanted({
      kakehi: kakehi(options),
      ...(shape === "orders" && { "kakehi, reconcile due": kakehi({ ...options, reconcile: "always" }) }),
      ...(keyed && MERGERS),
    });
    let changes = 0;
    const change = async () => {
      await source.sql((keyed ? changeSql : appendSql)(changes++));
      await source.sql("VACUUM ANALYZE orders");
    };
    for (const engine of engines) {
      const work = `${shape}, ${source.rows} rows, into ${engine}`;
      const steps = {
        [`1% changed: ${work}`]: change,
        ...(shape === "orders" && { [`Nothing changed: ${work}`]: undefined }),
      };
      await raceReruns(steps, { lab, source, engine, repeat }, contenders);
    }
    await source.drop();
  }
}
