import type { SnapshotConfig } from "../../config/tables.ts";
import type { Sighting } from "../../engines/identity.ts";
import { type FileAccess, requireColumns, type SourceFile } from "../../engines/source.ts";
import { hasCode, KakehiError } from "../../errors.ts";
import { chunksOf } from "../../model/lists.ts";
import { newestOpenedSlot, nextSlot, parseSlot, type Slot } from "../../model/slots.ts";
import type { CapturedFile, CaptureFacts } from "../../spool/manifest.ts";
import { readDatedFiles, recordDatedFiles } from "../../state/dated-files.ts";
import { isKept, readLedger } from "../../state/ledger.ts";
import type { Opened } from "../feed.ts";
import { guardSource, sightingOf, whyNotItsSource } from "../identity.ts";
import {
  captureTable,
  factsOf,
  liveCapture,
  noteLoaded,
  type Pending,
  sourceFailed,
  type WarehouseHealth,
} from "./capture.ts";
import { SlotHistory } from "./history.ts";
import { CAPTURES_AT_ONCE, loadCaptures } from "./load.ts";
import { compareFiles, fingerprints } from "./resent.ts";

/** With the warehouse down nothing says which files it has, and the older ones stay in the source all the same. */
const BLIND_SLOTS = 7;

export const isDated = ({ files, from }: SnapshotConfig): boolean => files && (from?.includes("{date}") ?? false);

