import type { LimitFunction } from "p-limit";
import type { IncrementalConfig, ReplaceConfig, TableConfig } from "../config/tables.ts";
import { KakehiError } from "../errors.ts";
import type { Report, RunResult } from "../events.ts";
import type { SpoolListing } from "../spool/spool.ts";
import { recordRuns } from "../state/runs.ts";
import { syncFiles } from "../sync/files/sync.ts";
import { runHooks } from "../sync/hooks.ts";
import { syncIncremental } from "../sync/incremental/sync.ts";
import { Job, type SyncOptions } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import { syncReplace } from "../sync/replace.ts";
import { adoptHistory } from "../sync/snapshot/adopt.ts";
import { captureDue, settleSnapshots, slotToCapture } from "../sync/snapshot/sync.ts";
import { eachTable } from "./each.ts";
import { type Choice, expandFromSource, type Selection, selectTables, spooledTables } from "./select.ts";

export interface RunOptions extends Selection, SyncOptions {}

/** What a scheduler, which has several runs under way at once, adds. */
export interface Scheduled extends Choice {
  /** Shared by its runs, to bound the loads of them all. Captures do not pass through it. */
  loads?: LimitFunction;
}

/** A long run records what it has done so far this often. */
const RECORD_EVERY_MS = 10_000;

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

/** Captures what is due, then loads the spool, then syncs the other tables. `ended` is told of each job in turn. */
export async function runJobs(
  operation: Operation,
  options: RunOptions & Scheduled,
  ended?: (job: Job) => Promise<void>,
): Promise<Job[]> {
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
  const finish = async (job: Job, work: Promise<void>): Promise<void> => {
    await work.catch((error) => job.fail(error));
    await runHooks(job);
    job.end();
    await ended?.(job);
  };

  const capturing = snapshots.map(start);
  // Today's dated table may be among them, and must be known before a capture asks for its name.
  for (const job of options.adopt ? capturing : []) await adoptHistory(job).catch((error) => job.fail(error));
  const pending = await captureDue(operation, capturing, listing);
  await eachTable(operation, pending, (table) => finish(table.job, settleSnapshots(table)));
  const mirror = (config: TableConfig): Promise<void> => {
    const job = start(config);
    return finish(job, syncMirror(job));
  };
  await eachTable(operation, others, mirror, options.loads);
  for (const { glob, error } of unexpanded) await finish(start(glob), Promise.reject(error));
  return jobs;
}

export async function run(operation: Operation, options: RunOptions & Scheduled): Promise<Report<RunResult>> {
  const unrecorded: Job[] = [];
  let recordedMs = performance.now();
  // The record of runs is for `status` alone. Where the warehouse is down, each table has already said so.
  const record = async (): Promise<void> => {
    const jobs = unrecorded.splice(0);
    recordedMs = performance.now();
    if (jobs.length > 0)
      await operation.withStore((store) => recordRuns(store, jobs)).catch(() => operation.signal.throwIfAborted());
  };
  const jobs = await runJobs(operation, options, async (job) => {
    unrecorded.push(job);
    if (performance.now() - recordedMs > RECORD_EVERY_MS) await record();
  });
  await record();
  const results = jobs.map((job) => job.result);
  return { ok: results.every(({ status }) => status === "ok" || status === "up_to_date"), tables: results };
}
