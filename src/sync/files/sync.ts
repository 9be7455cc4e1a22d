import type { IncrementalConfig } from "../../config/tables.ts";
import type { ReadOptions } from "../../engines/source.ts";
import { hasCode, KakehiError } from "../../errors.ts";
import { Misfit } from "../../formats/misfit.ts";
import { recordFiles } from "../../state/files.ts";
import { markHookDue } from "../../state/hooks.ts";
import { type TableState, writeState } from "../../state/tables.ts";
import { alterTable } from "../alter.ts";
import { widerGuess } from "../fitting.ts";
import { whyReconcile } from "../incremental/schedule.ts";
import type { Job } from "../job.ts";
import { type Chooser, type Outcome, syncedState, withPairing } from "../pairing.ts";
import { isReshaped } from "../shape.ts";
import type { Unit } from "../unit.ts";
import { type Arrivals, signatureOf } from "./arrivals.ts";
import { chooseFiles } from "./choose.ts";
import { guardCorrections, guardResent, guardUnclaimedRows } from "./guards.ts";
import { guardRetype, mergeRetyping } from "./retype.ts";
import { type FilePairing, mergeOfFiles, stageFiles, suspectFiles } from "./suspects.ts";

/** The files that are set aside in this run, with their errors. */
class BadFiles extends Map<string, KakehiError> {
  /** Rows have been erased from the table, and an error must not quote a value of one. */
  discreet = false;
  /** Whether the warehouse has been given Parquet files to read itself. Its errors do not say which is damaged. */
  parquet: "unused" | "direct" | "through kakehi" = "unused";

  readonly setAside: NonNullable<ReadOptions["onBadFile"]> = ({ path }, error) => {
    if (!(error instanceof KakehiError) || error.transient || error.failover) return false;
    if (error instanceof Misfit && widerGuess(error)) return false;
    const quotes = error instanceof Misfit && this.discreet;
    const problem =
      quotes &&
      `${error.place}: column "${error.column.name}" has a value that does not fit its type. Correct it, or set a type under \`columns\`.`;
    this.set(path, problem ? new KakehiError("data", problem) : error);
    return true;
  };
}

async function loadFiles(pairing: FilePairing, arrivals: Arrivals, bad: BadFiles | undefined): Promise<Outcome> {
  const { job, unit, target, state, shape, feed, retained, now } = pairing;
  const { read, record, forget, all, rereads } = arrivals;
  if (bad?.parquet === "through kakehi") pairing.reader.asParquet = undefined;
  else if (bad && pairing.reader.asParquet?.({ table: feed.table, columns: shape.columns, filters: [] }))
    bad.parquet = "direct";
  await guardUnclaimedRows(pairing, arrivals);
  guardRetype(pairing, Boolean(bad?.size));
  job.decide(
    state ? "merge" : "load",
    `${read.length} ${all ? "files are read" : "files are new or have changed"}: ${feed.table.label}.`,
  );
  const merge = mergeOfFiles(pairing, arrivals);
  await (state ? alterTable(unit, target, { ...shape, reset: [] }) : unit.create(target, shape.stored));

  if (shape.key.length === 0 && !retained && !rereads && shape.reset.length === 0) {
    merge.counts.inserted = await unit.load(target, shape.columns, feed.rows(), { fresh: !state });
  } else {
    const staged = await stageFiles(pairing);
    await guardResent(pairing, arrivals, staged, bad?.setAside);
    await mergeRetyping(pairing, merge, await suspectFiles(pairing, arrivals, staged));
    guardCorrections(pairing, arrivals, merge.counts.deleted, bad?.setAside);
  }
  await recordFiles(unit, job.config.name, record, now, state ? forget : "all");
  // A file that has rows in the table and could not be read again is still to be read under the new options.
  const complete = !arrivals.known.some(({ path }) => bad?.has(path));
  const synced = syncedState(pairing, merge.rows);
  await writeState(unit, {
    ...synced,
    files: state?.files && !arrivals.arrived ? { ...state.files, traits: feed.table.traits } : synced.files,
    signature: complete ? signatureOf(job.config) : state?.signature,
    keepsDeleted: true,
    reconciledAt: all && complete ? now : state?.reconciledAt,
    retention: state ? state.retention : job.config.retention,
  });
  const { inserted, updated, deleted } = merge.counts;
  const changed = !state || isReshaped(shape) || inserted + updated + deleted + arrivals.moved.size > 0;
  return { ...merge.counts, changed };
}

