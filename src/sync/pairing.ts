import type { IncrementalConfig, ReplaceConfig } from "../config/tables.ts";
import { overlap, type SourceIdentity } from "../engines/identity.ts";
import { isBehind } from "../engines/position.ts";
import type { FileAccess, Reader, SourceTable } from "../engines/source.ts";
import type { TransactionOptions } from "../engines/warehouse.ts";
import { addCounts, type Counts } from "../events.ts";
import { isAhead } from "../model/clock.ts";
import type { Relation } from "../model/names.ts";
import { deleteHold, type Hold, readHolds } from "../state/holds.ts";
import { markHookDue } from "../state/hooks.ts";
import { readStates, type TableState } from "../state/tables.ts";
import { adoptTable } from "./adopt.ts";
import { mayLiftHolds } from "./erase/holds.ts";
import type { Feed } from "./feed.ts";
import { traitsOf } from "./files/traits.ts";
import { filesAfter, filesOf } from "./files-seen.ts";
import { guardMode, namingRows } from "./guards.ts";
import { horizonOf, retentionColumn, sourceOperand, storedOperand, withinRetention } from "./horizon.ts";
import { guardSource, sightingOf, whyNotItsSource } from "./identity.ts";
import type { Job } from "./job.ts";
import { placementOf } from "./placement.ts";
import { guardReplica } from "./replica.ts";
import { planShape, type Shape } from "./shape.ts";
import type { Endpoint } from "./sources.ts";
import type { Unit } from "./unit.ts";

export type MirrorConfig = ReplaceConfig | IncrementalConfig;

/** A warehouse table under its lease, beside its source at one point in time. */
export interface Pairing<C extends MirrorConfig = MirrorConfig> {
  job: Job<C>;
  unit: Unit;
  target: Relation;
  /** Undefined where the table does not exist. */
  state: TableState | undefined;
  /** What outlives a table that a user has dropped. */
  archive: TableState["archive"];
  shape: Shape;
  reader: Reader;
  feed: Feed;
  /** A filter for the warehouse's rows that `retention` still keeps. */
  retained: string | undefined;
  now: Date;
  identity: SourceIdentity;
  /** Why the whole table must be compared, whatever the state says. */
  distrust: string | undefined;
  holds: Hold[];
}

/** Where a first load by key range gathers its rows. Not every warehouse can move a table between schemas. */
export const loadingTable = (unit: Unit): Relation => unit.object("original", "__loading");

/** The state as far as the warehouse bears it out: a table or column that a user has dropped is loaded again. */
export async function confirmed(
  unit: Unit,
  target: Relation,
  state: TableState | undefined,
): Promise<TableState | undefined> {
  const names = state && (await unit.tx.columnsOf(target))?.map(unit.dialect.fold);
  return names && { ...state, columns: state.columns.filter(({ name }) => names.includes(unit.dialect.fold(name))) };
}

/** Picks the files to read, knowing what the warehouse has. With none, there is nothing to do. */
export type Chooser = (
  unit: Unit,
  files: FileAccess,
  state: TableState | undefined,
) => Promise<SourceTable | undefined>;

/** What one transaction did. */
export interface Outcome extends Partial<Counts> {
  /** Readers can tell the table from what it was. */
  changed: boolean;
}

export interface PairingOptions extends TransactionOptions {
  choose?: Chooser;
}

/** Why the cursor and the record of files cannot be trusted, so that the whole table must be compared. */
function whyDistrusted(
  config: MirrorConfig,
  state: TableState | undefined,
  { position }: Reader,
  moved: boolean,
  now: Date,
): string | undefined {
  if (moved) return "it is being adopted for another source";
  const last = state?.position;
  if (position && last && (isBehind(position, last) || position.timeline !== (last.timeline ?? position.timeline)))
    return "its source has been restored or promoted since the last sync";
  // Under a clock that was ahead, `retention` has passed over rows that it should have kept.
  const early = config.mode === "incremental" && config.retention && isAhead(state?.syncedAt, now);
  return early ? "it was last synced at a time later than this run's clock" : undefined;
}

