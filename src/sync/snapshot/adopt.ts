import type { SnapshotConfig } from "../../config/tables.ts";
import { KakehiError } from "../../errors.ts";
import { relationLabel } from "../../model/names.ts";
import { captureWindow, slotOfDigits } from "../../model/slots.ts";
import { type Column, TEXT } from "../../model/types.ts";
import type { LedgerEntry } from "../../state/ledger.ts";
import type { StoredColumn } from "../../state/tables.ts";
import { adoptedType, isTable } from "../adopt.ts";
import type { Job } from "../job.ts";
import { widerType } from "../shape.ts";
import type { Unit } from "../unit.ts";
import { SlotHistory } from "./history.ts";
import type { History } from "./layout.ts";
import { slotTable } from "./series.ts";
import { maintainViews } from "./upkeep.ts";

type Found = Pick<LedgerEntry, "slot" | "schema">;

/** The dated tables that no kept slot stands for, oldest first. Jobs written by hand often keep them beside their view. */
async function findDated(history: History, { calendar }: SnapshotConfig): Promise<Found[]> {
  const { unit, kept } = history;
  const found = new Map<string, Found>();
  for (const schema of [unit.schemas.original, undefined]) {
    for (const name of await unit.tx.tablesIn(schema ?? unit.schemas.history)) {
      const slot = slotOfDigits(name.slice(name.lastIndexOf("_") + 1), calendar);
      if (slot && unit.dialect.fold(slotTable(history, { slot }).name) === unit.dialect.fold(name))
        found.set(slot, { slot, schema });
    }
  }
  for (const { slot } of kept) found.delete(slot);
  return [...found.values()].sort((a, b) => (a.slot < b.slot ? -1 : 1));
}

/** A dated table's columns, under the names that the history knows them by. It widens `all` to hold them. */
async function takeColumns(history: History, found: Found, all: StoredColumn[]): Promise<Column[]> {
  const { dialect, tx } = history.unit;
  const declared = await tx.declarationsOf(slotTable(history, found));
  return declared
    .filter(({ name }) => !["_slot", "_captured_at"].includes(name))
    .map((column) => {
      const { type, exact } = adoptedType(dialect, column);
      const known = all.find(({ name }) => dialect.fold(name) === dialect.fold(column.name));
      if (known) known.type = widerType(known.type, type, dialect) ?? TEXT;
      else all.push({ name: column.name, type });
      // Marked as native, an enum or an array is cast to text in the view.
      return {
        name: known?.name ?? column.name,
        type: exact || type.kind !== "text" ? type : { ...type, native: column.declared },
      };
    });
}

async function adoptDated(job: Job<SnapshotConfig>, unit: Unit): Promise<number> {
  const { config } = job;
  const history = await SlotHistory.open(job, unit, config.calendar.every);
  const dated = await findDated(history, config);
  const [first] = dated;
  if (!first) return 0;
  const label = relationLabel(slotTable(history, first));
  if (config.layout !== "series")
    throw new KakehiError("refused", `${label} and its like can only be adopted as they are. Set \`layout: series\`.`);
  for (const view of [unit.object("original"), unit.object("original", "__latest")]) {
    if (await isTable(unit, view))
      throw new KakehiError(
        "refused",
        `${relationLabel(view)} is a table, and the view of the slots needs its name. Rename it.`,
      );
  }
  const columns = structuredClone(history.columns);
  const entries: LedgerEntry[] = [];
  for (const found of dated) {
    entries.push({
      ...found,
      state: "loaded",
      capturedAt: captureWindow(found.slot, config.calendar).opens,
      rows: await unit.count(unit.sql(slotTable(history, found))),
      columns: await takeColumns(history, found, columns),
    });
  }
  await history.put(...entries);
  // An adopted table may have a type that the column never had, so each slot is cast straight to the present one.
  // With no `retention` on record, one that would remove most of this history is refused.
  history.update({ columns: columns.map(({ earlier: _, ...column }) => column), retention: undefined });
  history.reshaped = true;
  await history.save();
  job.decide("adopt", `${dated.length} dated tables, from ${label} on, become its history.`);
  return dated.length;
}

/** Takes existing dated tables in as slots, where they lie. */
export async function adoptHistory(job: Job<SnapshotConfig>): Promise<void> {
  const adopted = await job.operation.withUnit(job.config.name, (unit) => adoptDated(job, unit));
  if (adopted === 0) return;
  job.changed();
  await maintainViews(job);
  if (!job.script) job.notify(`adopted ${adopted} dated tables.`);
}
