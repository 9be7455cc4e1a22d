import type { IncrementalConfig, SnapshotConfig } from "../config/tables.ts";
import type { Report, TableOutcome } from "../events.ts";
import type { Relation } from "../model/names.ts";
import { forgetOldRuns } from "../state/runs.ts";
import { readStates } from "../state/tables.ts";
import { guardMode } from "../sync/guards.ts";
import { expireRows } from "../sync/incremental/compact.ts";
import { Job } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import { confirmed } from "../sync/pairing.ts";
import { versionsTable } from "../sync/snapshot/delta.ts";
import { expireSlots, maintainViews } from "../sync/snapshot/upkeep.ts";
import { retrying } from "../sync/sources.ts";
import { type Choice, expandFromNames, type Selection, selectTables } from "./select.ts";

export interface CompactOptions extends Selection {
  /** Go ahead where `retention` removes most of a table, or the last slot before one that shrank. */
  allowShrink?: boolean;
}

export interface CompactResult extends TableOutcome {
  /** Rows that `retention` removed. */
  deleted: number;
  /** Slots that `retention` removed. */
  expired: string[];
  seconds: number;
}

/** Applies `retention`, and returns the tables whose space can be given back. */
async function expire(job: Job, result: CompactResult): Promise<Relation[]> {
  const { operation, config } = job;
  if (config.mode === "snapshot") {
    const expired = await expireSlots(job as Job<SnapshotConfig>, job.options.allowShrink);
    await maintainViews(job as Job<SnapshotConfig>);
    result.expired = expired.map(({ slot }) => slot);
    result.deleted = expired.reduce((sum, { rows }) => sum + rows, 0);
    return config.layout === "delta"
      ? [await operation.withUnit(config.name, async (unit) => versionsTable(unit))]
      : [];
  }
  return operation.withUnit(config.name, async (unit) => {
    const target = unit.object("original");
    const state = await confirmed(unit, target, (await readStates(unit, config.name))[0]);
    if (!state || state.loading) return [];
    guardMode(state, config, false);
    if (config.mode === "replace") return [target];
    const { removed, purged } = await expireRows(job as Job<IncrementalConfig>, unit, state);
    result.deleted = removed;
    return [target, ...purged];
  });
}

/** With `onlyShrunk`, a table that has lost no rows is not written afresh. */
export async function compact(
  operation: Operation,
  options: CompactOptions & Choice,
  onlyShrunk = false,
): Promise<Report<CompactResult>> {
  const loaded = (await operation.withStore(readStates)).map(({ name }) => name);
  const { tables } = await selectTables(operation, options, expandFromNames(loaded));
  const results: CompactResult[] = [];
  // One at a time, as each needs room for a second copy of its table.
  for (const config of tables.filter(({ name }) => loaded.includes(name))) {
    const job = new Job(operation, config, { allowShrink: options.allowShrink });
    const result: CompactResult = { table: config.name, mode: config.mode, deleted: 0, expired: [], seconds: 0 };
    try {
      const relations = await retrying(() => expire(job, result), operation.signal);
      for (const relation of onlyShrunk && result.deleted === 0 ? [] : relations) {
        await (await operation.ready()).reclaim(relation, { lease: operation.leaseOf(config.name), placement: config });
      }
    } catch (error) {
      job.fail(error);
    }
    operation.emit({ type: "end", table: config.name });
    results.push({ ...result, seconds: job.seconds, error: job.result.error });
  }
  await operation.withStore(forgetOldRuns);
  // That copies the whole file, which is too much to do unasked every night.
  const shrunk = onlyShrunk ? [] : results.filter(({ deleted }) => deleted > 0);
  if (shrunk.length > 0) {
    await (await operation.ready()).wipe?.().catch((error) => {
      for (const result of shrunk) result.error ??= operation.explain(error);
    });
  }
  return { ok: results.every(({ error }) => !error), tables: results };
}