/** Looks at both sides, and plans the table's shape. `described` is undefined for files, which depend on the state. */
async function pair<C extends MirrorConfig>(
  job: Job<C>,
  unit: Unit,
  endpoint: Endpoint,
  reader: Reader,
  described: SourceTable | undefined,
  choose: Chooser | undefined,
): Promise<Pairing<C> | undefined> {
  const { operation, config, fitting, options } = job;
  const [{ source }, { dialect }] = [endpoint, unit];
  const [known] = await readStates(unit, config.name);
  if (known) guardMode(known, config, options.fullRefresh);
  const target = known?.loading ? loadingTable(unit) : unit.object("original");
  let state = await confirmed(unit, target, known);
  job.columns = state;
  const now = operation.now();
  const sighting = sightingOf(job, endpoint, reader, described);
  const moved = whyNotItsSource(state, sighting) !== undefined;
  const distrust = whyDistrusted(config, state, reader, moved, now);
  // A replica that is new and behind may yet catch up, or give way to the next URL.
  const maybeReplica = reader.replica || overlap(state?.source?.listed ?? [], sighting.source.listed);
  if (!options.fullRefresh && !options.adopt && (!moved || maybeReplica)) guardReplica(reader, state?.position);
  const identity = guardSource(state, sighting, options.adopt);
  if (state) state = { ...state, source: identity, ...(distrust ? { signature: undefined, mark: undefined } : {}) };
  // With no arrival on record, or one under a wrong clock, the wait for the next file counts from now.
  if (state && config.files && (!state.files || isAhead(new Date(state.files.arrivedAt), now)))
    state.files = { version: "", ...state.files, arrivedAt: now.toISOString() };

  const table =
    described ??
    (await (choose
      ? choose(unit, source.files as FileAccess, state)
      : endpoint.describe(config, traitsOf(state, config))));
  if (!table) return undefined;
  if (!state && options.adopt) state = await adoptTable(job, unit, table);
  const rewriting = config.mode === "replace" || options.fullRefresh === true;
  const { columns: stored, exclusions } = state ?? {};
  const shape = planShape({ config, table, stored, exclusions, dialect, fitting, rewriting });
  unit.placement = placementOf(config, shape, table);
  const dated = retentionColumn(config, shape.columns, table);
  const horizon = dated ? horizonOf(operation.config, config, dated, now) : "";
  const filters = config.files
    ? []
    : [config.where, dated && withinRetention(sourceOperand(source.dialect, dated), horizon)];
  const retained = dated && withinRetention(storedOperand(dialect, dated), horizon);
  const holds = !known || known.erased ? await readHolds(unit, config.name) : [];
  const feed = job.feed({ table, reader, dialect: source.dialect }, shape.columns, filters, holds);
  const archive = known?.archive;
  return { job, unit, target, state, archive, shape, reader, feed, retained, now, identity, distrust, holds };
}

/**
 * Runs one transaction on a table and its source, again where that may help, and adds what it counted to the job.
 * The source is read only once the lease is held, so that an older read can never be written over a newer one.
 */
export async function withPairing<C extends MirrorConfig, T extends Outcome>(
  job: Job<C>,
  work: (pairing: Pairing<C>) => Promise<T>,
  { choose, ...options }: PairingOptions = {},
): Promise<T | undefined> {
  const { operation, config, fitting } = job;
  // The warehouse opens while the source is being described. Its failure is thrown where it is next awaited.
  operation.ready().catch(() => {});
  const done = await operation.sources.attempt(config.source, async (endpoint) => {
    const described = config.files ? undefined : await endpoint.describe(config);
    const attempt = async (unit: Unit) => {
      const reader = await endpoint.source.open(described ? [described] : []);
      try {
        const pairing = await pair(job, unit, endpoint, reader, described, choose);
        if (!pairing) return undefined;
        const outcome = await namingRows(pairing.shape, pairing.feed, async () => {
          const outcome = await work(pairing);
          const spent = options.discard || !mayLiftHolds(config, pairing.state) ? [] : await pairing.feed.spentHolds();
          for (const hold of spent) await deleteHold(unit, config.name, hold);
          return outcome;
        });
        if (outcome.changed && config.after) await markHookDue(unit, config.name, pairing.now);
        return { outcome, pairing };
      } finally {
        await reader.close();
      }
    };
    return fitting.until(() => operation.withUnit(config.name, attempt, options));
  });
  addCounts(job.result, { ...done?.outcome, ...done?.pairing.feed.received });
  if (done?.outcome.changed) job.changed();
  if (!done) return undefined;
  const { shape, archive } = done.pairing;
  job.notify(...shape.notices);
  job.columns = { columns: shape.stored, exclusions: shape.exclusions, archive, erasing: done.pairing.state?.erasing };
  return done.outcome;
}

/** The part of the state that every sync of a replace or incremental table writes alike. */
export function syncedState(pairing: Pairing, rows: number): TableState {
  const { job, state, shape, reader, feed, archive, now, identity, holds } = pairing;
  const { name, mode } = job.config;
  return {
    name,
    mode,
    columns: shape.stored,
    key: shape.key.map((column) => column.name),
    rows,
    syncedAt: now,
    reconciledAt: now,
    position: reader.position,
    archive,
    source: identity,
    exclusions: shape.exclusions,
    erased: holds.length > 0 || undefined,
    erasing: state?.erasing,
    files: filesAfter(state?.files, filesOf(feed.table, now)),
  };
}
