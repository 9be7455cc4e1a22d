import { join } from "node:path";
import { dlt, inRepository, kakehi, peer } from "../lab.ts";
import { Results } from "../results.ts";

const COLUMNS = `id bigint, customer_id integer, status text, amount numeric(12,2), tax float8, quantity smallint,
  is_gift boolean, ordered_on date, note text, token uuid, created_at timestamptz, updated_at timestamptz`;

async function barePipe(lab, source, warehouse) {
  if (warehouse.path)
    return [peer("python"), inRepository("bench/peers/run_scanner.py"), source.url, "orders", warehouse.path];
  await warehouse.sql(`CREATE SCHEMA original; CREATE TABLE original.orders (${COLUMNS})`);
  const psql = join(lab.bin, "psql");
  const [out, into] = ["COPY orders TO STDOUT (FORMAT binary)", "COPY original.orders FROM STDIN (FORMAT binary)"];
  return ["sh", "-c", `${psql} ${source.url} -c '${out}' | ${psql} ${warehouse.url} -c '${into}'`];
}

export default async function firstLoad(lab, { rows = 3_000_000, repeat, engines, wanted }) {
  const source = await lab.orders(rows);
  const checksum = await source.checksum();
  const contenders = {
    "kakehi replace": (warehouse) => kakehi(source, warehouse, { orders: { mode: "replace" } }),
    "kakehi incremental": (warehouse) =>
      kakehi(source, warehouse, { orders: { mode: "incremental", cursor: "updated_at" } }),
    "kakehi snapshot": (warehouse) => kakehi(source, warehouse, { orders: { mode: "snapshot" } }),
    "bare pipe": (warehouse) => barePipe(lab, source, warehouse),
    dlt: (warehouse) => dlt(source, warehouse, "replace"),
  };
  for (const engine of engines) {
    await Results.ofFirstLoads(
      `First load of ${rows} rows into ${engine}`,
      { lab, engine, repeat, checksum },
      wanted(contenders),
    );
  }
  await source.drop();
}
