import { noCounts, type RunResult, type RunStatus } from "../events.ts";
import { timeText } from "../model/clock.ts";
import { StateTable, type Store } from "./store.ts";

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
  error?: string;
}

const KEEP_RUNS_MS = 90 * 86_400_000;

export function recordRuns(store: Store, runs: readonly { startedAt: Date; result: RunResult }[]): Promise<void> {
  return RUNS.insert(
    store,
    ...runs.map(({ startedAt, result }) => {
      const { table, status, seconds, read, inserted, updated, deleted, cursor_missed, bytes, error } = result;
      const counts = { rows_read: read, inserted, updated, deleted, cursor_missed, bytes };
      return { table_name: table, started_at: startedAt, status, seconds, ...counts, error: error?.slice(0, 8000) };
    }),
  );
}

/** Each table's newest run. */
export async function readLastRuns(store: Store): Promise<Map<string, RecordedRun>> {
  const same = "n.schema_name = runs.schema_name AND n.table_name = runs.table_name AND n.newest = runs.started_at";
  const newest = `EXISTS (SELECT 1 FROM (SELECT schema_name, table_name, max(started_at) AS newest FROM ${RUNS.sql(store)} AS r
    GROUP BY schema_name, table_name) AS n WHERE ${same})`;
  return new Map(
    (await RUNS.select(store, {}, newest)).map((row) => {
      const { inserted, updated, deleted, cursor_missed, seconds = 0, error } = { ...noCounts(), ...row };
      const started_at = (row.started_at as Date).toISOString();
      const status = row.status as RunStatus;
      return [
        row.table_name as string,
        { started_at, status, seconds, inserted, updated, deleted, cursor_missed, error },
      ];
    }),
  );
}

export function forgetOldRuns(store: Store, now: Date): Promise<void> {
  const type = { kind: "timestamptz" } as const;
  return RUNS.delete(store, {}, `started_at < ${store.dialect.literal(timeText(+now - KEEP_RUNS_MS, type), type)}`);
}
