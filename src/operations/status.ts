import type { SnapshotConfig, TableConfig } from "../config/tables.ts";
import type { Report, TableOutcome } from "../events.ts";
import { isAhead } from "../model/clock.ts";
import { durationMs } from "../model/durations.ts";
import { allowedAgeMs } from "../model/freshness.ts";
import { isGlob } from "../model/globs.ts";
import { shrinkages } from "../model/retention.ts";
import { dueSlot, missedSlots, newestOpenedSlot } from "../model/slots.ts";
import type { SpooledCapture, SpoolListing } from "../spool/spool.ts";
import { type LedgerEntry, readLedgers } from "../state/ledger.ts";
import { type RecordedRun, readRuns } from "../state/runs.ts";
import { readStates, type TableState } from "../state/tables.ts";
import type { Operation } from "../sync/operation.ts";
import { ownCaptures } from "../sync/snapshot/ownership.ts";
import { type Choice, expandFromNames, type Selection, selectTables, spooledTables } from "./select.ts";

export interface SlotStatus {
  slot: string;
  state: LedgerEntry["state"] | "spooled" | "missed";
  captured_at: string | null;
  rows: number | null;
  /** Where a replica was read: how far it stood behind its primary. */
  lag_seconds?: number;
  /** It has under half the rows of the slot captured before it. */
  shrunk?: true;
  /** It is later than the clock, so `__latest` and `retention` pass it over. */
  future?: true;
}

export interface TableStatus extends TableOutcome {
  rows: number | null;
  synced_at: string | null;
  reconciled_at: string | null;
  /** For a table of files: when a new or changed one was last read. */
  arrived_at?: string;
  stale: boolean;
  last_run: RecordedRun | null;
  /** For a snapshot table: its period, and every slot since the first. */
  every?: SnapshotConfig["calendar"]["every"];
  snapshots: SlotStatus[];
}

/** What the warehouse said of its tables, and when. */
export interface Known {
  at: Date;
  states: TableState[];
  ledgers: Map<string, LedgerEntry[]>;
  runs: Map<string, RecordedRun[]>;
}

/** A slot can only be called missed up to `knownAt`, the last time that the warehouse answered. */
function slotsOf(
  config: SnapshotConfig,
  ledger: LedgerEntry[] | undefined,
  captures: readonly SpooledCapture[],
  knownAt: Date | undefined,
): SlotStatus[] {
  const slots = new Map<string, SlotStatus>();
  for (const { manifest } of captures.toReversed()) {
    const { slot, capturedAt, lagSeconds, parts } = manifest;
    const rows = parts.reduce((sum, part) => sum + part.rows, 0);
    slots.set(slot, { slot, state: "spooled", captured_at: capturedAt, rows, lag_seconds: lagSeconds });
  }
  for (const { slot, state, capturedAt, rows, lagSeconds } of ledger ?? []) {
    slots.set(slot, { slot, state, captured_at: capturedAt.toISOString(), rows, lag_seconds: lagSeconds });
  }
  for (const { after } of shrinkages(ledger ?? [])) (slots.get(after.slot) as SlotStatus).shrunk = true;
  const opened = knownAt && newestOpenedSlot(knownAt, config.calendar);
  for (const status of slots.values())
    if (opened && status.slot > opened && isAhead(new Date(status.captured_at as string), knownAt))
      status.future = true;
  for (const slot of knownAt && !config.unlisted ? missedSlots([...slots.keys()], knownAt, config.calendar) : []) {
    slots.set(slot, { slot, state: "missed", captured_at: null, rows: null });
  }
  return [...slots.values()].sort((a, b) => (a.slot < b.slot ? -1 : 1));
}

function isStale(
  config: TableConfig,
  state: TableState | undefined,
  slots: SlotStatus[],
  now: Date,
  timezone: string,
): boolean {
  if (!state?.syncedAt) return true;
  if (config.fresh_within || config.mode !== "snapshot") {
    // A time that lies ahead says nothing of the table's age.
    if (isAhead(state.syncedAt, now)) return true;
    if (!config.fresh_within) return +now - +state.syncedAt > allowedAgeMs(config, state.syncedAt, timezone);
    // Looking for files is no sync, so a feed that has stopped goes stale.
    const since = Math.min(+state.syncedAt, state.files ? Date.parse(state.files.arrivedAt) : Infinity);
    return +now - since > durationMs(config.fresh_within);
  }
  // A slot whose window is still open is not late yet.
  const opened = newestOpenedSlot(now, config.calendar);
  const newest = slots.findLast(({ slot }) => slot <= opened);
  return newest?.state === "missed" || (newest?.state === "spooled" && newest.slot !== dueSlot(now, config.calendar));
}

/** With each table's newest `runs` runs. */
export async function readKnown(operation: Operation, runs: number): Promise<Known> {
  const at = operation.now();
  const stored = await operation.peek(async (store) => ({
    states: await readStates(store),
    ledgers: await readLedgers(store),
    runs: await readRuns(store, runs, at),
  }));
  return { at, states: [], ledgers: new Map(), runs: new Map(), ...stored };
}

/** Each table's status now, from the spool and from what is `known` of the warehouse. */
export async function statusOf(
  operation: Operation,
  options: Selection & Choice,
  spool: SpoolListing,
  known: Known | undefined,
): Promise<TableStatus[]> {
  const now = operation.now();
  const states = new Map(known?.states.map((state) => [state.name, state]));
  const names = [
    ...states.keys(),
    ...[...(known?.runs.keys() ?? [])].filter((name) => !isGlob(name)),
    ...spooledTables(spool).map(({ name }) => name),
  ];
  const { tables } = await selectTables(operation, options, expandFromNames(names), spooledTables(spool));
  return tables.map((config): TableStatus => {
    const state = states.get(config.name);
    const snapshot =
      config.mode === "snapshot"
        ? { ...config, calendar: { ...config.calendar, every: state?.every ?? config.calendar.every } }
        : undefined;
    const captures = ownCaptures(operation.config, config, state, spool);
    const snapshots = snapshot ? slotsOf(snapshot, known?.ledgers.get(config.name), captures, known?.at) : [];
    return {
      table: config.name,
      mode: config.mode,
      rows: state?.syncedAt ? state.rows : null,
      synced_at: state?.syncedAt?.toISOString() ?? null,
      reconciled_at: (state?.syncedAt && state.reconciledAt?.toISOString()) ?? null,
      arrived_at: state?.files?.arrivedAt,
      stale: isStale(snapshot ?? config, state, snapshots, now, operation.config.timezone),
      last_run: known?.runs.get(config.name)?.at(-1) ?? null,
      every: snapshot?.calendar.every,
      snapshots,
      error: spool.unreadable.find(({ belongsTo }) => belongsTo(config.name))?.error.message,
    };
  });
}

export async function status(operation: Operation, options: Selection): Promise<Report<TableStatus>> {
  // The spool is read first: a capture that is loaded between the two reads is then seen twice, and not missed.
  const spool = await operation.spool.list();
  let failure: string | undefined;
  const known = await readKnown(operation, 1).catch((error): undefined => {
    failure = operation.explain(error);
  });
  const tables = (await statusOf(operation, options, spool, known)).map((table) => ({
    ...table,
    error: failure ?? table.error,
  }));
  return { ok: !failure && tables.every(({ error }) => !error), tables };
}
