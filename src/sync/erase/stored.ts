import { plainTextOf } from "../../formats/filter.ts";
import { chunksOf } from "../../model/lists.ts";
import type { Relation } from "../../model/names.ts";
import { parseSlot, type Slot } from "../../model/slots.ts";
import type { Column } from "../../model/types.ts";
import { markHookDue } from "../../state/hooks.ts";
import { readStates, type TableState, writeState } from "../../state/tables.ts";
import { archiveTable } from "../archive.ts";
import type { Job } from "../job.ts";
import { confirmed, loadingTable } from "../pairing.ts";
import { SlotHistory, type SnapshotJob } from "../snapshot/history.ts";
import { TABLES_AT_ONCE } from "../snapshot/upkeep.ts";
import { retrying } from "../sources.ts";
import type { Unit } from "../unit.ts";
import { filterFor, type Match } from "./match.ts";

/** What to erase, and whether to go beyond counting it. */
export interface Erasure {
  match: Match;
  really: boolean;
  historyOnly: boolean;
}

async function markChanged({ config, operation }: Job, unit: Unit): Promise<void> {
  if (config.after) await markHookDue(unit, config.name, operation.now());
}

/** The state less any place in the source that an erased value marks. The next run finds another. */
function withoutValues(state: TableState, match: Match): TableState {
  const isErased = (name: string | undefined, value: string | null | undefined): boolean =>
    match.some(({ column, text }) => column.name === name && value && plainTextOf(value, column.type) === text);
  const cursor =
    state.cursor &&
    Object.fromEntries(
      Object.entries(state.cursor).map(([name, value]) => [name, isErased(name, value) ? null : value]),
    );
  if (!state.loading || !isErased(state.key?.[0], state.loading.after)) return { ...state, cursor };
  return { ...state, cursor, signature: undefined, loading: { run: state.loading.run } };
}

/** Counts the rows in a replace or incremental table and in its archive, and deletes them where that is asked. */
export async function eraseRows(
  job: Job,
  unit: Unit,
  { match, really, historyOnly }: Erasure,
): Promise<{ table: number; archive: number }> {
  const [state] = await readStates(unit, unit.table);
  if (!state) return { table: 0, archive: 0 };
  const erase = async (relation: Relation, columns: readonly Column[]): Promise<number> => {
    const present = (await confirmed(unit, relation, { ...state, columns: [...columns] }))?.columns;
    if (!present) return 0;
    const rows = `${unit.sql(relation)} WHERE ${filterFor(unit, match, present)(unit.dialect.quote)}`;
    return really ? unit.tx.execute(`DELETE FROM ${rows}`) : unit.count(rows);
  };
  const table = historyOnly
    ? 0
    : await erase(state.loading ? loadingTable(unit) : unit.object("original"), state.columns);
  const archive = state.archive ? await erase(archiveTable(unit), state.archive) : 0;
  if (really && !historyOnly) await writeState(unit, { ...withoutValues(state, match), rows: state.rows - table });
  if (really && table + archive > 0) await markChanged(job, unit);
  return { table, archive };
}

/** As `eraseRows`, for some of the slots from `from` on. `next` is the first that it has left for another transaction. */
async function eraseSomeSlots(job: SnapshotJob, unit: Unit, { match, really }: Erasure, from: Slot) {
  const history = await SlotHistory.open(job, unit);
  const { layout, every } = history;
  const rest = history.kept.filter(({ slot }) => slot >= from);
  const [entries = [], [next] = []] = chunksOf(rest, layout.tablePerSlot ? TABLES_AT_ONCE : rest.length || 1);
  const filter = filterFor(unit, match, history.columns);
  const counts = new Map<Slot | undefined, number>();
  for (const select of entries.length > 0 ? layout.selects(history, entries) : []) {
    const sql = `SELECT _slot, count(*) FROM (${select}) AS s WHERE ${filter(unit.dialect.quote)} GROUP BY 1`;
    for (const [slot, rows] of await unit.tx.query(sql))
      counts.set(parseSlot(slot as string, { ...job.config.calendar, every }), Number(rows));
  }
  const struck = entries.filter(({ slot }) => counts.has(slot));
  if (really && struck.length > 0) {
    await layout.erase(history, struck, filter);
    await history.revise(struck.map((entry) => ({ ...entry, rows: entry.rows - (counts.get(entry.slot) as number) })));
    await history.save();
    await markChanged(job, unit);
  }
  return { rows: [...counts.values()].reduce((sum, rows) => sum + rows, 0), next: next?.slot };
}

/** As `eraseRows`, for every slot of a snapshot table. */
export async function eraseSlots(job: SnapshotJob, erasure: Erasure): Promise<number> {
  const { operation, config } = job;
  let total = 0;
  for (let from: Slot | undefined = ""; from !== undefined; ) {
    const work = (unit: Unit) => eraseSomeSlots(job, unit, erasure, from as Slot);
    const { rows, next } = await retrying(
      () => operation.withUnit(config.name, work, { discard: !erasure.really }),
      operation.signal,
    );
    [total, from] = [total + rows, next];
  }
  return total;
}
