import type { TableConfig } from "../config/tables.ts";
import type { MappedColumn, Scan } from "../engines/source.ts";
import { hasCode, KakehiError } from "../errors.ts";
import { noCounts, type RunResult, type RunStatus } from "../events.ts";
import type { Hold } from "../state/holds.ts";
import type { TableState } from "../state/tables.ts";
import { HoldFilter, UNFINISHED_ERASE } from "./erase/holds.ts";
import { heldColumnsError, leftoverColumns } from "./exclusions.ts";
import { Feed, type Opened, type Progress } from "./feed.ts";
import { Fitting } from "./fitting.ts";
import type { Operation } from "./operation.ts";
import type { Action, Script } from "./script.ts";

export interface SyncOptions {
  /** Compare every row of an incremental table with the source, and take the source's column types. */
  fullRefresh?: boolean;
  /** Go ahead with a load or a retention change that removes more than it normally may. */
  allowShrink?: boolean;
  /** Take over tables and dated tables that the warehouse already has, also those that another source has filled. */
  adopt?: boolean;
  /** Capture a slot again, in place of the capture that it has. */
  retake?: boolean;
  /** File the source as it stands under this past slot. Only snapshot tables run. */
  backfill?: string;
}

/** The work on one table in one operation, and what has come of it so far. */
export class Job<C extends TableConfig = TableConfig> {
  readonly operation: Operation;
  readonly config: C;
  readonly options: SyncOptions;
  readonly result: RunResult;
  readonly startedAt: Date;
  readonly fitting = new Fitting();
  /** It is part of a run, and captures what its clock says is due. */
  capturing = false;
  /** The columns of the table, as far as the work has come to know them. `end` reports those that are kept back. */
  columns: Pick<TableState, "columns" | "archive" | "exclusions" | "erasing"> | undefined;
  private readonly startMs = performance.now();

  constructor(operation: Operation, config: C, options: SyncOptions) {
    this.operation = operation;
    this.config = config;
    this.options = options;
    this.startedAt = operation.now();
    this.result = {
      table: config.name,
      mode: config.mode,
      status: "up_to_date",
      ...noCounts(),
      seconds: 0,
      notices: [],
    };
    operation.emit({ type: "start", table: config.name, mode: config.mode });
  }

  private readonly progress: Progress = (rows, bytes, totalRows) => {
    const { table, read, bytes: before } = this.result;
    this.operation.emit({ type: "progress", table, rows: read + rows, bytes: before + bytes, totalRows });
  };

  /** What `plan` shows of this table. Undefined in a real run. */
  get script(): Script | undefined {
    return this.operation.rehearsal?.script(this.operation.leaseOf(this.config.name));
  }

  /** Says what is being done and why, for `plan`. */
  decide(action: Action, reason: string): void {
    const steps = this.script?.steps;
    if (steps?.every((step) => step.reason !== reason)) steps.push({ action, reason });
  }

  /** `stored` are the columns as `holds` know them, where that is not as they are read. */
  feed(
    opened: Opened,
    columns: readonly MappedColumn[],
    filters: Scan["filters"],
    holds: readonly Hold[],
    stored = columns,
  ): Feed {
    const { script } = this;
    const erased = holds.length > 0 ? new HoldFilter(holds, stored) : undefined;
    return new Feed(script?.rehearse(opened) ?? opened, columns, filters, this.progress, script ? undefined : erased);
  }

  notify(...messages: string[]): void {
    for (const message of messages.filter((each) => !this.result.notices.includes(each))) {
      this.result.notices.push(message);
      this.operation.notify(message, this.config.name);
    }
  }

  /** Notes that something was written. An earlier failure still stands. */
  changed(): void {
    if (this.result.status === "up_to_date") this.result.status = "ok";
  }

  fail(error: unknown, status: RunStatus = hasCode(error, "locked") ? "locked" : "failed", more = ""): void {
    const text = this.operation.explain(error) + more;
    const { result } = this;
    if (!result.error) {
      result.error_code = error instanceof KakehiError ? error.code : undefined;
      result.transient = hasCode(error, "unreachable", "locked") || (error instanceof KakehiError && error.transient);
    }
    if (result.status !== "failed") result.status = status;
    if (!result.error?.includes(text)) result.error = result.error ? `${result.error}\n${text}` : text;
  }

  get seconds(): number {
    return Math.round(performance.now() - this.startMs) / 1000;
  }

  end(): void {
    const { config, columns } = this;
    const { zero_dates, suppressed } = this.result;
    const held = heldColumnsError(config, columns?.exclusions);
    if (held) this.fail(held);
    if (columns) this.notify(...leftoverColumns(config, columns), ...(columns.erasing ? [UNFINISHED_ERASE] : []));
    if (suppressed > 0) this.notify(`${suppressed} erased rows are still in the source, and were held back.`);
    if (zero_dates > 0) this.notify(`${zero_dates} all-zero dates were read as NULL.`);
    this.result.seconds = this.seconds;
    this.operation.emit({ type: "end", table: this.config.name, result: this.result });
  }
}
