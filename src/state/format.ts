import type { Schemas } from "../config/load.ts";
import { createTableSql, type Warehouse } from "../engines/warehouse.ts";
import { KakehiError } from "../errors.ts";
import { INT64 } from "../model/types.ts";
import { DATED_FILES } from "./dated-files.ts";
import { FILES } from "./files.ts";
import { HOLDS } from "./holds.ts";
import { HOOKS } from "./hooks.ts";
import { LEDGER } from "./ledger.ts";
import { RUNS } from "./runs.ts";
import type { Store } from "./store.ts";
import { TABLES } from "./tables.ts";

const formatTable = ({ schemas }: Store) => ({ schema: schemas.state, name: "format" });

/**
 * Step n brings the state from format n to n + 1. A released step never changes: before one of these tables does, write
 * its columns out in the step that made it. test/stored.test.ts fails where that is forgotten.
 */
const MIGRATIONS: ((store: Store) => string[])[] = [
  (store) => [
    createTableSql(store.dialect, formatTable(store), [{ name: "version", type: INT64 }]),
    `INSERT INTO ${store.dialect.relation(formatTable(store))} VALUES (0)`,
    ...[TABLES, LEDGER, RUNS, FILES, HOOKS].map((table) => table.createSql(store)),
  ],
  (store) => [HOLDS, DATED_FILES].map((table) => table.createSql(store)),
];

const STATE_FORMAT = MIGRATIONS.length;

export const STATE_LEASE = "the state schema";

/** The format of the warehouse's state: 0 where it has none. A newer one than this release knows is refused. */
export async function readFormat(store: Store): Promise<number> {
  if (!(await store.tx.columnsOf(formatTable(store)))) return 0;
  const [[version] = []] = await store.tx.query(
    `SELECT max(version) FROM ${store.dialect.relation(formatTable(store))}`,
  );
  if (Number(version) <= STATE_FORMAT) return Number(version);
  throw new KakehiError(
    "refused",
    `the warehouse's state has format ${version}, from a newer kakehi; this one knows up to ${STATE_FORMAT}. Upgrade kakehi.`,
  );
}

/** Creates the schemas and the state, or brings them up to date. */
export async function prepareState(warehouse: Warehouse, schemas: Schemas): Promise<void> {
  const { dialect } = warehouse;
  const stepsFor = async (store: Store): Promise<string[]> => {
    const format = await readFormat(store);
    const present = (await store.tx.schemas()).map(dialect.fold);
    // IF NOT EXISTS would need the right to create schemas even where an administrator has made them.
    const missing = [...new Set(Object.values(schemas))].filter((schema) => !present.includes(dialect.fold(schema)));
    const steps = MIGRATIONS.slice(format).flatMap((migration) => migration(store));
    if (steps.length > 0) steps.push(`UPDATE ${dialect.relation(formatTable(store))} SET version = ${STATE_FORMAT}`);
    return [...missing.map((schema) => `CREATE SCHEMA ${dialect.quote(schema)}`), ...steps];
  };
  if ((await warehouse.transaction((tx) => stepsFor({ tx, dialect, schemas }))).length === 0) return;
  await warehouse.transaction(
    async (tx) => {
      for (const statement of await stepsFor({ tx, dialect, schemas })) await tx.execute(statement);
    },
    { lease: STATE_LEASE },
  );
}
