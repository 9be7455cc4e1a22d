import type { SnapshotConfig } from "../../config/tables.ts";
import type { TransactionOptions } from "../../engines/warehouse.ts";
import { KakehiError } from "../../errors.ts";
import { addCounts } from "../../events.ts";
import { expiredSlots, type SlotRetention } from "../../model/retention.ts";
import type { Period } from "../../model/slots.ts";
import type { CaptureFacts } from "../../spool/manifest.ts";
import { markHookDue } from "../../state/hooks.ts";
import { isKept, type LedgerEntry, markExpired, readLedger, writeEntry } from "../../state/ledger.ts";
import { readStates, type TableState, writeState } from "../../state/tables.ts";
import type { Opened } from "../feed.ts";
import { guardKeyed, guardMode, namingRows } from "../guards.ts";
import type { Job } from "../job.ts";
import { placementOf } from "../placement.ts";
import { isReshaped, planShape } from "../shape.ts";
import type { Unit } from "../unit.ts";
import { delta } from "./delta.ts";
import type { History, Layout, LayoutName } from "./layout.ts";
import { series } from "./series.ts";

const LAYOUTS: Record<LayoutName, Layout> = { series, delta };

type SnapshotJob = Job<SnapshotConfig>;

export function guardHistory(state: TableState, config: SnapshotConfig, every: Period = config.calendar.every): void {
  guardMode(state, config, false);
  const [option, was, now] =
    state.every === every ? ["layout", state.layout, config.layout] : ["every", state.every, every];
  if (was === now) return;
  throw new KakehiError(
    "refused",
    `the table's history has \`${option}: ${was}\`, which cannot change to ${now}. Set it back, or start a new ` +
      "history beside the old one: another table name, with `from:` naming the source table.",
  );
}

/** A table's state and ledger, less the slots that a user has dropped. */
export async function openHistory(job: SnapshotJob, unit: Unit, every: Period) {
  const [state] = await readStates(unit, unit.table);
  if (state) guardHistory(state, job.config, every);
  const ledger = await readLedger(unit, unit.table);
  const layout = LAYOUTS[job.config.layout];
  const history = (columns = state?.columns ?? []): History => ({ unit, every, columns, kept: ledger.filter(isKept) });
  const lost = await layout.lost(history());
  await markExpired(unit, unit.table, lost);
  if (lost.length > 0)
    job.notify(
      `${lost.length} slots from ${lost[0]?.slot} on were dropped from the warehouse, and now count as expired.`,
    );
  return { state, ledger, layout, history, lost };
}

export async function defineViews(layout: Layout, history: History, reshaped = false): Promise<void> {
  const { unit } = history;
  const { all, latest, latestHolds } = layout.views(history);
  await unit.tx.defineView(unit.object("original"), all, reshaped);
  const newest = unit.object("original", "__latest");
  // A reader of that view may be waiting for the one just replaced, and then each would wait for the other.
  if (reshaped || !latestHolds || !(await unit.tx.columnsOf(newest)))
    await unit.tx.defineView(newest, latest, reshaped);
}

export const totalRows = ({ kept }: History): number => kept.reduce((sum, entry) => sum + entry.rows, 0);

/** A slot's first capture wins. A backfill may also fill a slot that has expired. */
function isSettled(entry: LedgerEntry | undefined, facts: CaptureFacts): boolean {
  if (!entry) return false;
  if (facts.retake) return +entry.capturedAt > Date.parse(facts.capturedAt);
  return isKept(entry) || !facts.backfill;
}

export interface Capture extends CaptureFacts {
  every: Period;
  opened: Opened;
  /** The filter to read it with. */
  where?: string;
  /** It comes from the source, not from the spool, so what is read counts as received. */
  live: boolean;
}

