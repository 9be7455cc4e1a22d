import type { Mode } from "./config/tables.ts";
import type { ErrorCode } from "./errors.ts";

/** What every command reports for a table. */
export interface TableOutcome {
  table: string;
  mode: Mode;
  /** The cause and the fix, where the work failed. */
  error?: string;
}

/** What a command returns: `ok` is false where the command would exit with 1. */
export interface Report<T extends TableOutcome> {
  ok: boolean;
  /** In the order in which they started. */
  tables: T[];
}

export type RunStatus = "ok" | "up_to_date" | "spooled" | "locked" | "failed";

export interface Counts {
  /** Rows received from the source. */
  read: number;
  inserted: number;
  updated: number;
  deleted: number;
  /** Changed rows whose cursor did not show the change. */
  cursor_missed: number;
  /** Received from the source. */
  bytes: number;
  /** MySQL's all-zero dates among the rows read, which arrive as NULL. */
  zero_dates: number;
  /** Rows of the source that were held back, as they have been erased. */
  suppressed: number;
}

export interface RunResult extends TableOutcome, Counts {
  status: RunStatus;
  seconds: number;
  /** The kind of the first error. */
  error_code?: ErrorCode;
  /** That error may pass by itself, as an outage does. */
  transient?: boolean;
  /** For a snapshot table: the slot that was due. */
  slot?: string;
  /** Things worth knowing that are no failure, such as a column that was added. */
  notices: string[];
}

export type KakehiEvent =
  | { type: "start"; table: string; mode: Mode }
  | { type: "progress"; table: string; rows: number; bytes: number; totalRows?: number }
  | { type: "notice"; table?: string; message: string }
  | { type: "end"; table: string; result?: RunResult };

export function noCounts(): Counts {
  return { read: 0, inserted: 0, updated: 0, deleted: 0, cursor_missed: 0, bytes: 0, zero_dates: 0, suppressed: 0 };
}

export function addCounts(total: Counts, more: Partial<Counts>): void {
  for (const name of Object.keys(noCounts()) as (keyof Counts)[]) total[name] += more[name] ?? 0;
}
