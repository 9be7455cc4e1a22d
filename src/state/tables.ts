import type { Mode } from "../config/tables.ts";
import type { SourceIdentity } from "../engines/identity.ts";
import type { Position } from "../engines/position.ts";
import type { Collation } from "../model/collation.ts";
import type { Exclusions } from "../model/exclusions.ts";
import type { Period, Slot } from "../model/slots.ts";
import type { Column, ColumnType } from "../model/types.ts";
import type { FilesSeen } from "../spool/manifest.ts";
import { type StateRow, StateTable, type Store } from "./store.ts";

export interface StoredColumn extends Column {
  /** Its name in the source, where that is another. */
  from?: string;
  collation?: Collation;
  /** Its place among the columns that are read, where the table has them in another order. */
  place?: number;
  /** The columns whose place it took in the source, as a renamed one does. They hold its older values. */
  formerly?: string[];
  /** The types that it had before, oldest first. */
  earlier?: ColumnType[];
  /** It is no longer read from the source. */
  dropped?: true;
  /** That is because the config leaves it out. Its old values are copied nowhere. */
  excluded?: true;
}

/** The columns that are read, in the source's order. */
export const readColumns = (columns: readonly StoredColumn[]): StoredColumn[] =>
  columns.filter(({ dropped }) => !dropped).sort((a, b) => (a.place ?? 0) - (b.place ?? 0));

export const renamesOf = (columns: readonly StoredColumn[]): string[][] =>
  columns.flatMap(({ name, formerly = [] }) => formerly.map((former) => [former, name]));

/** By cursor column, the newest value that has been loaded, in canonical text. */
export type CursorValues = Record<string, string | null>;

interface Details {
  source?: SourceIdentity;
  exclusions?: Exclusions;
  /** Rows have been erased from it, so it may have holds. */
  erased?: true;
  /** An erasure has begun and not ended, so its rows may still be there. */
  erasing?: true;
  files?: FilesSeen;
  /** A hash of the options that decide which rows the table holds and how they are matched. */
  signature?: string;
  /** The columns that identify a row, where there are any. */
  key?: string[];
  /** Where the source stood at the last read. */
  position?: Position;
  /** Set where transactions were open at the last read: see `Reader.mark`. */
  mark?: string;
  /** The table holds rows that its source may no longer have. */
  keepsDeleted?: boolean;
  /** The columns of the table of deleted rows, once it exists. */
  archive?: Column[];
  /** The `retention` that was last applied. */
  retention?: unknown;
  layout?: "series" | "delta";
  every?: Period;
  /** The slots from this one on were later than the last run's clock. */
  futureFrom?: Slot;
  /** From this slot on, kakehi's clock has been far ahead of the source's. */
  doubtfulFrom?: Slot;
  /** The last slot that was captured while the source's own clock agreed with kakehi's. */
  confirmedThrough?: Slot;
  /** Up to this slot, `compact --allow-shrink` has accepted that the table shrank. */
  shrunkThrough?: Slot;
  /** A hash of the SELECT behind `__latest`. */
  latestView?: string;
  /** A first load by key range is under way, and has come as far as `after`, or to the end. */
  loading?: { after?: string; complete?: boolean; run: string };
}

/** What kakehi knows of a table. Having this is what makes the table kakehi's own. */
export interface TableState extends Details {
  name: string;
  mode: Mode;
  columns: StoredColumn[];
  rows: number;
  syncedAt?: Date;
  reconciledAt?: Date;
  cursor?: CursorValues;
}

const FIELDS = {
  table_name: "text",
  mode: "text",
  row_count: "int64",
  synced_at: "timestamptz",
  reconciled_at: "timestamptz",
  cursor_values: "json",
  columns: "json",
  details: "json",
} as const;

export const TABLES = new StateTable("tables", FIELDS);

function stateOf(row: StateRow<typeof FIELDS>): TableState {
  return {
    ...(row.details as Details),
    name: row.table_name as string,
    mode: row.mode as Mode,
    columns: row.columns as StoredColumn[],
    rows: row.row_count ?? 0,
    syncedAt: row.synced_at,
    reconciledAt: row.reconciled_at,
    cursor: row.cursor_values as CursorValues | undefined,
  };
}

/** The state of one table, or of all. */
export async function readStates(store: Store, name?: string): Promise<TableState[]> {
  return (await TABLES.select(store, name === undefined ? {} : { table_name: name })).map(stateOf);
}

export function writeState(store: Store, state: TableState): Promise<void> {
  const { name, mode, columns, rows, syncedAt, reconciledAt, cursor, ...details } = state;
  return TABLES.put(
    store,
    { table_name: name },
    {
      mode,
      row_count: rows,
      synced_at: syncedAt,
      reconciled_at: reconciledAt,
      cursor_values: cursor,
      columns,
      details,
    },
  );
}
