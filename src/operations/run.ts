import type { IncrementalConfig, ReplaceConfig, SnapshotConfig, TableConfig } from "../config/tables.ts";
import { KakehiError } from "../errors.ts";
import type { Report, RunResult } from "../events.ts";
import type { SpoolListing } from "../spool/spool.ts";
import { recordRuns } from "../state/runs.ts";
import { syncFiles } from "../sync/files/sync.ts";
import { syncIncremental } from "../sync/incremental/sync.ts";
import { Job, type SyncOptions } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import { syncReplace } from "../sync/replace.ts";
import { captureDue, settleSnapshots, slotToCapture } from "../sync/snapshot/sync.ts";
import { eachTable } from "./each.ts";
import { expandFromSource, type Selection, selectTables } from "./select.ts";

export interface RunOptions extends Selection, SyncOptions {}

/** The tables that the spool holds captures of, each with the options of its newest. */
export function spooledTables({ captures }: SpoolListing): SnapshotConfig[] {
  return [
    ...new Map(captures.map(({ manifest: { table } }) => [table.name, { ...table, unlisted: true as const }])).values(),
  ];
}

async function listSpool(operation: Operation): Promise<SpoolListing> {
  try {
    await operation.spool.sweep();
    return await operation.spool.list();
  } catch (error) {
    // Captures can still go straight to the warehouse.
    operation.notify(operation.explain(error));
    return { captures: [], unreadable: [] };
  }
}

function syncMirror(job: Job): Promise<void> {
  if (job.config.mode === "replace") return syncReplace(job as Job<ReplaceConfig>);
  return (job.config.files ? syncFiles : syncIncremental)(job as Job<IncrementalConfig>);
}

/** Captures what is due, then loads the spool, then syncs the other tables. */
export async function run(operation: Operation, options: RunOptions): Promise<Report<RunResult>> {
  const listing = await listSpool(operation);
  const { tables, unexpanded } = await selectTables(
    operation,
    options,
    expandFromSource(operation),
    spooledTables(listing),
  );
  const snapshots = tables.filter((table) => table.mode === "snapshot");
  const others = options.backfill === undefined ? tables.filter((table) => table.mode !== "snapshot") : [];
  if (options.backfill !== undefined) {
    if (snapshots.length + unexpanded.length === 0)
      throw new KakehiError("config", "--backfill is for snapshot tables, and none is selected.");
    for (const table of snapshots) slotToCapture(table, options, operation.now());
  }
  operation.sources.expected.push(...snapshots.filter((table) => !table.unlisted), ...others);

  const jobs: Job[] = [];
  const start = <C extends TableConfig>(config: C): Job<C> => {
    const job = new Job(operation, config, options);
    jobs.push(job);
    return job;
  };
  const pending = await captureDue(operation, snapshots.map(start), listing);
  await eachTable(operation, pending, async (table) => {
    await settleSnapshots(table);
    table.job.end();
  });
  await eachTable(operation, others, async (config) => {
    const job = start(config);
    await syncMirror(job).catch((error) => job.fail(error));
    job.end();
  });
  for (const { glob, error } of unexpanded) {
    const job = start(glob);
    job.fail(error);
    job.end();
  }
  // The record of runs is for `status` alone. Where the warehouse is down, each table has already said so.
  await operation.withStore((store) => recordRuns(store, jobs)).catch(() => operation.signal.throwIfAborted());
  const results = jobs.map((job) => job.result);
  return { ok: results.every(({ status }) => status === "ok" || status === "up_to_date"), tables: results };
}
