import { KakehiError } from "../../errors.ts";
import { commonType, isTextual } from "../../model/types.ts";
import type { SpooledCapture } from "../../spool/spool.ts";
import { deleteHold, type Hold, readHolds, writeHold } from "../../state/holds.ts";
import { forgetErrors } from "../../state/runs.ts";
import { readStates, type TableState, writeState } from "../../state/tables.ts";
import { isLeftOut } from "../exclusions.ts";
import type { Job } from "../job.ts";
import type { SnapshotJob } from "../snapshot/history.ts";
import { recallTable, rememberTable } from "../snapshot/memory.ts";
import { retrying } from "../sources.ts";
import type { Unit } from "../unit.ts";
import { holdOn } from "./holds.ts";
import type { Match } from "./match.ts";
import { eraseSpooled } from "./spooled.ts";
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

function holdFor(match: Match, others: readonly Hold[]): Hold {
  const columns = match.map(({ column: { name, from, collation, after, before } }) => ({
    name,
    from,
    collation,
    after,
    before,
  }));
  return holdOn(
    columns,
    match.map(({ text }) => text),
    others,
  );
}

async function updateState(unit: Unit, changes: Partial<TableState>): Promise<void> {
  const [state] = await readStates(unit, unit.table);
  if (state) await writeState(unit, { ...state, ...changes });
}

/** Fails where rows from before a column was read have its value in a column that has gone. That may be the same one. */
async function guardFormerColumns(job: Job, state: TableState, erasure: Erasure): Promise<void> {
  const { operation, config } = job;
  for (const { column, text } of erasure.match) {
    const others = state.columns.filter(
      ({ name, type, dropped }) =>
        dropped &&
        !column.dropped &&
        !column.names.includes(name) &&
        isTextual(type) === isTextual(column.type) &&
        commonType(type, column.type),
    );
    for (const other of others) {
      const probe = {
        ...erasure,
        really: false,
        match: [{ column: { ...other, names: [other.name] }, text, without: column.name }],
      };
      const rows =
        config.mode === "snapshot"
          ? await eraseSlots(job as SnapshotJob, probe)
          : (await operation.withUnit(config.name, (unit) => eraseRows(job, unit, probe), { discard: true })).archive;
      if (rows === 0) continue;
      const problem = `${rows} rows from before column "${column.name}" was read have that value in "${other.name}", which may be its former name.`;
      const fix = `If it is, erase them too, with --key ${other.name}=… --history-only.`;
      job.fail(new KakehiError("refused", `${problem} ${fix}`));
    }
  }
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
    await updateState(unit, { erased: true, erasing: true });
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
    if (really && !job.result.error)
      await operation.withUnit(config.name, (unit) => updateState(unit, { erasing: undefined }));
    if (state) await guardFormerColumns(job, state, erasure);
  });
  return rows;
}

/** Lifts the holds on the rows that `match` finds, or with none every hold. Returns how many there were. */
export async function releaseHolds(job: Job, match: Match | undefined, really: boolean): Promise<number> {
  const isMeant = (hold: Hold): boolean => {
    const texts = hold.columns.flatMap(
      ({ name }) => match?.find(({ column }) => column.names.includes(name))?.text ?? [],
    );
    return !match || (texts.length === hold.columns.length && holdOn(hold.columns, texts, [hold]).hash === hold.hash);
  };
  let count = 0;
  await changeHolds(job, async (unit, holds) => {
    const meant = holds.filter(isMeant);
    count = meant.length;
    if (!really || count === 0) return;
    for (const hold of meant) await deleteHold(unit, job.config.name, hold);
    // No cursor shows the rows that were held back, so the next run must compare the whole table.
    await updateState(unit, {
      erasing: undefined,
      ...(job.config.mode === "incremental" && { signature: "released" }),
    });
  });
  return count;
}
