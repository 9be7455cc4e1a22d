import { execFileSync } from "node:child_process";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DuckDBInstance } from "@duckdb/node-api";
import { DatabaseSync } from "@photostructure/sqlite";
import { createMysqlDatabase, startMysql } from "../../test/support/mysql.ts";
import { kakehi, LOADERS } from "../contenders.ts";
import { PROGRAMS } from "../programs.ts";
import { raceFirstLoads } from "../race.ts";

const COLUMNS = `id bigint PRIMARY KEY, customer_id integer, status varchar(20), amount decimal(12,2), tax double, quantity smallint,
  is_gift boolean, ordered_on date, note varchar(60), token varchar(36), created_at DATETIME(6), updated_at DATETIME(6)`;

/** By kind of source: how to make one from the orders as CSV. None of their values holds a comma or a quote. */
const MAKERS = {
  async mariadb(csv, _, stopping) {
    const server = await startMysql("mariadb", ["--innodb-buffer-pool-size=2G"]);
    const { url, name, sql } = await createMysqlDatabase(server.port, () => stopping.push(server.destroy));
    await sql(`CREATE TABLE orders (${COLUMNS}); LOAD DATA INFILE '${csv}' INTO TABLE orders FIELDS TERMINATED BY ',' IGNORE 1 LINES
      (id, customer_id, status, amount, tax, quantity, @gift, ordered_on, @note, token, created_at, updated_at)
      SET is_gift = @gift = 'true', note = NULLIF(@note, '')`);
    return { url, name };
  },
  async sqlite(csv, folder) {
    const database = new DatabaseSync(join(folder, "orders.db"));
    database.exec(`CREATE TABLE orders (${COLUMNS.replace("bigint", "integer").replaceAll("(6)", "")}); BEGIN`);
    const insert = database.prepare(`INSERT INTO orders VALUES (${Array(12).fill("?")})`);
    for await (const line of createInterface(createReadStream(csv))) {
      if (!line.startsWith("id,"))
        insert.run(...line.split(",").map((text) => ({ true: 1, false: 0 })[text] ?? (text || null)));
    }
    database.exec("COMMIT");
    database.close();
    return { url: `sqlite://${folder}/orders.db` };
  },
  csv: (csv) => ({ url: `file:${csv}` }),
  async parquet(csv, folder) {
    const instance = await DuckDBInstance.create(":memory:");
    const connection = await instance.connect();
    await connection.run(
      `COPY (FROM read_csv('${csv}', types = { amount: 'DECIMAL(12,2)' })) TO '${folder}/orders.parquet'`,
    );
    for (const each of [connection, instance]) each.closeSync();
    return { url: `file:${folder}/orders.parquet` };
  },
};

export default async function sources(lab, { rows = 3_000_000, repeat, engines, wanted, cases }) {
  const [orders, { folder }] = [await lab.shape("orders", rows), await lab.warehouse("duckdb")];
  const [equals, csv] = [await orders.checker(), join(folder, "orders.csv")];
  const select = `SELECT id, customer_id, status, amount, tax, quantity, is_gift::text, ordered_on, note, token,
    created_at::timestamp, updated_at::timestamp FROM orders`.replace(/\s+/g, " ");
  execFileSync(join(PROGRAMS.postgres, "psql"), [
    orders.url,
    "-c",
    "SET TimeZone = 'UTC'",
    "-c",
    `\\copy (${select}) TO '${csv}' (FORMAT csv, HEADER)`,
  ]);
  await orders.drop();
  for (const [kind, make] of cases(MAKERS)) {
    const stopping = [];
    try {
      const source = { ...orders, ...(await make(csv, folder, stopping)) };
      // dlt reads files in one way only.
      const contenders = wanted({ kakehi: kakehi(), ...LOADERS }).filter(
        ([name]) => !(/^file/.test(source.url) && /pyarrow/.test(name)),
      );
      for (const engine of engines)
        await raceFirstLoads(
          `${rows} rows from ${kind} into ${engine}`,
          { lab, source, engine, repeat, equals },
          contenders,
        );
    } finally {
      await Promise.all(stopping.map((stop) => stop()));
    }
  }
}
