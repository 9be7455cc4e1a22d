import type { SnapshotConfig } from "../../config/tables.ts";
import { KakehiError } from "../../errors.ts";
import { isAhead } from "../../model/clock.ts";
import { dueSlot, newestOpenedSlot, type Period, type Slot } from "../../model/slots.ts";
import { sha256 } from "../../spool/manifest.ts";
import { isKept, type LedgerEntry, markExpired, readLedger, writeEntry } from "../../state/ledger.ts";
import { readStates, type StoredColumn, type TableState, writeState } from "../../state/tables.ts";
import { guardMode } from "../guards.ts";
import type { Job } from "../job.ts";
import type { Unit } from "../unit.ts";
import { delta } from "./delta.ts";
import { type History, type Layout, type LayoutName, latestEntry } from "./layout.ts";
import { series } from "./series.ts";

const LAYOUTS: Record<LayoutName, Layout> = { series, delta };

export type SnapshotJob = Job<SnapshotConfig>;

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

/** Whether the last run found this slot to be later than its clock. */
const wasFuture = (state: TableState | undefined, slot: Slot): boolean =>
  state?.futureFrom !== undefined && slot >= state.futureFrom;

/** Whether a slot is to be captured again when it is due. If its source's clock bore it out, the last run's was wrong. */
export const isPremature = (state: TableState | undefined, slot: Slot): boolean =>
  wasFuture(state, slot) && slot > (state?.confirmedThrough ?? "");

/** A table's state and ledger within one transaction. The state and the views follow the slots at `save`. */
export class SlotHistory implements History {
  readonly unit: Unit;
  readonly every: Period;
  readonly layout: Layout;
  /** Undefined until the table has a slot. */
  state: TableState | undefined;
  /** Every slot that has been loaded, oldest first. */
  ledger: LedgerEntry[];
  kept: LedgerEntry[];
  /** The columns of the views have changed. */
  reshaped = false;
  private slotsChanged = false;
  /** Slots that have been captured again, now that they are due. */
  private readonly retaken = new Set<Slot>();
  private readonly job: SnapshotJob;

  private constructor(
    job: SnapshotJob,
    unit: Unit,
    every: Period,
    state: TableState | undefined,
    ledger: LedgerEntry[],
  ) {
    this.job = job;
    this.unit = unit;
    this.every = every;
    this.layout = LAYOUTS[job.config.layout];
    this.state = state;
    this.ledger = ledger;
    this.kept = ledger.filter(isKept);
  }

  /** The slots that a user has dropped count as expired from here on. */
  static async open(job: SnapshotJob, unit: Unit, period?: Period): Promise<SlotHistory> {
    const [state] = await readStates(unit, unit.table);
    const every = period ?? state?.every ?? job.config.calendar.every;
    if (state) guardHistory(state, job.config, every);
    const history = new SlotHistory(job, unit, every, state, await readLedger(unit, unit.table));
    const lost = await history.layout.lost(history);
    await history.expire(lost);
    if (lost.length > 0)
      job.notify(
        `${lost.length} slots from ${lost[0]?.slot} on were dropped from the warehouse, and now count as expired.`,
      );
    return history;
  }

  get columns(): StoredColumn[] {
    return this.state?.columns ?? [];
  }

  /** Only a run changes what the views pass over, so a wrong clock under any other command leaves no mark. */
  get futureFrom(): Slot | undefined {
    return this.job.capturing ? this.firstFutureSlot() : this.state?.futureFrom;
  }

  /** A slot that was captured under a clock which was ahead stays so until it is taken again, or its window closes. */
  firstFutureSlot(): Slot | undefined {
    const now = this.job.operation.now();
    if (!this.state?.futureFrom && !isAhead(this.ledger.at(-1)?.capturedAt, now)) return undefined;
    const calendar = { ...this.job.config.calendar, every: this.every };
    const [opened, due] = [newestOpenedSlot(now, calendar), dueSlot(now, calendar)];
    const isFuture = ({ slot, capturedAt }: LedgerEntry): boolean =>
      slot > opened
        ? wasFuture(this.state, slot) || isAhead(capturedAt, now)
        : slot === due && isPremature(this.state, slot) && !this.retaken.has(slot);
    return this.ledger.find(isFuture)?.slot;
  }

  entry(slot: Slot): LedgerEntry | undefined {
    return this.ledger.findLast((entry) => entry.slot === slot);
  }

  /** Adds slots, or replaces their captures. */
  async put(...entries: LedgerEntry[]): Promise<void> {
    await this.revise(entries);
    this.slotsChanged = true;
  }

  /** Records a change to slots that the views need not follow. */
  async revise(entries: readonly LedgerEntry[]): Promise<void> {
    const known = new Set(this.ledger.map(({ slot }) => slot));
    for (const entry of entries) await writeEntry(this.unit, this.unit.table, entry, !known.has(entry.slot));
    const slots = new Set(entries.map(({ slot }) => slot));
    this.ledger = [...this.ledger.filter(({ slot }) => !slots.has(slot)), ...entries].sort((a, b) =>
      a.slot < b.slot ? -1 : 1,
    );
    this.kept = this.ledger.filter(isKept);
  }

  /** Notes that a slot has been captured in its own time. */
  confirm(slot: Slot): void {
    this.retaken.add(slot);
  }

  async expire(entries: readonly LedgerEntry[]): Promise<void> {
    await markExpired(this.unit, this.unit.table, entries);
    this.kept = this.ledger.filter(isKept);
    this.slotsChanged ||= entries.length > 0;
  }

  /** Changes the state, and makes it where there is none. */
  update(changes: Partial<TableState>): TableState {
    const { name, mode, layout } = this.job.config;
    this.state = { name, mode, layout, every: this.every, columns: [], rows: 0, ...this.state, ...changes };
    return this.state;
  }

  /** Returns a hash of the SELECT behind `__latest`. */
  private async defineViews(): Promise<string> {
    const { unit, reshaped } = this;
    const { all, latest } = await this.layout.views(this);
    await unit.tx.defineView(unit.object("original"), all, reshaped);
    const [newest, hash] = [unit.object("original", "__latest"), sha256(latest).slice(0, 16)];
    // A reader of that view may be waiting for the one just replaced, and then each would wait for the other.
    if (reshaped || hash !== this.state?.latestView || !(await unit.tx.columnsOf(newest)))
      await unit.tx.defineView(newest, latest, reshaped);
    return hash;
  }

  /** Writes the state, and defines the views again where the slots have changed or `rearranged` says so. */
  async save(rearranged = false): Promise<void> {
    if (!this.state) return;
    const { futureFrom, kept } = this;
    const outdated = rearranged || this.slotsChanged || this.reshaped || futureFrom !== this.state.futureFrom;
    const latestView = outdated && kept.length > 0 ? await this.defineViews() : this.state.latestView;
    const rows = kept.reduce((sum, entry) => sum + entry.rows, 0);
    const syncedAt = latestEntry(this)?.capturedAt ?? this.state.syncedAt;
    await writeState(this.unit, this.update({ rows, syncedAt, futureFrom, latestView }));
    this.slotsChanged = this.reshaped = false;
  }
}
