import { noCounts, type RunResult, type RunStatus } from "../events.ts";
import { timeText } from "../model/clock.ts";
import { TEXT } from "../model/types.ts";
import { StateTable, type Store } from "./store.ts";
import { TABLES } from "./tables.ts";

export const RUNS = new StateTable("runs", {
  table_name: "text",
  started_at: "timestamptz",
  status: "text",
  seconds: "float64",
  rows_read: "int64",
  inserted: "int64",
  updated: "int64",
  deleted: "int64",
  cursor_missed: "int64",
  bytes: "int64",
  row_count: "int64",
  error: "text",
});

export interface RecordedRun {
  started_at: string;
  status: RunStatus;
  seconds: number;
  inserted: number;
  updated: number;
  deleted: number;
  cursor_missed: number;
  /** In the table afterwards. */
  rows: number | null;
  error?: string;
}

const KEEP = { ms: 90 * 86_400_000, runs: 500 };

export async function recordRuns(store: Store, runs: readonly { startedAt: Date; result: RunResult }[]): Promise<void> {
  const sizes = await store.tx.query(
    `SELECT table_name, row_count FROM ${TABLES.sql(store)}${TABLES.where(store, {})}`,
  );
  const rows = new Map(sizes.map(([table, count]) => [table, Number(count)]));
  await RUNS.insert(
    store,
    ...runs.map(({ startedAt, result }) => {
      const { table, status, seconds, read, inserted, updated, deleted, cursor_missed, bytes, error } = result;
      const counts = { rows_read: read, inserted, updated, deleted, cursor_missed, bytes, row_count: rows.get(table) };
      return { table_name: table, started_at: startedAt, status, seconds, ...counts, error: error?.slice(0, 8000) };
    }),
  );
}

/** What follows FROM for the runs, each with its `age`: 1 for its table's newest. */
const agedSql = (store: Store): string =>
  `(SELECT r.*, row_number() OVER (PARTITION BY table_name ORDER BY started_at DESC) AS age
    FROM ${RUNS.sql(store)} AS r${RUNS.where(store, {})}) AS runs`;

/** By table, its newest `count` runs, oldest first. */
export async function readRuns(store: Store, count: number): Promise<Map<string, RecordedRun[]>> {
  const runs = new Map<string, RecordedRun[]>();
  for (const row of await RUNS.read(store, `${agedSql(store)} WHERE age <= ${count} ORDER BY age DESC`)) {
    const { inserted, updated, deleted, cursor_missed, seconds = 0, row_count, error } = { ...noCounts(), ...row };
    const [started_at, status] = [(row.started_at as Date).toISOString(), row.status as RunStatus];
    const own = runs.get(row.table_name as string) ?? [];
    runs.set(row.table_name as string, own);
    own.push({
      started_at,
      status,
      seconds,
      inserted,
      updated,
      deleted,
      cursor_missed,
      rows: row_count ?? null,
      error,
    });
  }
  return runs;
}

export async function forgetOldRuns(store: Store, now: Date): Promise<void> {
  const type = { kind: "timestamptz" } as const;
  await RUNS.delete(store, {}, `started_at < ${store.dialect.literal(timeText(+now - KEEP.ms, type), type)}`);
  const oldest = `SELECT table_name AS name, started_at AS oldest FROM ${agedSql(store)} WHERE age = ${KEEP.runs}`;
  const same = "k.name = runs.table_name AND runs.started_at < k.oldest";
  await store.tx.execute(`DELETE FROM ${RUNS.sql(store)} USING (${oldest}) AS k${RUNS.where(store, {}, same)}`);
}

/** Blanks the recorded errors of a table that hold `text`. */
export async function forgetErrors(store: Store, table: string, text: string): Promise<void> {
  await RUNS.update(
    store,
    { table_name: table },
    { error: "(erased)" },
    `strpos(error, ${store.dialect.literal(text, TEXT)}) > 0`,
  );
}
