import type { SnapshotConfig } from "../../config/tables.ts";
import type { NewColumn } from "../../engines/warehouse.ts";
import type { Counts } from "../../events.ts";
import { timeText } from "../../model/clock.ts";
import type { Relation } from "../../model/names.ts";
import type { Period, Slot } from "../../model/slots.ts";
import { type Column, type ColumnType, TEXT } from "../../model/types.ts";
import { LEDGER, type LedgerEntry } from "../../state/ledger.ts";
import type { StoredColumn } from "../../state/tables.ts";
import type { Feed } from "../feed.ts";
import type { Shape } from "../shape.ts";
import type { Unit } from "../unit.ts";

/** A snapshot table's history in the warehouse. */
export interface History {
  unit: Unit;
  every: Period;
  columns: readonly StoredColumn[];
  /** The slots that it holds, oldest first. */
  kept: readonly LedgerEntry[];
  /** The slots from this one on are later than the clock, and `__latest` passes them over. */
  futureFrom: Slot | undefined;
}

/** A filter on rows. It is given the SQL for each column, in its present type. */
export type RowFilter = (value: (name: string) => string) => string;

export interface Written extends Partial<Counts> {
  /** The rows that the slot holds. */
  rows: number;
  /** The columns that the slot is stored with. */
  columns: Column[];
  schema?: string;
}

/** A way to store slots. Every layout shows the same rows through its views. */
export interface Layout {
  /** The kept slots whose rows a user has dropped. */
  lost(history: History): Promise<LedgerEntry[]>;
  /** Stores a capture as `slot`, in place of what that slot holds. `history` is as it was before. */
  write(history: History, slot: Slot, shape: Shape, feed: Feed): Promise<Written>;
  /** The SELECT behind the view of every slot, and that behind the view of the newest. */
  views(history: History): Promise<{ all: string; latest: string }>;
  /** Each slot has a table of its own, so work on many takes many locks. */
  tablePerSlot: boolean;
  /** Rearranges some old slots so that the views stay quick. False where there is nothing to do. */
  gather?(history: History): Promise<boolean>;
  /** Why an expired slot cannot be removed yet, if so. */
  blocked(history: History, entry: LedgerEntry): Promise<string | undefined>;
  /** Removes what only the `expired` slots needed. `history` and its views no longer have them. */
  remove(history: History, expired: readonly LedgerEntry[]): Promise<void>;
  /** SELECTs that together give the rows of these slots, with the columns of the view. */
  selects(history: History, entries: readonly LedgerEntry[]): string[];
  /** Deletes the rows of these slots that `filter` finds. */
  erase(history: History, entries: readonly LedgerEntry[], filter: RowFilter): Promise<void>;
  /** Undoes `gather` for these slots, whose columns are about to change. */
  release?(history: History, entries: readonly LedgerEntry[]): Promise<void>;
  /** Removes a column from these slots, once no view has it. Returns the tables that held it. */
  dropColumn(history: History, entries: readonly LedgerEntry[], name: string): Promise<Relation[]>;
}

export type LayoutName = SnapshotConfig["layout"];

const INSTANT: ColumnType = { kind: "timestamptz" };

export const slotType = (every: Period): ColumnType => (every === "hour" ? INSTANT : { kind: "date" });

export function slotSql({ unit, every }: History, slot: Slot): string {
  return unit.dialect.literal(timeText(Date.parse(slot), slotType(every)), slotType(every));
}

/** The first two columns of a view's branch for one slot. */
export function entrySql(history: History, entry: LedgerEntry): string {
  return entryColumns(history, entry)
    .map(({ name, fallback }) => `${fallback} AS ${name}`)
    .join(", ");
}

export function entryColumns(history: History, { slot, capturedAt }: LedgerEntry): NewColumn[] {
  return [
    { name: "_slot", type: slotType(history.every), fallback: slotSql(history, slot) },
    {
      name: "_captured_at",
      type: INSTANT,
      fallback: history.unit.dialect.literal(timeText(+capturedAt, INSTANT), INSTANT),
    },
  ];
}

/** The kept slots from the ledger, or those before one, with `slot` in its proper type. */
export function slotsSql({ unit, every }: History, before?: Slot): string {
  const earlier = before ? ` AND ${unit.dialect.inByteOrder("slot")} < ${unit.dialect.literal(before, TEXT)}` : "";
  return `SELECT CAST(slot AS ${unit.dialect.typeName(slotType(every))}) AS slot, captured_at
    FROM ${LEDGER.sql(unit)}${LEDGER.where(unit, { table_name: unit.table }, `state <> 'expired'${earlier}`)}`;
}

/** The slot that `__latest` shows. */
export function latestEntry({ kept, futureFrom }: History): LedgerEntry | undefined {
  return kept.findLast(({ slot }) => !futureFrom || slot < futureFrom) ?? kept.at(-1);
}

/** The first slot that `__latest` passes over, if it passes over any. */
export function passedOver(history: History): Slot | undefined {
  return latestEntry(history) === history.kept.at(-1) ? undefined : history.futureFrom;
}

/** In an engine that plans a long UNION ALL slowly, a view has a branch for at most about this many slots. */
export const MOST_BRANCHES = 100;
