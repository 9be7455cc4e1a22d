import { FILE_OPTIONS } from "../../config/schema.ts";
import type { IncrementalConfig } from "../../config/tables.ts";
import type { FileAccess, SourceFile } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { type LoadedFile, readLoadedFiles, recordFiles } from "../../state/files.ts";
import { type TableState, writeState } from "../../state/tables.ts";
import { alterTable } from "../alter.ts";
import { guardReset } from "../guards.ts";
import { whyReconcile } from "../incremental/schedule.ts";
import type { Job } from "../job.ts";
import { type Chooser, type Outcome, type Pairing, syncedState, withPairing } from "../pairing.ts";
import { isReshaped } from "../shape.ts";
import type { Unit } from "../unit.ts";
import { mergeOfFiles, suspectFiles } from "./suspects.ts";

/** What a run has to do about a table's files. */
interface Arrivals {
  read: SourceFile[];
  /** Those whose entry in the state must be written. */
  record: LoadedFile[];
  /** Every file that is there is being read, and compared with the rows that it gave before. */
  all: boolean;
  /** Some of the files being read have been loaded before. */
  rereads: boolean;
}

/** When this changes, the files that have been loaded may give other rows. */
function signatureOf(config: IncrementalConfig): string {
  const options = ["key", "include_columns", "exclude_columns", "columns", "retention", ...FILE_OPTIONS];
  return JSON.stringify(options.map((option) => config[option as keyof IncrementalConfig]));
}

async function findArrivals(
  job: Job<IncrementalConfig>,
  unit: Unit,
  access: FileAccess,
  state: TableState | undefined,
): Promise<Arrivals> {
  const { config, options, operation } = job;
  const present = await access.match(config.from ?? config.name);
  const loaded = state ? await readLoadedFiles(unit, config.name) : new Map<string, LoadedFile>();
  const record: LoadedFile[] = [];
  for (const file of present.filter(({ path, version }) => loaded.get(path)?.version !== version)) {
    record.push({ ...file, sha256: (await access.fingerprint(file)).sha256 });
  }
  const arrived = record.filter(({ path, sha256 }) => loaded.get(path)?.sha256 !== sha256);
  // A key that a file no longer has falls back to the row of an earlier file, which must be read for it.
  const mayUncover = config.key !== undefined && arrived.some(({ path }) => loaded.has(path));
  // Under `auto` nothing is read twice: a file cannot change unseen.
  const due = state && config.reconcile !== "auto" && whyReconcile(job, state, operation.now());
  const all = Boolean(!state || options.fullRefresh || due || mayUncover || state.signature !== signatureOf(config));
  const read = all ? present : arrived;
  return { read, record, all, rereads: read.some(({ path }) => loaded.has(path)) };
}

async function loadFiles(
  pairing: Pairing<IncrementalConfig>,
  { read, record, all, rereads }: Arrivals,
): Promise<Outcome> {
  const { job, unit, target, state, shape, feed, retained, now } = pairing;
  guardReset(shape.reset[0], "the rows of files that have gone would lose their value");
  job.decide(
    state ? "merge" : "load",
    `${read.length} ${all ? "files are read" : "files are new or have changed"}: ${feed.table.label}.`,
  );
  const merge = mergeOfFiles(pairing, read);
  await (state ? alterTable(unit, target, shape) : unit.create(target, shape.stored));

  if (shape.key.length === 0 && !retained && !rereads) {
    merge.counts.inserted = await unit.load(target, shape.columns, feed.rows(), { fresh: !state });
  } else await merge.apply(await suspectFiles(pairing, read));
  await recordFiles(unit, job.config.name, record, now, !state);
  const reconciledAt = all ? now : state?.reconciledAt;
  const retention = state ? state.retention : job.config.retention;
  await writeState(unit, {
    ...syncedState(pairing, merge.rows),
    signature: signatureOf(job.config),
    keepsDeleted: true,
    reconciledAt,
    retention,
  });
  const { inserted, updated, deleted } = merge.counts;
  return { ...merge.counts, changed: !state || isReshaped(shape) || inserted + updated + deleted > 0 };
}

/** Loads each file once, and again when it is sent with other content. */
export async function syncFiles(job: Job<IncrementalConfig>): Promise<void> {
  const { config, operation } = job;
  let arrivals: Arrivals;
  const choose: Chooser = async (unit, access, state) => {
    if (state && state.mode !== "incremental") {
      throw new KakehiError(
        "refused",
        `the table was loaded in mode ${state.mode}, so its rows do not say which file they came from. Drop it in the warehouse to load it anew.`,
      );
    }
    arrivals = await findArrivals(job, unit, access, state);
    const table = arrivals.read.length > 0 ? await access.describeFiles(arrivals.read, config, true) : undefined;
    // Files that have not even a header have nothing but the name of the file.
    if (table && table.columns.length > 1) return table;
    if (table) job.notify(`${table.label} is empty, and has not been loaded.`);
    else if (!state) job.notify(`no file matches "${config.from ?? config.name}" yet.`);
    else await recordFiles(unit, config.name, arrivals.record, operation.now(), false);
    job.decide("nothing", "no file is new or has changed.");
    if (state) await writeState(unit, { ...state, syncedAt: operation.now() });
    return undefined;
  };
  await withPairing(job, (pairing) => loadFiles(pairing, arrivals), { choose });
}
