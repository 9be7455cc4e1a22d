import { setMaxListeners } from "node:events";
import { type Config, loadConfig, resolveConfig } from "./config/load.ts";
import type { ConfigInput } from "./config/schema.ts";
import type { QueryResult } from "./engines/warehouse.ts";
import { KakehiError } from "./errors.ts";
import type { Report, RunResult } from "./events.ts";
import { type CheckReport, check } from "./operations/check.ts";
import { type CompactOptions, type CompactResult, compact } from "./operations/compact.ts";
import { type DbtExport, exportDbt } from "./operations/dbt.ts";
import { type DropOptions, type DropResult, drop } from "./operations/drop.ts";
import { type EraseOptions, type EraseResult, erase } from "./operations/erase.ts";
import { type PlanReport, plan } from "./operations/plan.ts";
import { type RunOptions, run } from "./operations/run.ts";
import type { Selection } from "./operations/select.ts";
import { status, type TableStatus } from "./operations/status.ts";
import { type VerifyOptions, type VerifyResult, verify } from "./operations/verify.ts";
import type { ServeOptions, Service } from "./serve/serve.ts";
import { Operation, type OperationOptions, type Setting } from "./sync/operation.ts";
import { Rehearsal } from "./sync/rehearsal.ts";

export interface OpenOptions extends OperationOptions {
  /** For a config given as a value: the folder that its paths are relative to. Default: the working directory. */
  folder?: string;
}

/**
 * A checked config, and what can be done with it. Each call connects, works and disconnects, so nothing is held
 * between calls. A table's failure is in the report; a call rejects only where nothing could be tried, or on abort.
 */
export class Kakehi {
  private readonly config: Config;
  private readonly defaults: OperationOptions;
  private readonly closing = new AbortController();
  private readonly active = new Set<Promise<unknown>>();

  constructor(config: Config, defaults: OperationOptions) {
    this.config = config;
    this.defaults = defaults;
    // Each call under way listens.
    setMaxListeners(0, this.closing.signal);
  }

  private signals({ signal }: OperationOptions): Setting["signals"] {
    return [this.closing.signal, this.defaults.signal, signal];
  }

  private async track<T>(work: Promise<T>): Promise<T> {
    this.active.add(work);
    return work.finally(() => this.active.delete(work));
  }

  private perform<T>(
    options: OperationOptions,
    setting: Setting,
    work: (operation: Operation) => Promise<T>,
  ): Promise<T> {
    return this.track(
      Operation.perform(
        this.config,
        { ...this.defaults, ...options, ...setting, signals: this.signals(options) },
        work,
      ),
    );
  }

  /** Syncs once: due snapshots first, then the spool, then the other tables. Then it sends the alerts. */
  run(options: RunOptions & OperationOptions = {}): Promise<Report<RunResult>> {
    return this.perform(options, {}, async (operation) => {
      const report = await run(operation, options);
      if (this.config.webhook) await (await import("./alerts/alerter.ts")).alertAfterRun(operation, report.tables);
      return report;
    });
  }

  /** What `run` would do with the same options, and its SQL. It writes nothing. */
  async plan(options: RunOptions & OperationOptions = {}): Promise<PlanReport> {
    const rehearsal = new Rehearsal();
    return this.perform(options, { readOnly: true, rehearsal }, (operation) => plan(operation, options));
  }

  /** Runs the schedules, and serves the status page, until it is closed. It resolves once the page is up. */
  async serve(options: ServeOptions & OperationOptions = {}): Promise<Service> {
    const { serve } = await import("./serve/serve.ts");
    const service = await this.track(serve(this.config, { ...this.defaults, ...options }, this.signals(options)));
    this.track(service.closed);
    return service;
  }

  /** Counts the rows of one key in a table, its archive, its slots and the spool. With `yes`, it removes them for good. */
  erase(options: EraseOptions & OperationOptions): Promise<Report<EraseResult>> {
    return this.perform(options, {}, (operation) => erase(operation, options));
  }

  /** Counts the places that still have an excluded column. With `yes`, it removes the column from them. */
  drop(options: DropOptions & OperationOptions): Promise<Report<DropResult>> {
    return this.perform(options, {}, (operation) => drop(operation, options));
  }

  /** The text of a `sources.yml` for dbt. */
  exportDbt(options: Selection & OperationOptions = {}): Promise<DbtExport> {
    return this.perform(options, { readOnly: true }, (operation) => exportDbt(operation, options));
  }

  /** Finds what would stop a run, for every table at once. It writes nothing. */
  check(options: Selection & OperationOptions = {}): Promise<CheckReport> {
    return this.perform(options, { readOnly: true }, (operation) => check(operation, options));
  }

  /** Compares the values of replace and incremental tables with their source's. */
  verify(options: VerifyOptions & OperationOptions = {}): Promise<Report<VerifyResult>> {
    return this.perform(options, {}, (operation) => verify(operation, options));
  }

  /** Applies `retention` now, and gives space back. */
  compact(options: CompactOptions & OperationOptions = {}): Promise<Report<CompactResult>> {
    return this.perform(options, {}, (operation) => compact(operation, options));
  }

  /** Freshness, last results and snapshot slots. It reads no source and writes nothing. */
  status(options: Selection & OperationOptions = {}): Promise<Report<TableStatus>> {
    return this.perform(options, { readOnly: true }, (operation) => status(operation, options));
  }

  /** Runs one read-only statement on the warehouse. The whole result is held in memory. */
  query(sql: string, options: OperationOptions = {}): Promise<QueryResult> {
    return this.perform(options, { readOnly: true }, async (operation) => {
      const warehouse = await operation.warehouse();
      if ((await warehouse.exists?.()) !== false) return warehouse.read(sql);
      throw new KakehiError("unreachable", "the warehouse does not exist yet. Run `kakehi run` first.");
    });
  }

  /** Aborts the calls under way, and waits until they have rolled back. */
  async close(): Promise<void> {
    this.closing.abort(new KakehiError("config", "this Kakehi has been closed. Call open() again."));
    await Promise.allSettled(this.active);
  }
}

/** Reads and checks a config: the path of a `kakehi.yaml`, or its contents as a value. */
export async function open(config: string | ConfigInput = "kakehi.yaml", options: OpenOptions = {}): Promise<Kakehi> {
  return new Kakehi(
    typeof config === "string" ? loadConfig(config) : resolveConfig(config, options.folder ?? process.cwd()),
    options,
  );
}
