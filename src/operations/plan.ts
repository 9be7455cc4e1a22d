import type { IncrementalConfig } from "../config/tables.ts";
import type { Report, TableOutcome } from "../events.ts";
import { fitName } from "../model/names.ts";
import { STATE_LEASE } from "../state/format.ts";
import { readStates } from "../state/tables.ts";
import { expiry } from "../sync/incremental/compact.ts";
import type { Job } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import type { Action, Script, Statement } from "../sync/script.ts";
import { type RunOptions, runJobs } from "./run.ts";

export interface PlanResult extends TableOutcome {
  /** What would be done, in order, and why. */
  steps: { action: Action; reason: string }[];
  /** The most rows of the source that one of its statements would read or hash. */
  rows: number;
  /** `rows` is the source's own estimate, as the table is too large to count. */
  estimated: boolean;
  /** Changes to the table's columns, and anything else that the run would mention. */
  changes: string[];
  /** The slots that the run would remove, and the rows that `compact` would. */
  expires: { slots: string[]; rows: number };
  sql: Statement[];
}

export interface PlanReport extends Report<PlanResult> {
  /** The statements that would make the schemas and the state first. */
  sql: Statement[];
}

/** This asks the warehouse itself, where a rehearsed query would only be written down. */
async function expiringRows(job: Job): Promise<number> {
  const { operation, config } = job;
  if (config.mode !== "incremental" || !config.retention || job.result.error) return 0;
  const sql = await operation.peek(async (store) => {
    const [state] = await readStates({ ...store, draft: undefined }, config.name);
    if (!state || state.loading) return undefined;
    const { column, expired } = expiry(job as Job<IncrementalConfig>, store, state);
    const table = { schema: store.schemas.original, name: fitName(config.name, "", store.dialect.maxIdentifierBytes) };
    return `SELECT count(*) FROM ${store.dialect.relation(table)} WHERE ${expired(column)}`;
  });
  return sql ? Number((await (await operation.warehouse()).read(sql)).rows[0]?.[0]) : 0;
}

export async function plan(operation: Operation, options: RunOptions): Promise<PlanReport> {
  const redacted = (statements: readonly Statement[] = []): Statement[] =>
    statements.map(({ on, sql }) => ({ on, sql: operation.config.redact(sql) }));
  const tables: PlanResult[] = [];
  for (const job of await runJobs(operation, options)) {
    const { steps, rows, estimated, expired, statements } = job.script as Script;
    const expires = { slots: expired, rows: (await expiringRows(job).catch((error) => job.fail(error))) ?? 0 };
    const { table, mode, error, notices } = job.result;
    tables.push({
      table,
      mode,
      steps,
      rows,
      estimated,
      changes: notices,
      expires,
      sql: error ? [] : redacted(statements),
      error,
    });
  }
  return {
    ok: tables.every(({ error }) => !error),
    sql: redacted(operation.rehearsal?.script(STATE_LEASE).statements),
    tables,
  };
}
