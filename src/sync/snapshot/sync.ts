import { setTimeout as sleep } from "node:timers/promises";
import { listedAddresses } from "../../config/addresses.ts";
import type { SnapshotConfig } from "../../config/tables.ts";
import { overlap } from "../../engines/identity.ts";
import { KakehiError } from "../../errors.ts";
import { isAhead } from "../../model/clock.ts";
import { dueSlot, newestOpenedSlot, nextOpening, parseSlot, type Slot } from "../../model/slots.ts";
import type { SpooledCapture, SpoolListing } from "../../spool/spool.ts";
import { type Hold, readHolds } from "../../state/holds.ts";
import { loadedAmong } from "../../state/ledger.ts";
import type { Store } from "../../state/store.ts";
import { readStates, type TableState } from "../../state/tables.ts";
import { askedOf, whyNotItsSource } from "../identity.ts";
import type { Job, SyncOptions } from "../job.ts";
import type { Operation } from "../operation.ts";
import { retrying } from "../sources.ts";
import { loadSpool } from "./backlog.ts";
import { captureSource, type Pending } from "./capture.ts";
import { captureDatedFiles, isDated } from "./dated.ts";
import { guardHistory, isPremature } from "./history.ts";
import { memoryOf, recallTable, rememberTable } from "./memory.ts";
import { describeForeign, isForeign } from "./ownership.ts";
import { expireSlots, maintainViews } from "./upkeep.ts";

/** How long a capture waits to hear from the warehouse whether it is needed. */
const LEDGER_WAIT_MS = 1500;

/** The slot that a run is to capture now, if any. */
export function slotToCapture(config: SnapshotConfig, { backfill }: SyncOptions, now: Date): Slot | undefined {
  const { name, calendar } = config;
  // Dated files say themselves which slots there are, so such a table always has a look.
  if (backfill === undefined) return isDated(config) ? newestOpenedSlot(now, calendar) : dueSlot(now, calendar);
  const slot = parseSlot(backfill, calendar);
  const example = { hour: "2026-03-01T14:00", day: "2026-03-01", month: "2026-03" }[calendar.every];
  if (!slot)
    throw new KakehiError("config", `--backfill ${backfill} names no slot of ${name}. Write it like ${example}.`);
  if (slot <= newestOpenedSlot(now, calendar)) return slot;
  throw new KakehiError(
    "config",
    `--backfill ${backfill} is not in the past for ${name}. Give a slot whose time has come.`,
  );
}

/** What the warehouse has of the snapshot tables. */
interface Known {
  states: Map<string, TableState>;
  /** By table: whether the slot that is due has been loaded, and is still kept. */
  loaded: Map<string, { kept: boolean }>;
  holds: Map<string, Hold[]>;
}

async function readKnown(store: Store, all: readonly Pending[]): Promise<Known> {
  const due = new Map(all.flatMap(({ job, due }) => (due ? [[job.config.name, due]] : [])));
  const states = new Map((await readStates(store)).map((state) => [state.name, state]));
  const entries = due.size > 0 ? await loadedAmong(store, [...due.values()]) : [];
  const loaded = new Map(
    entries.filter(({ table, slot }) => due.get(table) === slot).map((each) => [each.table, each]),
  );
  const holds = new Map<string, Hold[]>();
  for (const name of due.keys()) if (states.get(name)?.erased) holds.set(name, await readHolds(store, name));
  return { states, loaded, holds };
}

/** Undefined where the warehouse does not say in time. */
async function consultWarehouse(operation: Operation, all: readonly Pending[]): Promise<Known | undefined> {
  const asking = operation.withStore((store) => readKnown(store, all));
  // Its failure is dealt with below, once the engine has been loaded.
  asking.catch(() => {});
  const waiting = new AbortController();
  // Loading the engine's code is no sign of trouble with the warehouse, so the wait starts after it.
  const { patienceMs = LEDGER_WAIT_MS } = (await operation.warehouse().catch(() => undefined)) ?? {};
  const answer = await Promise.race([asking, sleep(patienceMs, undefined, waiting)]).catch(() => undefined);
  waiting.abort();
  return answer;
}

/** Whether the slot that is due has its capture from this source, in the warehouse or in the spool. */
function isCaptured({ job, due, spooled, state }: Pending, entry: { kept: boolean } | undefined): boolean {
  const { operation, config, options } = job;
  const own = ({ manifest: { origin } }: SpooledCapture): boolean => !origin || !whyNotItsSource(state, origin);
  if (spooled.some((capture) => capture.manifest.slot === due && own(capture))) return true;
  if (!entry || options.backfill !== undefined) return entry?.kept === true;
  // Only the source itself can tell whether a URL that is not on record leads to the same rows.
  const known =
    overlap(state?.source?.listed ?? [], listedAddresses(operation.config, config.source)) &&
    state?.source?.reading?.asked === askedOf(config);
  return known && !isPremature(state, due as Slot);
}

