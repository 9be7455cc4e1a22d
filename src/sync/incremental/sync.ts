import { createHash } from "node:crypto";
import type { IncrementalConfig } from "../../config/tables.ts";
import { whereClause } from "../../engines/dialect.ts";
import { computed, type MappedColumn } from "../../engines/source.ts";
import { describeValues } from "../../formats/misfit.ts";
import { INT64 } from "../../model/types.ts";
import { type TableState, writeState } from "../../state/tables.ts";
import { alterTable } from "../alter.ts";
import type { Shown } from "../diff/changes.ts";
import { findSuspects, type Suspects, suspectAll } from "../diff/suspects.ts";
import { guardKeyed, guardKeys, guardReset, guardShrink } from "../guards.ts";
import { sourceOperand, storedOperand } from "../horizon.ts";
import type { Job } from "../job.ts";
import { describeKeyChange, isUnmatchable, rekeyedCounts, unmatchableKey } from "../key-change.ts";
import { Merge } from "../merge.ts";
import { loadingTable, type Outcome, type Pairing, syncedState, withPairing } from "../pairing.ts";
import { reloadTable } from "../reload.ts";
import { isReshaped, onlyRoomier } from "../shape.ts";
import { cursorOf, isCursorAhead, readCursor, windowSql } from "./cursor.ts";
import { goesByRange, nextRange } from "./ranges.ts";
import { whyReconcile } from "./schedule.ts";

type Incremental = Pairing<IncrementalConfig>;

interface Step extends Outcome {
  /** A first load by key range has further to go. */
  unfinished?: boolean;
}

export const RECONCILE_BUCKET_ROWS = 128;

/** Below one changed row in this many, looking rows up by key beats a pass over the table. */
const ROWS_PER_LOOKUP = 20;

/** When this changes, the saved cursor says nothing about what the table lacks. */
function signatureOf({ job: { config }, shape, feed }: Incremental, cursor: readonly MappedColumn[]): string {
  const names = (columns: readonly MappedColumn[]): string[] =>
    columns.map(({ name, from }) => `${name}=${from.name}`).sort();
  const { source, where, retention, deletes } = config;
  const facts = [
    source,
    feed.table.sql,
    where,
    retention,
    deletes === "ignore",
    ...[shape.key, cursor, shape.columns].map(names),
  ];
  return createHash("sha256").update(JSON.stringify(facts)).digest("hex").slice(0, 16);
}

function stateAfter(pairing: Incremental, cursor: readonly MappedColumn[], rows: number): TableState {
  const { job, reader, state } = pairing;
  return {
    ...syncedState(pairing, rows),
    signature: signatureOf(pairing, cursor),
    mark: reader.openTransactions ? reader.mark : undefined,
    keepsDeleted: job.config.deletes === "ignore",
    retention: state ? state.retention : job.config.retention,
  };
}

async function firstLoad(pairing: Incremental, cursor: readonly MappedColumn[]): Promise<Step> {
  const { job, unit, shape, feed } = pairing;
  job.decide("load", "the table is not in the warehouse yet.");
  const target = unit.object("original");
  await unit.create(target, shape.columns);
  const inserted = await unit.load(target, shape.columns, feed.rows(), { fresh: true });
  const values = await readCursor(pairing, cursor, unit.sql(target));
  await guardKeys(unit, unit.sql(target), shape.key, feed.table);
  await writeState(unit, { ...stateAfter(pairing, cursor, inserted), cursor: values });
  return { inserted, changed: true };
}

/** Loads one range of keys and commits it, so that no transaction lasts long and an interruption loses little. */
async function loadRange(
  pairing: Incremental,
  cursor: readonly MappedColumn[],
  begun: TableState | undefined,
): Promise<Step> {
  const { job, unit, shape, feed, reader } = pairing;
  const loading = loadingTable(unit);
  job.decide("load", "the table is large, so it loads by key range, each range in a transaction such as this one.");
  let state = begun;
  if (!state) {
    await unit.claim(unit.object("original"));
    await unit.create(loading, shape.stored);
    // The catch-up at the end starts from here: whatever is written while the ranges load comes after.
    const start = { cursor: await readCursor(pairing, cursor), mark: reader.mark, syncedAt: undefined };
    state = { ...stateAfter(pairing, cursor, 0), ...start, loading: { run: job.operation.id } };
  }
  const { after, run } = state.loading as NonNullable<TableState["loading"]>;
  const { filter, last } = await nextRange(pairing, after);
  const inserted = await unit.load(loading, shape.columns, feed.rows(filter), { fresh: !begun });
  const progress = { run, after: last, complete: last === undefined };
  await writeState(unit, { ...state, rows: state.rows + inserted, position: reader.position, loading: progress });
  return { inserted, changed: true, unfinished: true };
}

