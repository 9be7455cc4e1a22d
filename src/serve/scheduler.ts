import pLimit from "p-limit";
import type { Config } from "../config/load.ts";
import type { TableConfig } from "../config/tables.ts";
import type { KakehiEvent, RunResult } from "../events.ts";
import { isAhead } from "../model/clock.ts";
import { matchesEntry } from "../model/globs.ts";
import { dueSlot, type Slot } from "../model/slots.ts";
import { type CompactResult, compact } from "../operations/compact.ts";
import { run } from "../operations/run.ts";
import type { Choice, Selection } from "../operations/select.ts";
import type { TableStatus } from "../operations/status.ts";
import type { Operation } from "../sync/operation.ts";
import { nextCompactionMs, nextRunMs, retryMs } from "./timetable.ts";

/** DuckDB's statements run on Node's four worker threads, and a capture needs one of those to write the spool. */
const LOADS_AT_ONCE = 3;
const AGAIN_MS = 60_000;

/** A key of `tables`: one table, or a glob of them. */
interface Entry {
  config: TableConfig;
  dueMs: number;
  compacts: boolean;
  /** Its last run met an outage. */
  interrupted: boolean;
  /** That outage has left a capture in the spool. */
  spooled: boolean;
  /** The slot that each of its captures under way was started for. */
  capturing: (Slot | undefined)[];
}

export interface Surroundings {
  config: Config;
  selection: Selection & Choice;
  now(): Date;
  /** Runs one operation, with `onEvent` told of its events too. Undefined where it could not be tried. */
  perform<T>(work: (operation: Operation) => Promise<T>, onEvent: (event: KakehiEvent) => void): Promise<T | undefined>;
  ran(result: RunResult): void;
  compacted(results: CompactResult[]): void;
  idle(): void;
}

/** Starts what is due. Each start is an operation of its own, so no work waits for any that is not its own table's. */
export class Scheduler {
  private readonly around: Surroundings;
  private readonly entries: Entry[];
  private readonly loads = pLimit(LOADS_AT_ONCE);
  private readonly captures = new Set<Promise<unknown>>();
  private readonly others = new Set<Promise<unknown>>();
  /** The replace and incremental tables at work, and the globs that are being expanded. */
  private readonly busy = new Set<string>();
  private readonly failingSince = new Map<string, number>();
  private compactionMs = Infinity;
  private lastMs = -Infinity;

  constructor(around: Surroundings, entries: readonly TableConfig[]) {
    this.around = around;
    this.entries = entries.map((config) => ({
      config,
      dueMs: config.mode === "snapshot" ? -Infinity : Infinity,
      compacts: false,
      interrupted: false,
      spooled: false,
      capturing: [],
    }));
  }

  private next({ config }: Entry, after: Date): number {
    return nextRunMs(config, after, this.around.config.timezone);
  }

  /** Makes due, once, each table whose turn came while nothing ran. `statuses` is empty where nothing is known. */
  catchUp(statuses: readonly TableStatus[]): void {
    const now = this.around.now();
    for (const entry of this.entries.filter(({ config }) => config.mode !== "snapshot")) {
      const own = statuses.filter(({ table }) => matchesEntry(table, entry.config.name));
      const synced = Math.min(
        ...own.map(({ synced_at }) => (synced_at && !isAhead(new Date(synced_at), now) ? Date.parse(synced_at) : 0)),
        own.length > 0 ? +now : 0,
      );
      entry.dueMs = this.next(entry, new Date(synced));
    }
    this.tick();
    this.compactionMs = +now;
  }

  tick(): void {
    const now = this.around.now();
    // A clock that has been set back would leave every turn far in the future.
    if (+now < this.lastMs - AGAIN_MS) {
      for (const entry of this.entries)
        entry.dueMs = entry.config.mode === "snapshot" ? +now : Math.min(entry.dueMs, this.next(entry, now));
      this.compactionMs = Math.min(this.compactionMs, nextCompactionMs(now, this.around.config.timezone));
    }
    this.lastMs = +now;
    this.startCompaction(now);
    const due = this.entries.filter((entry) => entry.dueMs <= +now && this.isFree(entry, now));
    // What an outage held up is tried again all together.
    const retrying = due.some(({ interrupted }) => interrupted);
    const along = this.entries.filter((entry) => retrying && entry.interrupted && this.isFree(entry, now));
    this.start([...new Set([...due, ...along])], now);
  }

  private start(entries: Entry[], now: Date): void {
    for (const entry of entries)
      [entry.dueMs, entry.interrupted, entry.spooled] = [this.next(entry, now), false, false];
    const snapshots = entries.filter(({ config }) => config.mode === "snapshot");
    for (const source of new Set(snapshots.map(({ config }) => config.source)))
      this.startCaptures(
        snapshots.filter(({ config }) => config.source === source),
        now,
      );
    const mirrors = entries.filter(({ config }) => config.mode !== "snapshot");
    if (mirrors.length === 0) return;
    this.startOthers(mirrors, async (operation, choice) => {
      // Whichever work first finds the warehouse back, the spool loads before the other tables do.
      if (this.entries.some(({ spooled }) => spooled) && (await operation.ready().catch(() => false))) {
        const later = this.around.now();
        this.start(
          this.entries.filter((entry) => entry.spooled && this.isFree(entry, later)),
          later,
        );
        await Promise.all(this.captures);
      }
      return run(operation, { ...choice, loads: this.loads });
    });
  }