/** Loads a capture into its slot, in one transaction. False where the slot has a capture that takes precedence. */
export async function loadCapture(job: SnapshotJob, capture: Capture, options?: TransactionOptions): Promise<boolean> {
  const { operation, config, fitting } = job;
  const { slot, every, opened } = capture;
  const load = async (unit: Unit) => {
    const { state, ledger, layout, history } = await openHistory(job, unit, every);
    if (
      isSettled(
        ledger.find((entry) => entry.slot === slot),
        capture,
      )
    )
      return undefined;
    if (!state) for (const suffix of ["", "__latest"]) await unit.claim(unit.object("original", suffix));
    const shape = planShape({
      config,
      table: opened.table,
      stored: state?.columns,
      dialect: unit.dialect,
      fitting,
      rewriting: false,
    });
    const feed = job.feed(opened, shape.columns, [capture.where]);
    guardKeyed(config, shape, opened.table);
    unit.placement = placementOf(config, shape, opened.table);
    const before = history();
    const written = await namingRows(shape, () => layout.write(before, slot, shape, feed));

    const { rows, columns, schema } = written;
    const capturedAt = new Date(capture.capturedAt);
    const entry: LedgerEntry = {
      slot,
      state: capture.backfill ? "backfilled" : "loaded",
      capturedAt,
      rows,
      columns,
      schema,
      lagSeconds: capture.lagSeconds,
    };
    await writeEntry(unit, config.name, entry);
    const kept = [...before.kept.filter((other) => other.slot !== slot), entry].sort((a, b) =>
      a.slot < b.slot ? -1 : 1,
    );
    const after = { ...history(shape.stored), kept };
    await defineViews(layout, after, isReshaped(shape));
    await writeState(unit, {
      name: config.name,
      mode: "snapshot",
      columns: shape.stored,
      key: shape.key.map((column) => column.name),
      rows: totalRows(after),
      syncedAt: kept.at(-1)?.capturedAt,
      layout: config.layout,
      every,
      retention: state ? state.retention : config.retention,
    });
    if (config.after) await markHookDue(unit, config.name, capturedAt);
    return { counts: { ...written, ...(capture.live ? feed.received : {}) }, notices: shape.notices };
  };
  const loaded = await fitting.until(() => operation.withUnit(config.name, load, options));
  if (!loaded) return false;
  addCounts(job.result, loaded.counts);
  job.notify(...loaded.notices);
  job.changed();
  return true;
}

/** Applies `retention`, and returns the slots that it removed. A slot that cannot be removed fails the job alone. */
export async function expireSlots(job: SnapshotJob): Promise<LedgerEntry[]> {
  const { operation, config } = job;
  const blocks: string[] = [];
  const removed = await operation.withUnit(config.name, async (unit) => {
    const { state, layout, history, lost } = await openHistory(job, unit, config.calendar.every);
    if (!state) return [];
    const { kept } = history();
    const slots = kept.map((entry) => entry.slot);
    const due = expiredSlots(slots, config.retention, config.calendar);
    const dueBefore = new Set(expiredSlots(slots, state.retention as SlotRetention | undefined, config.calendar));
    if (!job.options.allowShrink && due.filter((slot) => !dueBefore.has(slot)).length > slots.length / 2) {
      const message = `the changed \`retention\` would remove ${due.length} of the table's ${slots.length} slots, so none was removed.`;
      throw new KakehiError("refused", `${message} If that is meant, run with --allow-shrink.`);
    }
    const expired: LedgerEntry[] = [];
    for (const entry of kept.filter(({ slot }) => due.includes(slot))) {
      const block = await layout.blocked(history(), entry);
      if (block) blocks.push(block);
      else expired.push(entry);
    }
    await markExpired(unit, config.name, expired);
    if (expired.length + lost.length > 0 && history().kept.length > 0) await defineViews(layout, history());
    if (expired.length > 0) await layout.remove(history(), expired);
    await writeState(unit, { ...state, rows: totalRows(history()), retention: config.retention });
    return expired;
  });
  for (const block of blocks) job.fail(new KakehiError("refused", block));
  return removed;
}
