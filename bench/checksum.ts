/** By type in the source: a value as text that every engine, and every tool's choice of types, gives alike. */
const CANONICAL = [
  [/int/, (column) => `${column}::bigint`],
  [/^numeric/, (column) => `round(${column}::decimal(20, 4) * 100)::bigint`],
  [/^double/, (column) => `floor(${column}::float8 * 1e9)::bigint`],
  [/^boolean/, (column) => `${column}::integer`],
  [/^date/, (column) => `${column}::date`],
  [
    /^timestamp/,
    (column, duckdb) => (duckdb ? `epoch_us(${column})` : `(extract(epoch FROM ${column}) * 1e6)::bigint`),
  ],
  [/^json/, (column) => `${column}::json ->> 'title'`],
  [/./, (column) => column],
];

/** The row count, and a sum of row hashes. `columns` are pairs of a name and its type in the source. */
export function checksumSql(from, columns, duckdb) {
  const values = columns.map(([name, type]) => CANONICAL.find(([pattern]) => pattern.test(type))[1](name, duckdb));
  // PostgreSQL's functions take at most 100 arguments.
  const groups = [];
  while (values.length > 0) groups.push(`concat_ws('|', ${values.splice(0, 50).map((value) => `(${value})::text`)})`);
  const hash = `md5(concat(${groups}))`;
  return `SELECT count(*), sum(${duckdb ? `('0x' || left(${hash}, 15))::bigint` : `('x' || ${hash})::bit(60)::bigint`}) FROM ${from}`;
}
