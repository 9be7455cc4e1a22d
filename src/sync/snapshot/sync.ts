import { setTimeout as sleep } from "node:timers/promises";
import type { SnapshotConfig } from "../../config/tables.ts";
import { hasCode, KakehiError } from "../../errors.ts";
import { Misfit } from "../../formats/misfit.ts";
import { dueSlot, newestOpenedSlot, nextOpening, parseSlot, type Slot } from "../../model/slots.ts";
import type { SpooledCapture, SpoolListing } from "../../spool/spool.ts";
import { loadedAmong } from "../../state/ledger.ts";
import { readStates } from "../../state/tables.ts";
import type { Job, SyncOptions } from "../job.ts";
import type { Operation } from "../operation.ts";
import { retrying } from "../sources.ts";
import { captureSource, type Pending } from "./capture.ts";
import { captureDatedFiles, isDated } from "./dated.ts";
import { expireSlots, guardHistory, loadCapture } from "./history.ts";
import { reopenCapture } from "./spooling.ts";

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

/** Takes off the list what the ledger already has. False where the warehouse does not say in time. */
async function consultLedger(operation: Operation, all: readonly Pending[]): Promise<boolean> {
  const slots = all.flatMap(({ due }) => due ?? []);
  if (slots.length === 0) return true;
  const asking = operation.withStore(async (store) => ({
    loaded: await loadedAmong(store, slots),
    states: await readStates(store),
  }));
  // Its failure is dealt with below, once the engine has been loaded.
  asking.catch(() => {});
  const waiting = new AbortController();
  // Loading the engine's code is no sign of trouble with the warehouse, so the wait starts after it.
  const { patienceMs = LEDGER_WAIT_MS } = (await operation.warehouse().catch(() => undefined)) ?? {};
  const answer = await Promise.race([asking, sleep(patienceMs, undefined, waiting)]).catch(() => undefined);
  waiting.abort();
  for (const pending of answer ? all : []) {
    const { job, due } = pending;
    const state = answer?.states.find(({ name }) => name === job.config.name);
    try {
      if (state) guardHistory(state, job.config);
    } catch (error) {
      job.fail(error);
      // A capture under another layout loads once the config is set back. One of another period never could.
      if (state?.every !== job.config.calendar.every) pending.due = undefined;
    }
    const entry = answer?.loaded.find(({ table, slot }) => table === job.config.name && slot === due);
    if (entry && (entry.kept || job.options.backfill === undefined)) skipCaptured(pending);
  }
  return answer !== undefined;
}

function skipCaptured(pending: Pending): void {
  const { job, due } = pending;
  if (job.options.retake || !due || (isDated(job.config) && job.options.backfill === undefined)) return;
  if (job.options.backfill !== undefined) job.notify(`slot ${due} already has a capture. Add --retake to replace it.`);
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
    if (!pending.due && job.script)
      job.decide("nothing", `no slot is due until ${nextOpening(job.startedAt, config.calendar).toISOString()}.`);
    if (options.retake && !pending.due)
      job.notify("no slot's window is open. To retake a past slot, add --backfill SLOT.");
    if (spooled.some(({ manifest }) => manifest.slot === pending.due)) skipCaptured(pending);
    for (const { belongsTo, error } of listing.unreadable) if (belongsTo(config.name)) job.fail(error);
    return pending;
  });
  const health = { answers: await consultLedger(operation, all) };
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

async function loadSpooled(pending: Pending, capture: SpooledCapture): Promise<void> {
  const { job } = pending;
  const { spool, signal } = job.operation;
  await job.operation.ready();
  job.decide("load", `the capture of ${capture.manifest.slot} waits in the spool.`);
  const loaded = await retrying(() => loadCapture(job, reopenCapture(spool, capture)), signal);
  pending.loaded ||= loaded && !capture.manifest.backfill;
  await spool.remove(capture);
}

/** Phase two, for one table: loads its spool oldest first, then applies `retention`. */
export async function settleSnapshots(pending: Pending): Promise<void> {
  const { job } = pending;
  const { operation, config, options } = job;
  // A backfill changes no other slot.
  const waiting = pending.spooled.filter(
    ({ manifest }) => options.backfill === undefined || manifest.slot === job.result.slot,
  );
  const stuck = new Map<SpooledCapture, unknown>();
  for (const capture of waiting) {
    try {
      await loadSpooled(pending, capture);
      // A retake also takes the place of the slot's earlier captures that could not be loaded.
      for (const earlier of capture.manifest.retake ? stuck.keys() : []) {
        if (earlier.manifest.slot === capture.manifest.slot && stuck.delete(earlier))
          await operation.spool.remove(earlier);
      }
    } catch (error) {
      operation.signal.throwIfAborted();
      stuck.set(capture, error);
    }
  }
  for (const error of new Set(stuck.values())) {
    const captures = [...stuck.keys()].filter((capture) => stuck.get(capture) === error);
    const [first] = captures as [SpooledCapture];
    const kept =
      captures.length > 1
        ? `${captures.length} captures from ${first.manifest.slot} on are`
        : `The capture of ${first.manifest.slot} is`;
    const where = job.script
      ? ""
      : ` ${kept} kept in the spool (${operation.spool.locate(first)}) for a later run to load.`;
    if (hasCode(error, "spool")) job.fail(error);
    else job.fail(error, hasCode(error, "refused", "data") && !(error instanceof Misfit) ? "failed" : "spooled", where);
  }
  if (options.backfill !== undefined || config.unlisted || !(pending.loaded || options.allowShrink)) return;
  try {
    const expired = await retrying(() => expireSlots(job), operation.signal);
    if (expired.length === 0) return;
    const slots = expired.map(({ slot }) => slot);
    job.changed();
    if (job.script) job.script.expired = slots;
    else job.notify(`expired ${slots.length > 3 ? `${slots.length} slots` : slots.join(", ")}.`);
  } catch (error) {
    job.fail(error, "failed", pending.loaded ? " The new capture has been loaded." : "");
  }
}
