import type { SnapshotConfig } from "../../config/tables.ts";
import type { Counts } from "../../events.ts";
import { timeText } from "../../model/clock.ts";
import type { Period, Slot } from "../../model/slots.ts";
import type { Column, ColumnType } from "../../model/types.ts";
import type { LedgerEntry } from "../../state/ledger.ts";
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
}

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
  /** The SELECT behind the view of every slot, and that behind the view of the newest, which may hold for any slots. */
  views(history: History): { all: string; latest: string; latestHolds: boolean };
  /** Why an expired slot cannot be removed yet, if so. */
  blocked(history: History, entry: LedgerEntry): Promise<string | undefined>;
  /** Removes what only the `expired` slots needed. `history` and its views no longer have them. */
  remove(history: History, expired: readonly LedgerEntry[]): Promise<void>;
  /** Deletes the rows of these slots that `filter` finds. It is given the SQL for each column, in its present type. */
  erase(
    history: History,
    entries: readonly LedgerEntry[],
    filter: (value: (name: string) => string) => string,
  ): Promise<void>;
}

export type LayoutName = SnapshotConfig["layout"];

const INSTANT: ColumnType = { kind: "timestamptz" };

export const slotType = (every: Period): ColumnType => (every === "hour" ? INSTANT : { kind: "date" });

export function slotSql({ unit, every }: History, slot: Slot): string {
  return unit.dialect.literal(timeText(Date.parse(slot), slotType(every)), slotType(every));
}

/** The first two columns of a view's branch for one slot. */
export function entrySql(history: History, { slot, capturedAt }: LedgerEntry): string {
  return `${slotSql(history, slot)} AS _slot, ${history.unit.dialect.literal(timeText(+capturedAt, INSTANT), INSTANT)} AS _captured_at`;
}
