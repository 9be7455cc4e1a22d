import type { TransactionOptions } from "../../engines/warehouse.ts";
import { KakehiError } from "../../errors.ts";
import { addCounts, type Counts } from "../../events.ts";
import { hasShrunk } from "../../model/retention.ts";
import type { Period } from "../../model/slots.ts";
import type { CaptureFacts } from "../../spool/manifest.ts";
import { recordDatedFiles } from "../../state/dated-files.ts";
import { type Hold, readHolds, writeHold } from "../../state/holds.ts";
import { markHookDue } from "../../state/hooks.ts";
import { isKept, type LedgerEntry } from "../../state/ledger.ts";
import type { TableState } from "../../state/tables.ts";
import { mayLiftHolds } from "../erase/holds.ts";
import type { Feed, Opened } from "../feed.ts";
import { filesAfter } from "../files-seen.ts";
import { guardKeyed, namingRows } from "../guards.ts";
import { guardSource, whyNotItsSource } from "../identity.ts";
import { describeKeyChange } from "../key-change.ts";
import { placementOf } from "../placement.ts";
import { isReshaped, planShape } from "../shape.ts";
import type { Unit } from "../unit.ts";
import { isPremature, SlotHistory, type SnapshotJob } from "./history.ts";

export interface Capture extends CaptureFacts {
  every: Period;
  opened: Opened;
  /** The filter to read it with. */
  where?: string;
  /** It comes from the source, not from the spool, so what is read counts as received. */
  live: boolean;
}

/** The most captures that load in one transaction. They share one look at the ledger, and one change of the views. */
export const CAPTURES_AT_ONCE = 50;

/** A retake that would lose most of a slot's rows. Unlike a slot's first capture, it is not worth spooling. */
export class ShrunkRetake extends KakehiError {}

/** The holds that a capture must obey. */
export function holdsFor({ backfill, capturedAt }: CaptureFacts, holds: readonly Hold[], live: boolean): Hold[] {
  return holds.filter(({ liftedAt }) => !liftedAt || backfill || (!live && capturedAt <= liftedAt));
}

/** Whether the source's clock shows that this machine's has been set back, to a slot whose time is over. */
function isBelated(state: TableState | undefined, { slot, clockAgrees, backfill }: Capture): boolean {
  return !backfill && clockAgrees === false && slot <= (state?.confirmedThrough ?? "");
}

/** A clock that is out by less than this expires no slot much before its time. */
const LEAP_MS = 7 * 86_400_000;

/** What the source's clock has shown of the table's slots, after a capture. */
function clockAfter(
  { state, ledger }: SlotHistory,
  { slot, capturedAt, clockAgrees, backfill }: Capture,
): Partial<TableState> {
  if (backfill || clockAgrees === undefined) return {};
  if (clockAgrees) return { confirmedThrough: slot, doubtfulFrom: undefined };
  const before = ledger.findLast((entry) => entry.slot < slot);
  const leapt =
    before && before.slot === state?.confirmedThrough && Date.parse(capturedAt) - +before.capturedAt > LEAP_MS;
  return leapt ? { doubtfulFrom: slot } : {};
}

/** A slot's first capture wins. A backfill may also fill a slot that has expired. */
function isSettled({ state }: SlotHistory, entry: LedgerEntry | undefined, capture: Capture): boolean {
  if (!entry) return false;
  if (capture.retake) return !capture.live && +entry.capturedAt > Date.parse(capture.capturedAt);
  if (capture.backfill) return isKept(entry);
  return !isPremature(state, entry.slot) || capture.datedFiles !== undefined;
}

/** Loads the captures of one transaction. */
class Loader {
  readonly counts: Partial<Counts>[] = [];
  readonly notices: string[] = [];
  /** The captures that have taken their slot. */
  readonly loaded: Capture[] = [];
  readonly history: SlotHistory;
  readonly holds: Hold[];
  private readonly job: SnapshotJob;

  constructor(job: SnapshotJob, history: SlotHistory, holds: Hold[]) {
    this.job = job;
    this.history = history;
    this.holds = holds;
  }

  /** A backfill may come from any restored backup, and says nothing of the table's source. */
  private sourceAfter({ origin, backfill }: Capture): Partial<TableState> {
    if (!origin || backfill) return {};
    return { source: guardSource(this.history.state, origin, this.job.options.adopt), position: origin.position };
  }

  async load(capture: Capture): Promise<void> {
    const { history, job } = this;
    const { slot, origin } = capture;
    const source = this.sourceAfter(capture);
    const adopted = origin && !capture.backfill && whyNotItsSource(history.state, origin);
    if (adopted) this.notices.push(`its source is now ${origin.source.seen[0]}.`);
    if (isBelated(history.state, capture)) {
      const problem = `by the source's clock, slot ${slot} is over, so today's rows are not filed under it.`;
      return void this.notices.push(`${problem} Set this machine's clock.`);
    }
    if (!isSettled(history, history.entry(slot), capture)) return this.write(capture, source);
    if (adopted) this.notices.push(`slot ${slot} keeps its first capture. Add --retake to replace it.`);
    if (adopted || capture.live) history.update(source);
    if (adopted) job.changed();
  }