/** Ends a run that has no rows to read. */
async function loadNothing(
  job: Job<IncrementalConfig>,
  unit: Unit,
  state: TableState | undefined,
  { read, record, forget, moved }: Arrivals,
): Promise<void> {
  const { config, operation } = job;
  job.decide("nothing", "no file is new or has changed.");
  if (!state) return;
  const empty = new Set(read.map(({ path }) => path));
  const [entries, paths] = [record.filter(({ path }) => !empty.has(path)), forget.filter((path) => !empty.has(path))];
  await recordFiles(unit, config.name, entries, operation.now(), paths);
  if (moved.size > 0 && config.after) await markHookDue(unit, config.name, operation.now());
  await writeState(unit, { ...state, syncedAt: operation.now() });
}

async function loadArrivals(job: Job<IncrementalConfig>, bad: BadFiles | undefined): Promise<void> {
  const { config, options, operation } = job;
  let arrivals: Arrivals;
  let notices: string[] = [];
  let moved = false;
  const choose: Chooser = async (unit, access, state) => {
    if (bad) bad.discreet = state?.erased === true;
    // Under `auto` nothing is read twice: a file cannot change unseen.
    const due = state && config.reconcile !== "auto" && whyReconcile(job, state, operation.now());
    // A column that becomes text is to hold its values as they are written, which the stored numbers and dates are not.
    const respelled = state?.columns.some(({ name }) => job.fitting.widened.get(name)?.kind === "text");
    const all = Boolean(!state || options.fullRefresh || due || respelled || state.signature !== signatureOf(config));
    const chosen = await chooseFiles(job, unit, access, { state, all, bad, onBadFile: bad?.setAside });
    ({ arrivals } = chosen);
    [notices, moved] = [arrivals.notices, arrivals.moved.size > 0];
    if (chosen.table) return chosen.table;
    notices.push(...arrivals.read.map(({ path }) => `${path} is empty, and has not been loaded.`));
    if (!state && notices.length === 0 && !bad?.size)
      notices.push(`no file matches "${config.from ?? config.name}" yet.`);
    return void (await loadNothing(job, unit, state, arrivals));
  };
  await withPairing(job, (pairing) => loadFiles(pairing, arrivals, bad), { choose });
  if (moved) job.changed();
  job.notify(...abridged(notices));
}

const MOST_NOTICES = 20;

const abridged = (notices: readonly string[]): readonly string[] =>
  notices.length <= MOST_NOTICES
    ? notices
    : [...notices.slice(0, MOST_NOTICES), `${notices.length - MOST_NOTICES} more files are copies, renamed or empty.`];

/**
 * Loads each file once, and again when it is sent with other content. Without a key the files are independent of
 * each other, so a bad one is reported and the others load. With one, a later file may build on an earlier.
 */
export async function syncFiles(job: Job<IncrementalConfig>): Promise<void> {
  if (job.config.key) return loadArrivals(job, undefined);
  const bad = new BadFiles();
  try {
    for (;;) {
      const known = bad.size;
      try {
        return await loadArrivals(job, bad);
      } catch (error) {
        if (bad.parquet === "direct" && hasCode(error, "warehouse") && !error.transient) bad.parquet = "through kakehi";
        else if (bad.size === known) throw error;
        // A file that is left out must widen no column.
        job.fitting.widened.clear();
      }
    }
  } finally {
    for (const error of new Set(bad.values())) job.fail(error);
  }
}
