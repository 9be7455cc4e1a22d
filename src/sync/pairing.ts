import type { IncrementalConfig, ReplaceConfig } from "../config/tables.ts";
import type { FileAccess, Reader, SourceTable } from "../engines/source.ts";
import type { TransactionOptions } from "../engines/warehouse.ts";
import { addCounts, type Counts } from "../events.ts";
import type { Relation } from "../model/names.ts";
import { markHookDue } from "../state/hooks.ts";
import { readStates, type TableState } from "../state/tables.ts";
import { adoptTable } from "./adopt.ts";
import type { Feed } from "./feed.ts";
import { guardMode, namingRows } from "./guards.ts";
import { horizonOf, retentionColumn, sourceOperand, storedOperand, withinRetention } from "./horizon.ts";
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

/** Looks at both sides, and plans the table's shape. The caller closes the reader. */
async function pair<C extends MirrorConfig>(
  job: Job<C>,
  unit: Unit,
  endpoint: Endpoint,
  choose: Chooser | undefined,
): Promise<Pairing<C> | undefined> {
  const { operation, config, fitting, options } = job;
  const [{ source }, { dialect }] = [endpoint, unit];
  const [known] = await readStates(unit, config.name);
  if (known) guardMode(known, config, options.fullRefresh);
  const target = known?.loading ? loadingTable(unit) : unit.object("original");
  let state = await confirmed(unit, target, known);
  const table = await (choose ? choose(unit, source.files as FileAccess, state) : endpoint.describe(config));
  if (!table) return undefined;
  if (!state && options.adopt) state = await adoptTable(job, unit, table);
  const rewriting = config.mode === "replace" || options.fullRefresh === true;
  const shape = planShape({ config, table, stored: state?.columns, dialect, fitting, rewriting });
  unit.placement = placementOf(config, shape, table);
  const now = operation.now();
  const dated = retentionColumn(config, shape.columns, table);
  const horizon = dated ? horizonOf(operation.config, config, dated, now) : "";
  const filters = config.files
    ? []
    : [config.where, dated && withinRetention(sourceOperand(source.dialect, dated), horizon)];
  const retained = dated && withinRetention(storedOperand(dialect, dated), horizon);
  const reader = await source.open([table]);
  const feed = job.feed({ table, reader, dialect: source.dialect }, shape.columns, filters);
  return { job, unit, target, state, archive: known?.archive, shape, reader, feed, retained, now };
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
    if (!choose) await endpoint.describe(config);
    const attempt = async (unit: Unit) => {
      const pairing = await pair(job, unit, endpoint, choose);
      if (!pairing) return undefined;
      try {
        if (!job.options.fullRefresh) guardReplica(pairing.reader, pairing.state?.position);
        const outcome = await namingRows(pairing.shape, () => work(pairing));
        if (outcome.changed && config.after) await markHookDue(unit, config.name, pairing.now);
        return { outcome, pairing };
      } finally {
        await pairing.reader.close();
      }
    };
    return fitting.until(() => operation.withUnit(config.name, attempt, options));
  });
  addCounts(job.result, { ...done?.outcome, ...done?.pairing.feed.received });
  if (done?.outcome.changed) job.changed();
  job.notify(...(done?.pairing.shape.notices ?? []));
  return done?.outcome;
}

/** The part of the state that every sync of a replace or incremental table writes alike. */
export function syncedState({ job, shape, reader, archive, now }: Pairing, rows: number): TableState {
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
  };
}