  get isIdle(): boolean {
    return this.captures.size + this.others.size === 0;
  }

  private isFree({ config, capturing }: Entry, now: Date): boolean {
    if (config.mode !== "snapshot") return !this.busy.has(config.name);
    // A new slot does not wait for the last one's load.
    const slot = dueSlot(now, config.calendar);
    return capturing.length === 0 || (slot !== undefined && !capturing.includes(slot));
  }

  private track(set: Set<Promise<unknown>>, work: Promise<unknown>): void {
    set.add(work);
    work.finally(() => {
      set.delete(work);
      if (this.isIdle) this.around.idle();
    });
  }

  private settle(entry: Entry | undefined, result: RunResult): void {
    const now = this.around.now();
    this.around.ran(result);
    if (!result.error) return void this.failingSince.delete(result.table);
    const since = Math.min(this.failingSince.get(result.table) ?? +now, +now);
    this.failingSince.set(result.table, since);
    if (!entry) return;
    entry.interrupted ||= result.transient === true;
    entry.spooled ||= result.transient === true && result.status === "spooled";
    entry.dueMs = Math.min(entry.dueMs, retryMs(entry.config, result, since, now));
  }

  /** Runs `work` on the entries' tables that `claim` leaves, and takes each table's result as it comes. */
  private async perform(
    entries: Entry[],
    work: (operation: Operation, choice: Selection & Choice) => Promise<unknown>,
    claim: (tables: TableConfig[]) => TableConfig[],
    release?: (table: string) => void,
  ): Promise<void> {
    const byName = new Map(entries.map((entry) => [entry.config.name, entry]));
    const choice = {
      ...this.around.selection,
      entries: new Set(byName.keys()),
      claim(tables: TableConfig[]): TableConfig[] {
        for (const { name, entry } of tables) if (byName.has(entry)) byName.set(name, byName.get(entry) as Entry);
        return claim(tables);
      },
    };
    const done = await this.around.perform(
      (operation) => work(operation, choice),
      (event) => {
        if (event.type !== "end") return;
        if (event.result) this.settle(byName.get(event.table), event.result);
        release?.(event.table);
      },
    );
    for (const entry of done ? [] : entries) entry.dueMs = Math.min(entry.dueMs, +this.around.now() + AGAIN_MS);
  }

  private startCaptures(entries: Entry[], now: Date): void {
    for (const { config, capturing } of entries)
      if (config.mode === "snapshot") capturing.push(dueSlot(now, config.calendar));
    const work = this.perform(entries, run, (tables) => tables);
    this.track(
      this.captures,
      work.finally(() => entries.map(({ capturing }) => capturing.shift())),
    );
  }

  private startOthers(
    entries: Entry[],
    work: (operation: Operation, choice: Selection & Choice) => Promise<unknown>,
  ): void {
    const held = new Set<string>();
    const hold = (name: string): boolean => !this.busy.has(name) && Boolean(held.add(name) && this.busy.add(name));
    const release = (name: string): void => void (held.delete(name) && this.busy.delete(name));
    for (const { config } of entries) hold(config.name);
    const claim = (tables: TableConfig[]): TableConfig[] => {
      [...held].forEach(release);
      return tables.filter(({ name }) => hold(name));
    };
    const started = Promise.all(this.captures).then(() => this.perform(entries, work, claim, release));
    this.track(
      this.others,
      started.finally(() => [...held].forEach(release)),
    );
  }

  /** Snapshots expire as they are captured, so only incremental tables with a `retention` need this. */
  private startCompaction(now: Date): void {
    const daily = this.compactionMs <= +now;
    if (daily) {
      this.compactionMs = nextCompactionMs(now, this.around.config.timezone);
      for (const entry of this.entries)
        entry.compacts = entry.config.mode === "incremental" && entry.config.retention !== undefined;
    }
    const free = this.entries.filter((entry) => entry.compacts && this.isFree(entry, now));
    // Even with no table, it trims the record of runs.
    if (!daily && free.length === 0) return;
    for (const entry of free) entry.compacts = false;
    this.startOthers(free, async (operation, choice) => {
      // During an outage the tables have already said so, and this waits for another time.
      const report = await compact(operation, choice, true).catch(() => operation.signal.throwIfAborted());
      if (report) this.around.compacted(report.tables);
      else this.compactionMs = Math.min(this.compactionMs, +this.around.now() + 10 * AGAIN_MS);
      return true;
    });
  }

  /** Waits for the work under way, which has been aborted. */
  async drain(): Promise<void> {
    await Promise.all([...this.captures, ...this.others]);
  }
}
