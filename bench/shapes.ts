import { readFileSync } from "node:fs";

const ORDERS = readFileSync(new URL("orders.sql", import.meta.url), "utf8").replace(/^VACUUM.*/m, "");

const orders = (rows, change = "") => `${ORDERS.replace(":rows", rows)}; ${change}`;
const rekeyed = (key) => `ALTER TABLE orders DROP CONSTRAINT orders_pkey${key ? `, ADD PRIMARY KEY (${key})` : ""}`;

const AGE = "TIMESTAMPTZ '2024-01-02 00:00+00' + n * INTERVAL '1.000123 s' AS updated_at";

const made = (rows, values, table = "orders") =>
  `CREATE TABLE ${table} AS SELECT n AS id, ${values}, ${AGE} FROM generate_series(1, ${rows}::bigint) AS n;
   ALTER TABLE ${table} ADD PRIMARY KEY (id); CREATE INDEX ON ${table} (updated_at)`;

const WIDE = [
  (seed) => `hashint8(n + ${seed}) & 65535`,
  (seed) => `((hashint8(n + ${seed}) & 1048575) / 100.0)::numeric(12, 2)`,
  (seed) => `CASE WHEN (n + ${seed}) % 3 > 0 THEN 'code-' || (hashint8(n + ${seed}) & 1023) END`,
  (seed) => `DATE '2020-01-01' + (hashint8(n + ${seed}) & 1023)`,
];

export const smallTables = (count) => Array.from({ length: count }, (_, index) => `t${String(index).padStart(3, "0")}`);

/** The tables that are timed: the SQL that makes each, its key, and its rows as a share of `--rows`. */
export const SHAPES = {
  orders: { share: 1, key: ["id"], sql: orders },
  "200 columns": {
    share: 0.05,
    key: ["id"],
    sql: (rows) =>
      made(rows, Array.from({ length: 198 }, (_, index) => `${WIDE[index % 4](index)} AS c${index}`).join()),
  },
  "long Japanese text and JSON": {
    share: 0.05,
    key: ["id"],
    sql: (rows) =>
      made(
        rows,
        `repeat('筧の水は絶えず流れ、"庭"を潤す。' || md5(n::text) || chr(10), 10 + (n % 20)::integer) AS body,
         json_build_object('title', '注文' || n, 'tags', array_fill(md5(n::text), ARRAY[8]))::jsonb AS detail`,
      ),
  },
  "UUID key": { share: 1 / 3, key: ["token"], sql: (rows) => orders(rows, rekeyed("token")) },
  "composite key": { share: 1 / 3, key: ["status", "id"], sql: (rows) => orders(rows, rekeyed("status, id")) },
  "no key": { share: 1 / 3, key: [], sql: (rows) => orders(rows, rekeyed()) },
  "skewed key": {
    share: 1 / 3,
    key: ["id"],
    sql: (rows) => orders(rows).replace("SELECT n,", "SELECT CASE WHEN n % 100 = 0 THEN n * 1000000007 ELSE n END,"),
  },
  "one row": { share: 0, key: ["id"], sql: orders },
  "three integers": {
    share: 3,
    key: ["id"],
    sql: (rows) => made(rows, "hashint8(n) & 4095 AS sensor, hashint8(n + 1) AS reading"),
  },
  "mostly NULL": {
    share: 1 / 3,
    key: ["id"],
    sql: (rows) =>
      made(
        rows,
        Array.from(
          { length: 40 },
          (_, index) => `CASE WHEN (n + ${index}) % 16 = 0 THEN ${WIDE[index % 4](index)} END AS c${index}`,
        ).join(),
      ),
  },
};

/** Tables of 500 rows each. */
export const smallTablesSql = (count) =>
  smallTables(count)
    .map((table) => made(500, WIDE.map((value, index) => `${value(index)} AS c${index}`).join(), table))
    .join(";");
