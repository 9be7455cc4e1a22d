import { hasCode, KakehiError } from "../../errors.ts";
import { Misfit } from "../../formats/misfit.ts";
import type { SpooledCapture } from "../../spool/spool.ts";
import { retrying } from "../sources.ts";
import { noteLoaded, type Pending } from "./capture.ts";
import { CAPTURES_AT_ONCE, loadCaptures } from "./load.ts";
import { reopenCapture } from "./spooling.ts";

/** Past this, a transaction's own cost is as nothing, and a longer one would only lose more to an interruption. */
const ROWS_AT_ONCE = 1_000_000;

/** The captures from `start` on that load together: at most `size`, and at least one. */
function batchAt(waiting: readonly SpooledCapture[], start: number, size: number): SpooledCapture[] {
  const batch: SpooledCapture[] = [];
  let rows = 0;
  for (const capture of waiting.slice(start, start + size)) {
    const { parts, table } = capture.manifest;
    if (rows > ROWS_AT_ONCE || table.calendar.every !== (batch[0] ?? capture).manifest.table.calendar.every) break;
    rows += parts.reduce((sum, part) => sum + part.rows, 0);
    batch.push(capture);
  }
  return batch;
}

/** Whether every other capture would meet the same failure, each after the same wait. */
const blocksAll = (error: unknown): boolean =>
  hasCode(error, "locked", "unreachable") || (error instanceof KakehiError && error.transient);

function reportStuck({ job }: Pending, stuck: ReadonlyMap<SpooledCapture, unknown>): void {
  const groups = new Map<string, { error: unknown; first: SpooledCapture; count: number }>();
  for (const [first, error] of stuck) {
    const group = groups.get(job.operation.explain(error)) ?? { error, first, count: 0 };
    groups.set(job.operation.explain(error), { ...group, count: group.count + 1 });
  }
  for (const { error, first, count } of groups.values()) {
    const { slot } = first.manifest;
    const kept = count > 1 ? `${count} captures from ${slot} on are` : `The capture of ${slot} is`;
    const where = job.script
      ? ""
      : ` ${kept} kept in the spool (${job.operation.spool.locate(first)}) for a later run to load.`;
    if (hasCode(error, "spool")) job.fail(error);
    else job.fail(error, hasCode(error, "refused", "data") && !(error instanceof Misfit) ? "failed" : "spooled", where);
  }
}

/** Loads a table's spooled captures, oldest first. One that cannot be loaded stays, and holds up no other. */
export async function loadSpool(pending: Pending): Promise<void> {
  const { job, memory } = pending;
  const { operation, options, result } = job;
  const { spool, signal } = operation;
  const waiting = pending.spooled.filter(
    ({ manifest }) => options.backfill === undefined || manifest.slot === result.slot,
  );
  const stuck = new Map<SpooledCapture, unknown>();
  for (let [start, size] = [0, CAPTURES_AT_ONCE]; start < waiting.length; ) {
    const batch = batchAt(waiting, start, size);
    try {
      await operation.ready();
      for (const { manifest } of batch) job.decide("load", `the capture of ${manifest.slot} waits in the spool.`);
      const reopened = batch.map((capture) => reopenCapture(spool, capture));
      noteLoaded(pending, await retrying(() => loadCaptures(job, reopened), signal));
      // A retake also takes the place of the slot's earlier captures that could not be loaded.
      const retaken = batch.flatMap(({ manifest }) => (manifest.retake ? [manifest.slot] : []));
      const replaced =
        retaken.length > 0 ? [...stuck.keys()].filter(({ manifest }) => retaken.includes(manifest.slot)) : [];
      for (const capture of [...batch, ...replaced]) {
        await spool.remove(capture);
        stuck.delete(capture);
      }
      [start, size] = [start + batch.length, Math.min(size * 2, CAPTURES_AT_ONCE)];
    } catch (error) {
      signal.throwIfAborted();
      // After a batch has failed, its captures are tried one by one to find the cause.
      const failed = blocksAll(error) ? waiting.slice(start) : batch.length === 1 ? batch : [];
      for (const capture of failed) stuck.set(capture, error);
      [start, size] = [start + failed.length, 1];
    }
  }
  if (stuck.size > 0 && pending.memory && memory) pending.memory.columns = memory.columns;
  reportStuck(pending, stuck);
}
