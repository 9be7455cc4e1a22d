import { noCounts, type RunResult, type RunStatus } from "../events.ts";
import { CLOCK_SLACK_MS, timeText } from "../model/clock.ts";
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

const KEPT_RUNS = 500;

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

/** What follows FROM for the runs, each with its `age`: 1 for its table's newest. `first` is what to sort by before that. */
const agedSql = (store: Store, first = ""): string =>
  `(SELECT r.*, row_number() OVER (PARTITION BY table_name ORDER BY ${first}started_at DESC) AS age
    FROM ${RUNS.sql(store)} AS r${RUNS.where(store, {})}) AS runs`;

/** By table, its newest `count` runs, oldest first. A run under a clock that was ahead counts as the oldest. */
export async function readRuns(store: Store, count: number, now: Date): Promise<Map<string, RecordedRun[]>> {
  const type = { kind: "timestamptz" } as const;
  const ahead = `CASE WHEN started_at > ${store.dialect.literal(timeText(+now + CLOCK_SLACK_MS, type), type)} THEN 1 ELSE 0 END, `;
  const runs = new Map<string, RecordedRun[]>();
  for (const row of await RUNS.read(store, `${agedSql(store, ahead)} WHERE age <= ${count} ORDER BY age DESC`)) {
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

/** It goes by count and not by age, so that a wrong clock cannot empty the record. */
export async function forgetOldRuns(store: Store): Promise<void> {
  const oldest = `SELECT table_name AS name, started_at AS oldest FROM ${agedSql(store)} WHERE age = ${KEPT_RUNS}`;
  const same = "k.name = runs.table_name AND runs.started_at < k.oldest";
  await store.tx.execute(`DELETE FROM ${RUNS.sql(store)} USING (${oldest}) AS k${RUNS.where(store, {}, same)}`);
}

/** Blanks a table's recorded errors. Any of them may quote a row. */
export async function forgetErrors(store: Store, table: string): Promise<void> {
  await RUNS.update(store, { table_name: table }, { error: "(erased)" }, "error IS NOT NULL");
}
