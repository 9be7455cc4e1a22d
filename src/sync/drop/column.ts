import { KakehiError } from "../../errors.ts";
import { convertParts } from "../../formats/convert.ts";
import { findNamed, type Relation, suggest } from "../../model/names.ts";
import type { Column } from "../../model/types.ts";
import type { SpooledCapture } from "../../spool/spool.ts";
import { markHookDue } from "../../state/hooks.ts";
import { forgetErrors } from "../../state/runs.ts";
import { readStates, type StoredColumn, type TableState, writeState } from "../../state/tables.ts";
import { archiveTable } from "../archive.ts";
import { capturedColumns } from "../erase/spooled.ts";
import type { Holdings } from "../erase/table.ts";
import { isLeftOut } from "../exclusions.ts";
import type { Job } from "../job.ts";
import { loadingTable } from "../pairing.ts";
import { SlotHistory, type SnapshotJob } from "../snapshot/history.ts";
import { TABLES_AT_ONCE } from "../snapshot/upkeep.ts";
import { retrying } from "../sources.ts";
import type { Unit } from "../unit.ts";
import { dropStoredColumn, hasColumn } from "./stored.ts";

/** How many tables, slots and spooled captures have the column. */
export interface Places {
  table: number;
  archive: number;
  slots: number;
  spool: number;
}

const without = <C extends Column>(columns: readonly C[], name: string): C[] =>
  columns.filter((column) => column.name !== name);

/** The column that `given` names, provided that no run would load it again. */
function columnToDrop({ config }: Job, { state, captures }: Holdings, given: string): StoredColumn {
  const spooled = captures.flatMap(({ manifest }) =>
    capturedColumns(config, manifest).map(({ name, type, from }) => ({ name, type, from: from.name })),
  );
  const archived = state?.archive?.map((column) => ({ ...column, dropped: true as const })) ?? [];
  const all: StoredColumn[] = [...archived, ...spooled, ...(state?.columns ?? [])];
  const columns = [...new Map(all.map((column) => [column.name, column])).values()];
  const column = findNamed(columns, given, ({ name }) => name) ?? findNamed(columns, given, ({ from = "" }) => from);
  if (!column) {
    const hint = suggest(
      given,
      columns.map(({ name }) => name),
    );
    throw new KakehiError("refused", `kakehi holds no column "${given}" of this table.${hint}`);
  }
  if (column.dropped || isLeftOut(config, column)) return column;
  const fix = `Add ${column.from ?? column.name} to the table's \`exclude_columns\` first.`;
  throw new KakehiError(
    "refused",
    `column "${column.name}" is still read, so the next run would load it again. ${fix}`,
  );
}

async function dropSpooled(job: Job, capture: SpooledCapture, column: StoredColumn, really: boolean): Promise<boolean> {
  const { manifest } = capture;
  const { spool } = job.operation;
  const all = capturedColumns(job.config, manifest);
  const kept = all.filter(({ name, from }) => name !== column.name && from.name !== column.from);
  if (kept.length === all.length || !really) return kept.length < all.length;
  const picks = kept.map((each) => all.indexOf(each));
  const columns = manifest.columns.filter((_, index) => picks.includes(index));
  // As bytes, the other values pass through unread.
  const asBytes = (some: readonly Column[]): Column[] => some.map(({ name }) => ({ name, type: { kind: "bytes" } }));
  await spool.rewrite(
    capture,
    { ...manifest, columns },
    convertParts(spool.read(capture), asBytes(all), asBytes(kept), picks),
  );
  return true;
}

/** What one transaction found, and the tables that it changed. */
interface Step {
  places: Partial<Places>;
  changed: Relation[];
  more?: boolean;
}

async function dropFromTable(unit: Unit, state: TableState, name: string, really: boolean): Promise<Step> {
  const tables = [
    state.loading ? loadingTable(unit) : unit.object("original"),
    ...(state.archive ? [archiveTable(unit)] : []),
  ];
  const [found, changed]: [boolean[], Relation[]] = [[], []];
  for (const table of tables) {
    found.push(await hasColumn(unit, table, name));
    if (really) changed.push(...(await dropStoredColumn(unit, table, name)));
  }
  const { [name]: _, ...cursor } = state.cursor ?? {};
  const archive = state.archive && without(state.archive, name);
  if (really)
    await writeState(unit, {
      ...state,
      columns: without(state.columns, name),
      archive,
      cursor: state.cursor && cursor,
    });
  return { places: { table: Number(found[0]), archive: Number(found[1] ?? false) }, changed };
}

/**
 * The state keeps the column until no slot has it, so that a drop which was interrupted can be run again. Meanwhile the
 * views show it as NULL in the slots that have lost it.
 */
async function dropFromSlots(job: SnapshotJob, unit: Unit, name: string, really: boolean): Promise<Step> {
  const history = await SlotHistory.open(job, unit);
  const { layout } = history;
  const all = history.kept.filter(({ columns }) => columns.some((column) => column.name === name));
  const entries = really && layout.tablePerSlot ? all.slice(0, TABLES_AT_ONCE) : all;
  const step = { places: { slots: entries.length }, changed: [], more: entries.length < all.length };
  if (!really) return step;
  await layout.release?.(history, entries);
  await history.put(...entries.map((entry) => ({ ...entry, columns: without(entry.columns, name) })));
  if (!step.more) history.update({ columns: without(history.columns, name) });
  history.reshaped = !step.more;
  await history.save();
  const changed = await layout.dropColumn(history, entries, name);
  if (await layout.gather?.(history)) await history.save(true);
  return { ...step, changed };
}

/** Counts the places that have a column and, where `really`, removes it from them all. */
export async function dropColumn(
  job: Job,
  holdings: Holdings,
  given: string,
  really: boolean,
  places: Places,
): Promise<void> {
  const { operation, config } = job;
  const column = columnToDrop(job, holdings, given);
  const work = async (unit: Unit): Promise<Step> => {
    const [state] = await readStates(unit, config.name);
    if (!state) return { places: {}, changed: [] };
    if (really) await forgetErrors(unit, config.name);
    if (really && config.after) await markHookDue(unit, config.name, operation.now());
    return state.mode === "snapshot"
      ? dropFromSlots(job as SnapshotJob, unit, column.name, really)
      : dropFromTable(unit, state, column.name, really);
  };
  for (let more = holdings.state !== undefined; more; ) {
    const step = await retrying(() => operation.withUnit(config.name, work, { discard: !really }), operation.signal);
    for (const [place, count] of Object.entries(step.places)) places[place as keyof Places] += count;
    // Some engines only hide a dropped column, until the table is written afresh.
    const warehouse = await operation.ready();
    for (const table of warehouse.wipe ? [] : step.changed)
      await warehouse.reclaim(table, { lease: operation.leaseOf(config.name), placement: {} });
    more = step.more ?? false;
  }
  for (const capture of holdings.captures) places.spool += Number(await dropSpooled(job, capture, column, really));
}
