import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { sorted } from "../support/rows.ts";
import { keysUnder } from "../support/s3.ts";
import { noonOf } from "./process.ts";
import { ACCOUNTS, KEPT_DAYS, KEPT_SLOTS } from "./world.ts";

const SUMS = "count(*) AS n, count(DISTINCT id) AS ids, sum(balance) AS total";

/** The tables and slots that are not whole. Two rows stand for the tables, as an empty one has no group. */
const PARTIAL = `SELECT * FROM (${[
  ...["copy", "merged", "series__latest", "delta__latest"].map(
    (table) => `SELECT '${table}' AS name, ${SUMS} FROM original.${table} WHERE id > 0`,
  ),
  ...["series", "delta"].map(
    (table) => `SELECT '${table}', ${SUMS} FROM original.${table} WHERE id > 0 GROUP BY _slot`,
  ),
].join(" UNION ALL ")}) AS t WHERE n <> ${ACCOUNTS} OR ids <> n OR total <> 0`;

/** Queries as a BI tool would, until the returned function is called. That gives what it saw that was not whole. */
export function startReader({ warehouse }) {
  let reading = true;
  const seen = [];
  const look = async () => {
    // A server may be down, a file held, or the query the loser of a deadlock. A table may never be missing.
    const missing = (error) => (/relation .* does not exist|Catalog Error/.test(error.message) ? [error.message] : []);
    seen.push(...(await warehouse.sql(PARTIAL).catch(missing)));
  };
  const done = (async () => {
    for (; reading; await sleep(150)) await look();
    await look();
  })();
  return async () => {
    reading = false;
    await done;
    return seen;
  };
}

/** After a run on a source that stood still: no row is lost or doubled. */
export async function expectEqual({ source, warehouse, day }, tables = ["copy", "merged", "log", "aging"]) {
  const accounts = "SELECT id, balance, md5(pad) FROM";
  const horizon = new Date(noonOf(day - KEPT_DAYS)).toISOString().slice(0, 10);
  const queries = {
    copy: [accounts, "accounts"],
    merged: [accounts, "accounts"],
    log: ["SELECT id FROM", "events"],
    aging: ["SELECT id FROM", "events", `WHERE day >= DATE '${horizon}'`],
  };
  for (const table of tables) {
    const [select, from, where = ""] = queries[table];
    expect(sorted(await warehouse.sql(`${select} original.${table} ${where}`)), table).toEqual(
      sorted(await source.sql(`${select} ${from} ${where}`)),
    );
  }
}

/** Every capture that was reported is in its slot with the rows of its own day, unless retention has passed it. */
export async function expectCaptures({ warehouse }, reported) {
  for (const [table, slots] of Object.entries(reported)) {
    const days = new Map(
      await warehouse.sql(`SELECT CAST(_slot AS varchar), balance FROM original.${table} WHERE id = 0`),
    );
    const oldest = days.size >= KEPT_SLOTS ? [...days.keys()].sort().at(-KEPT_SLOTS) : "";
    const due = [...slots].filter(([slot]) => slot >= oldest);
    expect(
      due.map(([slot]) => [slot, Number(days.get(slot))]),
      table,
    ).toEqual(due);
  }
}

export async function expectNothingLeft({ folder, warehouse }) {
  const within = (path) => (existsSync(join(folder, path)) ? readdirSync(join(folder, path)) : []);
  expect({
    staging: await warehouse.sql(
      "SELECT table_name FROM information_schema.tables WHERE table_schema = 'kakehi_staging' OR table_name LIKE '%kakehi_copy%'",
    ),
    files: [
      ...within("tmp"),
      ...within(".kakehi/spool").filter((name) => !/table-\w+\.json$/.test(name)),
      ...within(".").filter((name) => /\.(parts|tmp)$/.test(name)),
    ],
    s3: warehouse.s3 ? await keysUnder(warehouse.s3.direct, warehouse.s3.prefix) : [],
  }).toEqual({ staging: [], files: [], s3: [] });
}

/** By object, the number of rows that have an id. */
export async function rowsWith({ warehouse }, id) {
  const objects = ["copy", "merged", "series", "delta"].map((table) => `original.${table}`);
  const counts = [...objects, "original_history.delta__versions"].map(
    (object) => `(SELECT count(*) FROM ${object} WHERE id = ${id})`,
  );
  return (await warehouse.sql(`SELECT ${counts.join(", ")}`))[0].map(Number);
}
