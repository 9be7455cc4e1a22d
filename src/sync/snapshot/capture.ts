import type { SnapshotConfig } from "../../config/tables.ts";
import { whyAnotherSource } from "../../engines/identity.ts";
import type { Reader, SourceTable } from "../../engines/source.ts";
import { hasCode, KakehiError } from "../../errors.ts";
import type { Slot } from "../../model/slots.ts";
import type { CaptureFacts } from "../../spool/manifest.ts";
import type { SpooledCapture } from "../../spool/spool.ts";
import type { TableState } from "../../state/tables.ts";
import type { Opened } from "../feed.ts";
import { filesOf } from "../files-seen.ts";
import { sightingOf } from "../identity.ts";
import type { Job } from "../job.ts";
import type { Operation } from "../operation.ts";
import type { Endpoint } from "../sources.ts";
import { MOST_BRANCHES } from "./layout.ts";
import { type Capture, type Loaded, loadCaptures, ShrunkRetake } from "./load.ts";
import { memoryOf, type TableMemory } from "./memory.ts";
import { spoolTable } from "./spooling.ts";
import { watched } from "./watchdog.ts";

/** A snapshot table in one run. */
export interface Pending {
  job: Job<SnapshotConfig>;
  /** The slot to capture, until that has been done or has failed. */
  due: Slot | undefined;
  /** What waits in the spool, oldest first. */
  spooled: SpooledCapture[];
  /** A capture that makes `retention` due has been loaded. */
  loaded: boolean;
  /** It has so many slots that its views may need upkeep. */
  crowded?: boolean;
  /** As the warehouse last gave it. */
  state?: TableState;
  /** Set where a capture is due, or one has been loaded. */
  memory?: TableMemory;
}

/** Takes note of what a transaction has loaded. */
export function noteLoaded(pending: Pending, { captures, state, holds, slots }: Loaded): void {
  pending.crowded = slots > MOST_BRANCHES;
  pending.loaded ||= captures.some(({ backfill }) => !backfill);
  if (!state) return;
  pending.state = pending.job.columns = state;
  pending.memory = memoryOf(pending.job, state, holds);
}

export function liveCapture({ job }: Pending, facts: CaptureFacts, opened: Opened): Capture {
  return { ...facts, every: job.config.calendar.every, opened, where: job.config.where, live: true };
}

/** Shared by all captures of a run: once the warehouse has failed one, the others do not wait for it. */
export interface WarehouseHealth {
  answers: boolean;
}

/** A replica further behind than this is passed over where the source has another URL. */
const MAX_LAG_SECONDS = 300;

/** How long the warehouse may keep a capture waiting, and how much longer for each row. */
const [PATIENCE_MS, PATIENCE_MS_PER_ROW] = [3000, 0.01];

export const sourceFailed = (error: unknown): boolean =>
  error instanceof KakehiError && (error.failover || (error.code === "source" && error.transient));

/**
 * Straight into the warehouse where it answers, which costs no more than any load, and lets a delta table transfer
 * only its changes. On any trouble the table is read again, at the same point in time, into the spool.
 */
export async function captureTable(
  pending: Pending,
  facts: CaptureFacts,
  opened: Opened,
  health: WarehouseHealth,
): Promise<void> {
  const { job } = pending;
  const load = async (reader: Opened["reader"], signal?: AbortSignal): Promise<void> => {
    noteLoaded(pending, await loadCaptures(job, [liveCapture(pending, facts, { ...opened, reader })], { signal }));
  };
  const same = ({ manifest: { slot, origin } }: SpooledCapture): boolean =>
    slot === facts.slot && (!origin || !facts.origin || !whyAnotherSource(origin, facts.origin));
  if (!facts.retake && pending.spooled.some(same)) return;
  job.decide("capture", `slot ${facts.slot} ${facts.backfill || facts.retake ? "has been asked for" : "is due"}.`);
  // Older captures load first.
  if (health.answers && pending.spooled.length === 0) {
    try {
      const { patienceMs = PATIENCE_MS } = await job.operation.warehouse();
      return await watched(opened.reader, patienceMs + (opened.table.estimatedRows ?? 0) * PATIENCE_MS_PER_ROW, load);
    } catch (error) {
      job.operation.signal.throwIfAborted();
      if (sourceFailed(error) || error instanceof ShrunkRetake) throw error;
      if (!(error instanceof KakehiError) || error.transient || error.code === "unreachable") health.answers = false;
    }
  }
  try {
    pending.spooled.push(await spoolTable(job, facts, opened, pending.memory ?? {}));
  } catch (error) {
    if (!hasCode(error, "spool")) throw error;
    // With no spool, the warehouse is worth waiting for.
    await load(opened.reader).catch((second) => {
      job.fail(error);
      throw second;
    });
    job.notify(error.message);
  }
}

/** Two clocks that differ by more than this cannot both be right. */
const CLOCKS_AGREE_MS = 1_800_000;

/** What is known of a capture as soon as its source has been opened. */
export function factsOf(
  job: Job,
  slot: Slot,
  endpoint: Endpoint,
  reader: Reader,
  table: SourceTable,
  now: Date,
): CaptureFacts {
  const { backfill, retake = false } = job.options;
  return {
    slot,
    capturedAt: now.toISOString(),
    lagSeconds: reader.replica?.lagSeconds,
    backfill: backfill !== undefined,
    retake,
    origin: sightingOf(job, endpoint, reader, table),
    clockAgrees: reader.server && Math.abs(+reader.now - +now) < CLOCKS_AGREE_MS,
    files: filesOf(table, now),
  };
}

/** Captures the due tables of one source, at one point in time. A table that fails does not stop the next. */
export async function captureSource(
  operation: Operation,
  name: string,
  all: Pending[],
  health: WarehouseHealth,
): Promise<void> {
  const settle = async (pending: Pending, work: () => Promise<unknown>): Promise<void> => {
    try {
      await work();
    } catch (error) {
      if (sourceFailed(error)) throw error;
      pending.due = undefined;
      pending.job.fail(error, "failed");
    }
  };
  const remaining = (): Pending[] => all.filter((pending) => pending.due);
  try {
    await operation.sources.attempt(name, async (endpoint, choosy) => {
      const tables = new Map<Pending, SourceTable>();
      for (const pending of remaining()) {
        await settle(pending, async () =>
          tables.set(pending, await endpoint.describe(pending.job.config, pending.memory?.traits)),
        );
      }
      if (tables.size === 0) return;
      const { source } = endpoint;
      const reader = await source.open([...tables.values()], { irreplaceable: true });
      const capturedAt = operation.now();
      try {
        const lag = reader.replica?.lagSeconds ?? 0;
        if (choosy && lag > MAX_LAG_SECONDS) {
          throw new KakehiError("source", `the replica is ${Math.round(lag)} s behind.`, {
            transient: true,
            failover: true,
          });
        }
        for (const [pending, table] of tables) {
          const opened = { table, reader, dialect: source.dialect };
          const facts = factsOf(pending.job, pending.due as Slot, endpoint, reader, table, capturedAt);
          await settle(pending, () => captureTable(pending, facts, opened, health));
          pending.due = undefined;
        }
      } finally {
        await reader.close();
      }
    });
  } catch (error) {
    for (const { job } of remaining()) job.fail(error, "failed");
  }
}
