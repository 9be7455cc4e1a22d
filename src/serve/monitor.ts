import { Alerter } from "../alerts/alerter.ts";
import type { RunResult, TableOutcome } from "../events.ts";
import type { Selection } from "../operations/select.ts";
import { type Known, readKnown, statusOf, type TableStatus } from "../operations/status.ts";
import type { SpoolListing } from "../spool/spool.ts";
import type { RecordedRun } from "../state/runs.ts";
import type { Operation } from "../sync/operation.ts";

export interface WatchedTable extends TableStatus {
  /** Oldest first. */
  runs: RecordedRun[];
}

/** What the page and the metrics show. Neither ever waits for a server. */
export interface View {
  now: Date;
  timezone: string;
  /** When the warehouse last answered. */
  knownAt: Date | undefined;
  /** Why the warehouse, or the spool, could not be read the last time. */
  outage: string | undefined;
  spoolTrouble: string | undefined;
  tables: WatchedTable[];
}

const RUNS_SHOWN = 40;

/** Keeps the last that was heard of each table, and sends the alerts that follow from it. */
export class Monitor {
  private readonly selection: Selection;
  private readonly alerter = new Alerter();
  private known: Known | undefined;
  private outage: string | undefined;
  private spoolTrouble: string | undefined;
  private statuses: TableStatus[] = [];
  /** Each table's last run here. During an outage the warehouse has no record of it. */
  private readonly latest = new Map<string, RecordedRun & Pick<RunResult, "mode">>();
  private readonly untold = new Map<string, RunResult>();
  private compactions: TableOutcome[] = [];

  constructor(selection: Selection) {
    this.selection = selection;
  }

  ran(result: RunResult, now: Date): void {
    const { mode, status, seconds, inserted, updated, deleted, cursor_missed, error } = result;
    const started_at = new Date(+now - seconds * 1000).toISOString();
    this.latest.set(result.table, {
      mode,
      started_at,
      status,
      seconds,
      inserted,
      updated,
      deleted,
      cursor_missed,
      rows: null,
      error,
    });
    // An idle look at a snapshot must not hide what the run before it did.
    if (!(mode === "snapshot" && status === "up_to_date" && this.untold.has(result.table)))
      this.untold.set(result.table, result);
  }

  compacted(results: readonly TableOutcome[]): void {
    this.compactions.push(...results);
  }

  /** The statuses, where the warehouse has just given them. */
  get current(): readonly TableStatus[] {
    return this.outage ? [] : this.statuses;
  }

  /** Reads the spool and, where `online`, the warehouse. */
  async refresh(operation: Operation, online: boolean): Promise<void> {
    this.spoolTrouble = undefined;
    const spool = await operation.spool.list().catch((error): SpoolListing => {
      this.spoolTrouble = operation.explain(error);
      return { captures: [], unreadable: [] };
    });
    try {
      if (online) [this.known, this.outage] = [await readKnown(operation, RUNS_SHOWN), undefined];
    } catch (error) {
      this.outage = operation.explain(error);
    }
    this.statuses = await statusOf(operation, { ...this.selection, lenient: true }, spool, this.known);
  }

  /** A table is not stale for having waited while nothing ran, so `judgesAge` is false until it has had its turn. */
  async alert(operation: Operation, judgesAge: boolean): Promise<void> {
    const runs = [...this.untold.values()];
    const compactions = [...this.compactions];
    const statuses = judgesAge && !this.spoolTrouble ? this.current : [];
    if (!(await this.alerter.tell(operation, { runs, compactions, statuses }))) return;
    for (const run of runs) if (this.untold.get(run.table) === run) this.untold.delete(run.table);
    this.compactions = this.compactions.slice(compactions.length);
  }

  view(now: Date, timezone: string): View {
    const listed = new Set(this.statuses.map(({ table }) => table));
    // A glob that could not be expanded, or a table of one that has never reached the warehouse.
    const unlisted = [...this.latest]
      .filter(
        ([table, { error, started_at }]) => !listed.has(table) && error && +now - Date.parse(started_at) < 600_000,
      )
      .map(
        ([table, { mode }]): TableStatus => ({
          table,
          mode,
          rows: null,
          synced_at: null,
          reconciled_at: null,
          stale: true,
          last_run: null,
          snapshots: [],
        }),
      );
    const tables = [...this.statuses, ...unlisted].map((status) => {
      const recorded = this.known?.runs.get(status.table) ?? [];
      const own = this.latest.get(status.table);
      const newer = own && Date.parse(own.started_at) > Date.parse(recorded.at(-1)?.started_at ?? "1970") + 500;
      const runs = newer ? [...recorded, own] : recorded;
      return { ...status, runs, last_run: runs.at(-1) ?? null };
    });
    return { now, timezone, knownAt: this.known?.at, outage: this.outage, spoolTrouble: this.spoolTrouble, tables };
  }
}