/** The rows that the cursor shows, and those of transactions that were still open at the last read. */
async function suspectRecent(
  pairing: Incremental,
  cursor: readonly MappedColumn[],
  state: TableState,
): Promise<Suspects> {
  const { job, unit, target, shape, feed, reader } = pairing;
  const window = (side: "source" | "stored"): string =>
    windowSql(cursor, state.cursor ?? {}, job.config, (column) =>
      side === "source" ? sourceOperand(feed.dialect, column) : storedOperand(unit.dialect, column),
    );
  const sameServer = state.position?.system === reader.position?.system;
  const late = state.mark && sameServer ? feed.dialect.writtenSince?.(feed.table, state.mark) : undefined;
  if (shape.key.length > 0) {
    const staged = await unit.stage(
      shape.columns,
      feed.rows(late ? `${window("source")} OR ${late}` : window("source")),
    );
    // Not at the first load, which it would slow by a quarter, for a table that may never be merged into.
    if (staged.rows * ROWS_PER_LOOKUP < state.rows && state.rows > job.operation.thresholds.smallTableRows) {
      await unit.tx.indexKey?.(
        target,
        shape.key.map(({ name }) => name),
      );
    }
    return {
      staged,
      stored: unit.sql(target),
      complete: false,
      comparable: late ? undefined : window("stored"),
    };
  }
  // Without a key, rows can only be matched as whole sets that share a cursor value.
  const [first] = cursor as [MappedColumn];
  const [theirs, ours] = [first.from.sql, unit.names([first])];
  const lateSets = late ? ` OR ${theirs} IN (SELECT ${theirs} FROM ${feed.table.sql} WHERE ${late})` : "";
  const staged = await unit.stage(shape.columns, feed.rows(window("source") + lateSets));
  const scope = window("stored") + (late ? ` OR ${ours} IN (SELECT ${ours} FROM ${staged.sql})` : "");
  return {
    staged,
    stored: (await unit.derive(`SELECT * FROM ${unit.sql(target)} WHERE ${scope}`)).sql,
    complete: true,
  };
}

/** Whether a load by key range may have missed what no cursor shows: a deleted row, or a long interruption's edits. */
async function loadDrifted({ job, feed, unit, target, retained }: Incremental, state: TableState): Promise<boolean> {
  if (state.loading?.run !== job.operation.id) return true;
  const [row] = await feed.values([computed("count", INT64, "count(*)")], undefined, "LIMIT 1");
  return Number(row?.count) !== (await unit.count(unit.sql(target) + whereClause([retained])));
}

