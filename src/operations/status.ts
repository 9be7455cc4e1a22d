import type { SnapshotConfig, TableConfig } from "../config/tables.ts";
import type { Report, TableOutcome } from "../events.ts";
import { durationMs } from "../model/durations.ts";
import { dueSlot, missedSlots, newestOpenedSlot } from "../model/slots.ts";
import type { SpoolListing } from "../spool/spool.ts";
import { type LedgerEntry, readLedgers } from "../state/ledger.ts";
import { type RecordedRun, readLastRuns } from "../state/runs.ts";
import { readStates, type TableState } from "../state/tables.ts";
import type { Operation } from "../sync/operation.ts";
import { spooledTables } from "./run.ts";
import { expandFromNames, type Selection, selectTables } from "./select.ts";

export interface SlotStatus {
  slot: string;
  state: LedgerEntry["state"] | "spooled" | "missed";
  captured_at: string | null;
  rows: number | null;
  /** Where a replica was read: how far it stood behind its primary. */
  lag_seconds?: number;
}

export interface TableStatus extends TableOutcome {
  rows: number | null;
  synced_at: string | null;
  reconciled_at: string | null;
  stale: boolean;
  last_run: RecordedRun | null;
  /** For a snapshot table: its period, and every slot since the first. */
  every?: SnapshotConfig["calendar"]["every"];
  snapshots: SlotStatus[];
}

/** A daily job, with some room. */
const FRESH_MS = 25 * 3_600_000;

/** `ledger` is undefined where the warehouse could not be read, and then no slot can be called missed. */
function slotsOf(
  config: SnapshotConfig,
  ledger: LedgerEntry[] | undefined,
  spool: SpoolListing,
  now: Date,
): SlotStatus[] {
  const slots = new Map<string, SlotStatus>();
  for (const { manifest } of spool.captures
    .filter((capture) => capture.manifest.table.name === config.name)
    .reverse()) {
    const { slot, capturedAt, lagSeconds, parts } = manifest;
    const rows = parts.reduce((sum, part) => sum + part.rows, 0);
    slots.set(slot, { slot, state: "spooled", captured_at: capturedAt, rows, lag_seconds: lagSeconds });
  }
  for (const { slot, state, capturedAt, rows, lagSeconds } of ledger ?? []) {
    slots.set(slot, { slot, state, captured_at: capturedAt.toISOString(), rows, lag_seconds: lagSeconds });
  }
  for (const slot of ledger && !config.unlisted ? missedSlots([...slots.keys()], now, config.calendar) : []) {
    slots.set(slot, { slot, state: "missed", captured_at: null, rows: null });
  }
  return [...slots.values()].sort((a, b) => (a.slot < b.slot ? -1 : 1));
}

function isStale(config: TableConfig, state: TableState | undefined, slots: SlotStatus[], now: Date): boolean {
  if (!state?.syncedAt) return true;
  if (config.fresh_within || config.mode !== "snapshot") {
    return +now - +state.syncedAt > (config.fresh_within ? durationMs(config.fresh_within) : FRESH_MS);
  }
  // A slot whose window is still open is not late yet.
  const newest = slots.findLast(({ slot }) => slot <= newestOpenedSlot(now, config.calendar));
  return newest?.state === "missed" || (newest?.state === "spooled" && newest.slot !== dueSlot(now, config.calendar));
}

export async function status(operation: Operation, options: Selection): Promise<Report<TableStatus>> {
  const now = operation.now();
  const spool = await operation.spool.list();
  let failure: string | undefined;
  const known = await operation
    .peek(async (store) => ({
      states: await readStates(store),
      ledgers: await readLedgers(store),
      runs: await readLastRuns(store),
    }))
    .catch((error): undefined => {
      failure = operation.explain(error);
    });
  const states = new Map(known?.states.map((state) => [state.name, state]));
  const names = [...states.keys(), ...spooledTables(spool).map(({ name }) => name)];
  const { tables } = await selectTables(operation, options, expandFromNames(names), spooledTables(spool));
  const results = tables.map((config): TableStatus => {
    const state = states.get(config.name);
    const ledger = failure ? undefined : (known?.ledgers.get(config.name) ?? []);
    const snapshot =
      config.mode === "snapshot"
        ? { ...config, calendar: { ...config.calendar, every: state?.every ?? config.calendar.every } }
        : undefined;
    const snapshots = snapshot ? slotsOf(snapshot, ledger, spool, now) : [];
    return {
      table: config.name,
      mode: config.mode,
      rows: state?.syncedAt ? state.rows : null,
      synced_at: state?.syncedAt?.toISOString() ?? null,
      reconciled_at: (state?.syncedAt && state.reconciledAt?.toISOString()) ?? null,
      stale: isStale(snapshot ?? config, state, snapshots, now),
      last_run: known?.runs.get(config.name) ?? null,
      every: snapshot?.calendar.every,
      snapshots,
      error: failure ?? spool.unreadable.find(({ belongsTo }) => belongsTo(config.name))?.error.message,
    };
  });
  return { ok: !failure && results.every(({ error }) => !error), tables: results };
}
