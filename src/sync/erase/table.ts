import type { MappedColumn } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import type { SpooledCapture } from "../../spool/spool.ts";
import { deleteHold, type Hold, readHolds, writeHold } from "../../state/holds.ts";
import { forgetErrors } from "../../state/runs.ts";
import { readStates, type StoredColumn, type TableState, writeState } from "../../state/tables.ts";
import { isLeftOut } from "../exclusions.ts";
import type { Job } from "../job.ts";
import { keyOf, selectColumns, storedName } from "../selection.ts";
import type { SnapshotJob } from "../snapshot/history.ts";
import { recallTable, rememberTable } from "../snapshot/memory.ts";
import { retrying } from "../sources.ts";
import type { Unit } from "../unit.ts";
import { HoldFilter, holdOn, placeOf } from "./holds.ts";
import { type Match, readMatch } from "./match.ts";
import { capturedColumns, eraseSpooled } from "./spooled.ts";
import { type Erasure, eraseRows, eraseSlots } from "./stored.ts";

/** The rows that match, by where they lie. A row counts once for each slot that shows it. */
export interface ErasedRows {
  table: number;
  archive: number;
  slots: number;
  spool: number;
}

/** What kakehi has of a table. `state` is undefined too where the warehouse is down. */
export interface Holdings {
  state: TableState | undefined;
  captures: readonly SpooledCapture[];
}

const asStored = ({ name, type, from }: MappedColumn): StoredColumn => ({
  name,
  type,
  from: from.name === name ? undefined : from.name,
  collation: from.collation,
});

/** The table as its source has it now, if the source can say. */
function describeSource({ operation, config }: Job): Promise<{ columns: StoredColumn[]; key: string[] } | undefined> {
  return operation.sources
    .attempt(config.source, async (endpoint) => {
      const table = await endpoint.describe(config);
      const columns = selectColumns(config, table);
      return { columns: columns.map(asStored), key: keyOf(config, columns, table).map(({ name }) => name) };
    })
    .catch(() => void operation.signal.throwIfAborted());
}

/** Reads `--key` against every column that the table is known to have. Undefined where none is known. */
export async function matchFor(
  job: Job,
  { state, captures }: Holdings,
  given: readonly string[],
): Promise<Match | undefined> {
  const { config } = job;
  const manifests = captures.map(({ manifest }) => manifest).reverse();
  // A state records how its source compares texts from the run on which it records the source.
  const described = state?.source || manifests[0]?.origin ? undefined : await describeSource(job);
  const all = new Map<string, StoredColumn>();
  const spooled = manifests.flatMap((manifest) => capturedColumns(config, manifest).map(asStored));
  const archived = state?.archive?.map((column) => ({ ...column, dropped: true as const }));
  for (const column of [state?.columns, spooled, described?.columns, archived].flatMap((some) => some ?? [])) {
    const known = all.get(column.name) ?? column;
    all.set(column.name, { ...known, collation: known.collation ?? (column as StoredColumn).collation });
  }
  const spooledKey = manifests[0] && (config.key ?? manifests[0].primaryKey).map((name) => storedName(config, name));
  return all.size > 0
    ? readMatch(given, [...all.values()], state?.key ?? spooledKey ?? described?.key ?? [])
    : undefined;
}

function holdFor(match: Match, others: readonly Hold[]): Hold {
  const columns = match.map(({ column: { name, from, collation } }) => ({ name, from, collation }));
  return holdOn(
    columns,
    match.map(({ text }) => text),
    others,
  );
}

/** Changes a table's holds in the warehouse, and then their copy beside the spool. */
async function changeHolds(job: Job, change: (unit: Unit, holds: Hold[]) => Promise<void>): Promise<void> {
  const { operation, config } = job;
  const work = async (unit: Unit): Promise<Hold[]> => {
    await change(unit, await readHolds(unit, config.name));
    return readHolds(unit, config.name);
  };
  const holds = await retrying(() => operation.withUnit(config.name, work), operation.signal);
  if (config.mode === "snapshot")
    await rememberTable(job, { ...(await recallTable(job)), holds: holds.length > 0 ? holds : undefined });
}

/** The hold comes before any row goes, so that no run at the same time can bring one back. */
async function setHold(job: Job, match: Match): Promise<void> {
  const { config } = job;
  // This copy serves until the warehouse has the hold, which during an outage is not now.
  if (config.mode === "snapshot") {
    const memory = await recallTable(job);
    const holds = memory.holds ?? [];
    await rememberTable(job, { ...memory, holds: [...holds, holdFor(match, holds)] });
  }
  await changeHolds(job, async (unit, holds) => {
    await writeHold(unit, config.name, holdFor(match, holds));
    const [state] = await readStates(unit, config.name);
    if (state) await writeState(unit, { ...state, erased: true });
  });
}

/** Counts, and where that is asked removes, the rows wherever they lie. A failure in one place does not stop the next. */
export async function eraseTable(job: Job, { state, captures }: Holdings, erasure: Erasure): Promise<ErasedRows> {
  const { operation, config } = job;
  const { match, really, historyOnly } = erasure;
  const unread = match.find(({ column }) => column.dropped || isLeftOut(config, column))?.column;
  if (unread && !historyOnly) {
    const problem = `column "${unread.name}" is no longer read, so it cannot keep the rows from coming back.`;
    throw new KakehiError("refused", `${problem} Erase them by their key.`);
  }
  if (state && (state.mode === "snapshot") !== (config.mode === "snapshot"))
    throw new KakehiError("refused", `the table was loaded in mode ${state.mode}. Set its mode back to that.`);
  const rows: ErasedRows = { table: 0, archive: 0, slots: 0, spool: 0 };
  const attempt = async (work: () => Promise<unknown>): Promise<unknown> => work().catch((error) => job.fail(error));
  if (really && !historyOnly) await attempt(() => setHold(job, match));
  const hold = holdFor(match, []);
  for (const capture of captures) {
    await attempt(async () => {
      rows.spool += await eraseSpooled(job, capture, hold, really);
    });
  }
  await attempt(async () => {
    // A run may have loaded the table since its state was read.
    if (!(await operation.peek((store) => readStates(store, config.name)))?.length && !really) return;
    const work = async (unit: Unit): Promise<void> => {
      if (really) await forgetErrors(unit, config.name);
      if (config.mode !== "snapshot") Object.assign(rows, await eraseRows(job, unit, erasure));
    };
    await retrying(() => operation.withUnit(config.name, work, { discard: !really }), operation.signal);
    if (config.mode === "snapshot") rows.slots = await eraseSlots(job as SnapshotJob, erasure);
  });
  return rows;
}

/** Lifts the holds on the rows that `match` finds, or with none every hold. Returns how many there were. */
export async function releaseHolds(job: Job, match: Match | undefined, really: boolean): Promise<number> {
  const columns = match?.map(({ column: { name, type, from = name } }) => ({
    name,
    type,
    from: { name: from, type, sql: from, nullable: true, indexed: false },
  }));
  const row = Object.fromEntries(match?.map(({ column, text }) => [column.name, text]) ?? []);
  const isMeant = (hold: Hold): boolean =>
    !columns ||
    (hold.columns.every((column) => placeOf(column, columns) >= 0) && new HoldFilter([hold], columns).matchesText(row));
  let count = 0;
  await changeHolds(job, async (unit, holds) => {
    const meant = holds.filter(isMeant);
    count = meant.length;
    for (const hold of really ? meant : []) await deleteHold(unit, job.config.name, hold);
  });
  return count;
}