/** Takes off the list what is not this source's, and what has been captured already. */
async function review(pending: Pending, known: Known | undefined): Promise<void> {
  const { job, due } = pending;
  const { operation, config, options } = job;
  const state = known?.states.get(config.name);
  pending.state = state;
  try {
    if (state) guardHistory(state, config);
    job.columns = state;
  } catch (error) {
    job.fail(error);
    // A capture under another layout loads once the config is set back. One of another period never could.
    if (state?.every !== config.calendar.every) pending.due = undefined;
  }
  const foreign = new Set(pending.spooled.filter((capture) => isForeign(operation.config, config, state, capture)));
  job.notify(...describeForeign(operation.spool, [...foreign]));
  pending.spooled = pending.spooled.filter((capture) => !foreign.has(capture));
  if (!pending.due) return;

  const recalled = state && pending.spooled.length === 0 ? undefined : await recallTable(job);
  const stored = state && memoryOf(job, state, known?.holds.get(config.name) ?? []);
  // What waits in the spool is newer than the state.
  pending.memory = stored ? { ...stored, columns: recalled?.columns ?? stored.columns } : recalled;
  if (options.retake || (isDated(config) && options.backfill === undefined)) return;
  if (!isCaptured(pending, known?.loaded.get(config.name))) return;
  if (options.backfill !== undefined) job.notify(`slot ${due} already has a capture. Add --retake to replace it.`);
  job.decide("nothing", `slot ${due} has its capture.`);
  pending.due = undefined;
}

/** Phase one of a run: captures what is due, into the warehouse or into the spool. */
export async function captureDue(
  operation: Operation,
  jobs: readonly Job<SnapshotConfig>[],
  listing: SpoolListing,
): Promise<Pending[]> {
  const all = jobs.map((job): Pending => {
    const { config, options, result } = job;
    const spooled = listing.captures.filter(({ manifest }) => manifest.table.name === config.name);
    const pending = {
      job,
      due: config.unlisted ? undefined : slotToCapture(config, options, job.startedAt),
      spooled,
      loaded: false,
    };
    result.slot = pending.due;
    job.capturing = true;
    if (!pending.due && job.script)
      job.decide("nothing", `no slot is due until ${nextOpening(job.startedAt, config.calendar).toISOString()}.`);
    if (options.retake && !pending.due)
      job.notify("no slot's window is open. To retake a past slot, add --backfill SLOT.");
    for (const { belongsTo, error } of listing.unreadable) if (belongsTo(config.name)) job.fail(error);
    return pending;
  });
  const known = all.length > 0 ? await consultWarehouse(operation, all) : undefined;
  await Promise.all(all.map((pending) => review(pending, known)));
  const health = { answers: known !== undefined };
  const due = all.filter((pending) => pending.due && !isDated(pending.job.config));
  const dated = all.filter((pending) => pending.due && isDated(pending.job.config));
  const sources = [...new Set(due.map(({ job }) => job.config.source))];
  const captures = sources.map((name) =>
    captureSource(
      operation,
      name,
      due.filter(({ job }) => job.config.source === name),
      health,
    ),
  );
  await Promise.allSettled(captures);
  // Files wait for their capture, so the databases have gone first.
  for (const pending of dated)
    await captureDatedFiles(pending, health).catch((error) => pending.job.fail(error, "failed"));
  operation.signal.throwIfAborted();
  return all;
}

async function applyRetention({ job, loaded }: Pending): Promise<void> {
  try {
    const expired = await retrying(() => expireSlots(job), job.operation.signal);
    if (expired.length === 0) return;
    const slots = expired.map(({ slot }) => slot);
    job.changed();
    if (job.script) job.script.expired = slots;
    else job.notify(`expired ${slots.length > 3 ? `${slots.length} slots` : slots.join(", ")}.`);
  } catch (error) {
    job.fail(error, "failed", loaded ? " The new capture has been loaded." : "");
  }
}

/** Phase two, for one table: loads its spool oldest first, then applies `retention`. */
export async function settleSnapshots(pending: Pending): Promise<void> {
  const { job } = pending;
  const { operation, config, options } = job;
  await loadSpool(pending);
  if (pending.memory) await rememberTable(job, pending.memory).catch((error) => job.notify(operation.explain(error)));
  // A backfill changes no other slot.
  if (options.backfill !== undefined || config.unlisted) return;
  if (pending.loaded || options.allowShrink) await applyRetention(pending);
  let { state } = pending;
  const early = state?.futureFrom || isAhead(state?.syncedAt, operation.now());
  if (state?.mode === "snapshot" && (pending.crowded || early)) {
    // The slots are whole either way, and the next capture tries this again.
    state = await maintainViews(job).catch((error) => void job.notify(operation.explain(error)));
  }
  if (state?.doubtfulFrom)
    job.notify(
      `by the source's clock, slot ${state.doubtfulFrom} has not come yet, so it and later ones do not count for \`retention\`. Set this machine's clock.`,
    );
  else if (state?.futureFrom)
    job.notify(
      `slot ${state.futureFrom} is later than this machine's clock. ${config.name}__latest and \`retention\` pass ` +
        "over it and any later slot. One that was captured too early is captured again when it is due.",
    );
}
