import type { Slot } from "../model/slots.ts";
import { type Column, TEXT } from "../model/types.ts";
import { StateTable, type Store } from "./store.ts";

/** A slot that has been loaded. A slot between two entries that has none of its own was missed. */
export interface LedgerEntry {
  slot: Slot;
  state: "loaded" | "backfilled" | "expired";
  capturedAt: Date;
  rows: number;
  /** How far the replica that was read stood behind its primary. */
  lagSeconds?: number;
  /** The columns that the capture had, in the types that they were loaded in. */
  columns: Column[];
  /** For an adopted table that does not lie in the history schema: where it does. */
  schema?: string;
}

export const LEDGER = new StateTable("snapshots", {
  table_name: "text",
  slot: "text",
  state: "text",
  captured_at: "timestamptz",
  row_count: "int64",
  lag_seconds: "float64",
  columns: "json",
  table_schema: "text",
});

export const isKept = (entry: LedgerEntry): boolean => entry.state !== "expired";

/** By table, oldest slot first: the ledger of one table, or that of all without each slot's columns. */
export async function readLedgers(store: Store, table?: string): Promise<Map<string, LedgerEntry[]>> {
  const ledgers = new Map<string, LedgerEntry[]>();
  const rows = await (table === undefined
    ? LEDGER.read(store, LEDGER.sql(store) + LEDGER.where(store, {}), ["columns"])
    : LEDGER.select(store, { table_name: table }));
  for (const row of rows) {
    const entries = ledgers.get(row.table_name as string) ?? [];
    ledgers.set(row.table_name as string, entries);
    entries.push({
      slot: row.slot as Slot,
      state: row.state as LedgerEntry["state"],
      capturedAt: row.captured_at as Date,
      rows: row.row_count ?? 0,
      lagSeconds: row.lag_seconds,
      columns: (row.columns ?? []) as Column[],
      schema: row.table_schema,
    });
  }
  for (const entries of ledgers.values()) entries.sort((a, b) => (a.slot < b.slot ? -1 : 1));
  return ledgers;
}

export async function readLedger(store: Store, table: string): Promise<LedgerEntry[]> {
  return (await readLedgers(store, table)).get(table) ?? [];
}

/** The tables and slots, among these slots, that have been loaded. */
export async function loadedAmong(
  store: Store,
  slots: readonly Slot[],
): Promise<{ table: string; slot: Slot; kept: boolean }[]> {
  const rows = await LEDGER.select(store, {}, slotAmong(store, slots));
  return rows.map((row) => ({
    table: row.table_name as string,
    slot: row.slot as Slot,
    kept: row.state !== "expired",
  }));
}

function slotAmong({ dialect }: Store, slots: readonly Slot[]): string {
  return `slot IN (${[...new Set(slots)].map((slot) => dialect.literal(slot, TEXT)).join(", ")})`;
}

/** `isNew` spares looking through the ledger for the slot. */
export function writeEntry(store: Store, table: string, entry: LedgerEntry, isNew: boolean): Promise<void> {
  const { slot, state, capturedAt, rows, lagSeconds, columns, schema } = entry;
  return LEDGER.put(
    store,
    { table_name: table, slot },
    { state, captured_at: capturedAt, row_count: rows, lag_seconds: lagSeconds, columns, table_schema: schema },
    isNew,
  );
}

/** Marks entries as expired, in the warehouse and in place. */
export async function markExpired(store: Store, table: string, entries: readonly LedgerEntry[]): Promise<void> {
  if (entries.length === 0) return;
  const slots = entries.map((entry) => entry.slot);
  await LEDGER.update(store, { table_name: table }, { state: "expired", columns: undefined }, slotAmong(store, slots));
  for (const entry of entries) entry.state = "expired";
}