/** Oldest first. A file whose date is none, or is still far off, is passed over with a word. */
function bySlot({ job }: Pending, files: readonly SourceFile[]): Map<Slot, SourceFile[]> {
  const { calendar } = job.config;
  const limit = nextSlot(nextSlot(newestOpenedSlot(job.startedAt, calendar), calendar), calendar);
  const slots = new Map<Slot, SourceFile[]>();
  for (const file of files) {
    const slot = parseSlot(
      (file.date ?? "")
        .replaceAll("-", "")
        .replace(/^(\d{4})(\d\d)/, "$1-$2-")
        .replace(/-$/, ""),
      calendar,
    );
    if (slot && slot <= limit) slots.set(slot, [...(slots.get(slot) ?? []), file]);
    else
      job.notify(`${file.path} is not loaded: its date ${slot ? "lies in the future" : `names no ${calendar.every}`}.`);
  }
  return new Map([...slots].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The files that each slot with a capture was read from. Undefined stands for a slot with no such record. */
type Captured = Map<Slot, { files: CapturedFile[] | undefined; expired?: boolean; spooled?: boolean }>;

async function readCaptured({ job, spooled }: Pending, online: boolean): Promise<Captured> {
  const { operation, config } = job;
  const captured: Captured = new Map(
    spooled.map(({ manifest }) => [manifest.slot, { files: manifest.datedFiles, spooled: true }]),
  );
  if (!online) return captured;
  await operation.withStore(async (store) => {
    const files = await readDatedFiles(store, config.name);
    for (const entry of await readLedger(store, config.name))
      captured.set(entry.slot, { files: files.get(entry.slot), expired: !isKept(entry) });
  });
  return captured;
}

/**
 * Finds the captured slots whose files have changed. Those that have only grown are returned, to be captured again.
 * Any other change fails the table, unless `--retake` allows it.
 */
async function findResent(
  { job }: Pending,
  access: FileAccess,
  slots: Map<Slot, SourceFile[]>,
  captured: Captured,
): Promise<Set<Slot>> {
  const { operation, config, options } = job;
  const again = new Set<Slot>();
  const touched = new Map<Slot, CapturedFile[]>();
  for (const [slot, files] of slots) {
    const known = captured.get(slot);
    if (!known || known.expired) continue;
    const { change, record } = await compareFiles(access, known.files, files);
    if (change === "touched" && !known.spooled) touched.set(slot, record);
    else if (change === "grown" || (change === "changed" && options.retake)) again.add(slot);
    else if (change === "changed") {
      const problem = `${files.map(({ path }) => path).join(", ")} has changed since it was captured as slot ${slot}.`;
      job.fail(new KakehiError("refused", `${problem} The slot is as it was. To replace it, run with --retake.`));
    }
  }
  if (touched.size > 0) {
    await operation.withUnit(config.name, async (unit) => {
      for (const [slot, files] of touched) await recordDatedFiles(unit, config.name, slot, files);
    });
  }
  return again;
}

/** Whether the files are the table's own source, or have now been adopted as that. Otherwise the table fails. */
async function confirmSource({ job, state }: Pending, sighting: Sighting): Promise<boolean> {
  if (!whyNotItsSource(state, sighting)) return true;
  try {
    const source = guardSource(state, sighting, job.options.adopt);
    await job.operation.withUnit(job.config.name, async (unit) => {
      const history = await SlotHistory.open(job, unit);
      history.update({ source });
      await history.save();
    });
    return true;
  } catch (error) {
    job.fail(error);
    return false;
  }
}

/** Loads several slots in one transaction. False where each must be tried by itself. */
async function loadTogether(
  pending: Pending,
  captures: readonly [CaptureFacts, Opened][],
  health: WarehouseHealth,
): Promise<boolean> {
  const { job } = pending;
  if (captures.length < 2 || !health.answers || pending.spooled.length > 0 || job.script) return false;
  try {
    noteLoaded(
      pending,
      await loadCaptures(
        job,
        captures.map(([facts, opened]) => liveCapture(pending, facts, opened)),
      ),
    );
    return true;
  } catch (error) {
    job.operation.signal.throwIfAborted();
    if (hasCode(error, "locked", "unreachable")) health.answers = false;
    return false;
  }
}

/** Files each file whose name has a date under that date's slot. One that cannot be read blocks no other. */
export async function captureDatedFiles(pending: Pending, health: WarehouseHealth): Promise<void> {
  const { job } = pending;
  const { operation, config, options } = job;
  const [online, backfill] = [health.answers, options.backfill !== undefined];
  const captured = await readCaptured(pending, online);
  await operation.sources.attempt(config.source, async (endpoint) => {
    const { source } = endpoint;
    const access = source.files as FileAccess;
    const reader = await source.open([]);
    const slots = bySlot(pending, await access.match(config.from as string));
    const asked = backfill ? job.result.slot : [...slots.keys()].at(-1);
    if (asked && !slots.has(asked))
      throw new KakehiError("source", `no file of slot ${asked} matches "${config.from}".`);
    const own = backfill || (await confirmSource(pending, sightingOf(job, endpoint, reader)));
    const again = online && own && !backfill ? await findResent(pending, access, slots, captured) : new Set<Slot>();
    if (options.retake && asked) again.add(asked);
    const recent = [...slots.keys()].slice(-BLIND_SLOTS);
    const wanted = [...slots.keys()]
      .filter((slot) => (backfill ? slot === asked : !captured.has(slot) || again.has(slot)))
      .filter((slot) => (online && own) || slot === asked || recent.includes(slot));

    const settle = async (work: () => Promise<unknown>): Promise<void> => {
      await work().catch((error) => (sourceFailed(error) ? Promise.reject(error) : job.fail(error, "failed")));
    };
    let traits = pending.memory?.traits;
    for (const some of chunksOf(wanted, CAPTURES_AT_ONCE)) {
      const captures: [CaptureFacts, Opened][] = [];
      for (const slot of some) {
        await settle(async () => {
          const files = slots.get(slot) as SourceFile[];
          const table = requireColumns(await access.describeFiles(files, { ...config, traits }, false));
          const facts = factsOf(job, slot, endpoint, reader, table, operation.now());
          const datedFiles = await fingerprints(access, files);
          captures.push([
            { ...facts, retake: again.has(slot), datedFiles },
            { table, reader, dialect: source.dialect },
          ]);
          traits = table.traits;
        });
      }
      if (!(await loadTogether(pending, captures, health)))
        for (const [facts, opened] of captures) await settle(() => captureTable(pending, facts, opened, health));
      job.result.slot = captures.at(-1)?.[0].slot ?? job.result.slot;
    }
  });
  pending.spooled.sort((a, b) => a.manifest.slot.localeCompare(b.manifest.slot));
}
