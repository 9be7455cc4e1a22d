import { KakehiError } from "../../errors.ts";
import { countedSlots, expiredSlots, type SlotRetention, shrinkages } from "../../model/retention.ts";
import type { Slot } from "../../model/slots.ts";
import type { LedgerEntry } from "../../state/ledger.ts";
import type { TableState } from "../../state/tables.ts";
import type { Unit } from "../unit.ts";
import { SlotHistory, type SnapshotJob } from "./history.ts";

/** The most slot tables that one transaction works on. Each takes locks, of which a server has only so many. */
export const TABLES_AT_ONCE = 400;

/** The kept slots that `retention` no longer covers. Those later than the clock neither count nor expire. */
function pastRetention({ config, options }: SnapshotJob, history: SlotHistory, state: TableState): Set<Slot> {
  const limits = [history.firstFutureSlot(), state.doubtfulFrom];
  const slots = countedSlots(
    history.kept.map(({ slot }) => slot).filter((slot) => limits.every((limit) => !limit || slot < limit)),
  );
  const due = expiredSlots(slots, config.retention, config.calendar);
  const dueBefore = new Set(expiredSlots(slots, state.retention as SlotRetention | undefined, config.calendar));
  if (options.allowShrink || due.filter((slot) => !dueBefore.has(slot)).length <= slots.length / 2) return new Set(due);
  const message = `the changed \`retention\` would remove ${due.length} of the table's ${slots.length} slots, so none was removed.`;
  throw new KakehiError("refused", `${message} If that is meant, run with --allow-shrink.`);
}

/** One transaction's worth of `expireSlots`. `blocks` is given the reason for each slot that cannot be removed. */
async function expireSome(job: SnapshotJob, unit: Unit, acceptShrunk: boolean, blocks: Set<string>) {
  const history = await SlotHistory.open(job, unit, job.config.calendar.every);
  const { state, layout } = history;
  if (!state) return { expired: [], more: false };
  const due = pastRetention(job, history, state);
  const shrunk = shrinkages(history.ledger).filter(({ after }) => after.slot > (state.shrunkThrough ?? ""));
  if (acceptShrunk) {
    const past = shrunk.findLast(({ after }) => !history.futureFrom || after.slot < history.futureFrom);
    history.update({ shrunkThrough: past?.after.slot ?? state.shrunkThrough });
  } else for (const { before } of shrunk) due.delete(before.slot);

  const most = layout.tablePerSlot && !job.script ? TABLES_AT_ONCE : Infinity;
  const expired: LedgerEntry[] = [];
  for (const entry of history.kept.filter(({ slot }) => due.has(slot))) {
    const block = await layout.blocked(history, entry);
    if (block) blocks.add(block);
    else if (expired.push(entry) === most) break;
  }
  await history.expire(expired);
  history.update({ retention: job.config.retention });
  await history.save();
  if (expired.length > 0) await layout.remove(history, expired);
  return { expired, more: expired.length === most };
}

/**
 * Applies `retention`, and returns the slots that it removed. A slot that cannot be removed fails the job alone. The last
 * slot before one that has shrunk stays, until `acceptShrunk`.
 */
export async function expireSlots(job: SnapshotJob, acceptShrunk = false): Promise<LedgerEntry[]> {
  const blocks = new Set<string>();
  const removed: LedgerEntry[] = [];
  for (let more = true; more; ) {
    const done = await job.operation.withUnit(job.config.name, (unit) => expireSome(job, unit, acceptShrunk, blocks));
    removed.push(...done.expired);
    more = done.more;
  }
  for (const block of blocks) job.fail(new KakehiError("refused", block));
  return removed;
}

/** Keeps the views quick as slots add up, and in step with the clock. Returns the table's state. */
export async function maintainViews(job: SnapshotJob): Promise<TableState | undefined> {
  for (;;) {
    const { gathered, state } = await job.operation.withUnit(job.config.name, async (unit) => {
      const history = await SlotHistory.open(job, unit);
      const gathered = !job.script && (await history.layout.gather?.(history)) === true;
      await history.save(gathered);
      return { gathered, state: history.state };
    });
    if (!gathered) return state;
  }
}