  private async write(capture: Capture, source: Partial<TableState>): Promise<void> {
    const { history, job } = this;
    const { config, fitting } = job;
    const { unit, state } = history;
    const { slot, opened, backfill } = capture;
    if (!state) for (const suffix of ["", "__latest"]) await unit.claim(unit.object("original", suffix));
    const { table } = opened;
    const { columns: stored, exclusions } = state ?? {};
    const { dialect } = unit;
    const shape = planShape({ config, table, stored, exclusions, dialect, fitting, rewriting: false });
    const feed = job.feed(opened, shape.columns, [capture.where], holdsFor(capture, this.holds, capture.live));
    guardKeyed(config, shape, table);
    unit.placement = placementOf(config, shape, table);
    const written = await namingRows(shape, feed, () => history.layout.write(history, slot, shape, feed));
    await unit.dropScratch();

    const { rows, columns, schema } = written;
    const shrunk = this.judgeSize(capture, rows);
    const [capturedAt, { lagSeconds }] = [new Date(capture.capturedAt), capture];
    await history.put({
      slot,
      state: backfill ? "backfilled" : "loaded",
      capturedAt,
      rows,
      columns,
      schema,
      lagSeconds,
    });
    if (isPremature(state, slot)) {
      history.confirm(slot);
      if (!capture.retake) this.notices.push(`slot ${slot} had been captured too early, and is captured again.`);
    }
    history.reshaped ||= isReshaped(shape);
    history.update({
      ...source,
      columns: shape.stored,
      key: shape.key.map((column) => column.name),
      exclusions: shape.exclusions,
      erased: this.holds.length > 0 || undefined,
      files: filesAfter(state?.files, capture.files),
      retention: state ? state.retention : config.retention,
      ...clockAfter(history, capture),
    });
    if (capture.datedFiles) await recordDatedFiles(unit, config.name, slot, capture.datedFiles);
    // A table that is being refilled does not show that the rows have gone.
    if (capture.live && !backfill && !shrunk && mayLiftHolds(config, state)) await this.liftHolds(feed, capture);

    const keyChange = config.layout === "delta" && describeKeyChange(state, shape);
    this.notices.push(...shape.notices, ...(keyChange ? [`${keyChange}.`] : []));
    this.counts.push({ ...written, ...(capture.live ? feed.received : { suppressed: feed.received.suppressed }) });
    this.loaded.push(capture);
  }

  /** Whether the capture has under half the rows of the slot before it. A retake may not do that to its own slot. */
  private judgeSize({ slot }: Capture, rows: number): boolean {
    const { history, job } = this;
    // A plan does not know how many rows a delta slot would hold.
    if (job.script) return false;
    const own = history.entry(slot);
    if (own && isKept(own) && hasShrunk(own.rows, rows) && !job.options.allowShrink) {
      const problem = `the retake has ${rows} rows, and slot ${slot} has ${own.rows}, so the slot is unchanged.`;
      throw new ShrunkRetake("refused", `${problem} If the source is right, run with --allow-shrink.`);
    }
    const before = history.ledger.findLast((entry) => entry.slot < slot);
    if (!before || !hasShrunk(before.rows, rows)) return false;
    this.notices.push(
      `slot ${slot} has shrunk to ${rows} rows, from ${before.rows}. It is kept, and slot ${before.slot} will not ` +
        "expire until `kakehi compact --allow-shrink`.",
    );
    return true;
  }

  private async liftHolds(feed: Feed, { capturedAt }: Capture): Promise<void> {
    for (const hold of await feed.spentHolds()) {
      hold.liftedAt = capturedAt;
      await writeHold(this.history.unit, this.history.unit.table, hold);
    }
  }
}

/** What the warehouse holds of a table once its captures have been committed. */
export interface Loaded {
  /** The captures that took their slot. Each of the others met one that takes precedence. */
  captures: Capture[];
  state: TableState | undefined;
  holds: Hold[];
  /** How many it keeps. */
  slots: number;
}

/** Loads captures of one period into their slots, in one transaction. */
export async function loadCaptures(
  job: SnapshotJob,
  captures: readonly Capture[],
  options?: TransactionOptions,
): Promise<Loaded> {
  const { operation, config, fitting } = job;
  const load = async (unit: Unit): Promise<Loader> => {
    const history = await SlotHistory.open(job, unit, captures[0]?.every);
    const holds = !history.state || history.state.erased ? await readHolds(unit, config.name) : [];
    const loader = new Loader(job, history, holds);
    for (const capture of captures) await loader.load(capture);
    await history.save();
    if (config.after && loader.loaded.length > 0) await markHookDue(unit, config.name, operation.now());
    return loader;
  };
  const { counts, notices, loaded, history, holds } = await fitting.until(() =>
    operation.withUnit(config.name, load, options),
  );
  for (const each of counts) addCounts(job.result, each);
  job.notify(...notices);
  if (loaded.length > 0) job.changed();
  return { captures: loaded, state: history.state, holds, slots: history.kept.length };
}