async function mergeChanges(pairing: Incremental, cursor: readonly MappedColumn[], state: TableState): Promise<Step> {
  const { job, unit, target, shape } = pairing;
  const merge = new Merge(pairing, cursor);
  const search = (): Promise<Suspects | undefined> =>
    findSuspects(merge.sides, { rows: merge.rows, bucketRows: RECONCILE_BUCKET_ROWS });
  /** Staged rows that the source's newest are among. */
  let newest: string | undefined;
  const reconcile = async (shown?: Shown): Promise<void> => {
    const suspects = await search();
    if (!pairing.feed.dialect.hashing) newest = suspects?.staged.sql;
    if (suspects) await merge.apply(suspects, shown);
  };
  const reshaped = isReshaped(shape);
  const reconfigured = state.signature !== signatureOf(pairing, cursor);
  let reconciled = true;
  if (job.options.fullRefresh || reshaped) {
    const whole = job.options.fullRefresh || !onlyRoomier(shape);
    if (whole)
      job.decide("refresh", reshaped ? "its columns change, so every row is read." : "--full-refresh reads every row.");
    else job.decide("reconcile", "columns are widened, so the whole table is compared with the source.");
    if (job.config.deletes === "ignore") guardReset(shape.reset[0], "rows that left the source would lose their value");
    guardReset(
      shape.reset.find(({ name }) => shape.key.some((key) => key.name === name)),
      "rows are matched by it",
    );
    // The table is locked from its first change on, so the rows are staged before that.
    const suspects = await (whole ? suspectAll(merge.sides) : search());
    await alterTable(unit, target, { added: shape.added, widened: shape.widened });
    if (suspects) await merge.apply(suspects);
    if (reconfigured && !whole) await guardKeys(unit, unit.sql(target), shape.key, pairing.feed.table);
  } else if (reconfigured) {
    const news = pairing.distrust ?? (state.signature && "its options or columns have changed");
    const cause = news ?? "it is being adopted";
    job.decide("reconcile", `${cause}, so the whole table is compared with the source.`);
    if (news && !job.script) job.notify(`${cause}, so the whole table is compared with the source.`);
    await reconcile();
    await guardKeys(unit, unit.sql(target), shape.key, pairing.feed.table);
  } else {
    const shown: Shown = (alias) =>
      windowSql(cursor, state.cursor ?? {}, job.config, (column) => storedOperand(unit.dialect, column, `${alias}.`));
    const early = isCursorAhead(pairing, cursor, state.cursor ?? {})
      ? "the cursor is later than the source's clock"
      : undefined;
    const due = state.loading ? undefined : (early ?? whyReconcile(job, state, pairing.now));
    reconciled = due !== undefined;
    // In a large table, the cursor's rows first leave the diff few buckets to narrow down.
    const diffAlone =
      reconciled && (state.rows <= job.operation.thresholds.smallTableRows || !pairing.feed.dialect.hashing);
    if (state.loading) await guardKeys(unit, unit.sql(target), shape.key, pairing.feed.table);
    if (!diffAlone) {
      job.decide(
        "merge",
        `rows are read from the cursor on (${describeValues(
          cursor.map(({ name }) => name),
          state.cursor ?? {},
        )}), less the lookback.`,
      );
      const recent = await suspectRecent(pairing, cursor, state);
      newest = recent.staged.sql;
      await merge.apply(recent, shown);
    }
    if (due) job.decide("reconcile", `${due}, so the whole table is compared with the source.`);
    reconciled ||= state.loading !== undefined && (await loadDrifted(pairing, state));
    if (reconciled) await reconcile(shown);
  }
  if (state.loading) {
    const original = unit.object("original");
    await unit.claim(original);
    await unit.tx.alter(`ALTER TABLE ${unit.sql(target)} RENAME TO ${unit.dialect.quote(original.name)}`);
  }
  const { inserted, updated, deleted } = merge.counts;
  const changed = inserted + updated + deleted > 0 || reshaped || state.loading !== undefined;
  const after = stateAfter(pairing, cursor, merge.rows);
  // A row that was dated in the future is passed once its time has come, even though nothing has changed.
  after.cursor =
    changed || reconfigured || !reconciled || isCursorAhead(pairing, cursor, state.cursor ?? {})
      ? await readCursor(pairing, cursor, newest)
      : state.cursor;
  if (!reconciled) after.reconciledAt = state.reconciledAt;
  else if (changed && !state.loading) after.rows = await unit.count(unit.sql(target));
  await writeState(unit, after);
  return { ...merge.counts, changed: changed || job.options.fullRefresh === true };
}

/** For a table whose new key matches none of its rows. They have not left the source, so none is archived. */
async function reload(pairing: Incremental, cursor: readonly MappedColumn[], state: TableState): Promise<Step> {
  const { job, unit, target, shape, feed } = pairing;
  if (!job.options.fullRefresh || state.keepsDeleted) throw unmatchableKey(state, shape);
  job.decide("refresh", "its key has changed, so every row is loaded afresh.");
  const { deleted: before, inserted: rows } = await reloadTable({
    unit,
    table: target,
    shape,
    feed,
    alterations: shape,
  });
  await guardKeys(unit, unit.sql(target), shape.key, feed.table);
  if (!job.options.allowShrink) guardShrink(before, before - rows, rows, job.config.max_shrink);
  await writeState(unit, { ...stateAfter(pairing, cursor, rows), cursor: await readCursor(pairing, cursor) });
  return { ...rekeyedCounts(before, rows), changed: true };
}

async function step(pairing: Incremental): Promise<Step> {
  const { job, unit, target, state, shape, feed } = pairing;
  const cursor = cursorOf(job.config, shape, feed.table);
  guardKeyed(job.config, shape, feed.table);
  if (!state) return goesByRange(pairing) ? loadRange(pairing, cursor, undefined) : firstLoad(pairing, cursor);
  if (!state.loading) {
    const change = describeKeyChange(state, shape);
    const step = (await isUnmatchable(pairing))
      ? await reload(pairing, cursor, state)
      : await mergeChanges(pairing, cursor, state);
    if (change) job.notify(`${change}.`);
    return step;
  }
  if (state.signature !== signatureOf(pairing, cursor) || isReshaped(shape)) {
    // The ranges so far are of another table than the one now asked for.
    await unit.tx.alter(`DROP TABLE ${unit.sql(target)}`);
    return { changed: true, unfinished: true };
  }
  return state.loading.complete ? mergeChanges(pairing, cursor, state) : loadRange(pairing, cursor, state);
}

export async function syncIncremental(job: Job<IncrementalConfig>): Promise<void> {
  for (let unfinished = true; unfinished; ) {
    const done = await withPairing(job, step);
    unfinished = done?.unfinished === true && !job.script;
  }
}
