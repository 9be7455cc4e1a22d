import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import { Bucket } from "../aws/bucket.ts";
import type { Config } from "../config/load.ts";
import { openWarehouse } from "../engines/registry.ts";
import type { Transaction, TransactionOptions, Warehouse } from "../engines/warehouse.ts";
import { KakehiError, messageOf } from "../errors.ts";
import type { KakehiEvent } from "../events.ts";
import { FolderStore } from "../spool/folder.ts";
import { S3Store } from "../spool/s3.ts";
import { Spool } from "../spool/spool.ts";
import { readOnlyStore } from "../spool/store.ts";
import { prepareState, readFormat } from "../state/format.ts";
import type { Store } from "../state/store.ts";
import { follow } from "../system/signals.ts";
import type { Rehearsal } from "./rehearsal.ts";
import { Sources } from "./sources.ts";
import { Unit } from "./unit.ts";

/** The sizes at which the method changes. Tests lower them to reach each method with few rows. */
export interface Thresholds {
  /** Under `reconcile: auto`, a table of up to this many rows is reconciled in every run. */
  smallTableRows: number;
  /** A first load of more rows than this goes by key range. */
  largeTableRows: number;
  rangeRows: number;
}

export interface OperationOptions {
  signal?: AbortSignal;
  onEvent?: (event: KakehiEvent) => void;
  /** The clock for slots, schedules and retention. Default: the machine's. */
  now?: () => Date;
  thresholds?: Partial<Thresholds>;
}

/** What the library itself settles for an operation. */
export interface Setting extends Omit<OperationOptions, "signal"> {
  signals?: readonly (AbortSignal | undefined)[];
  readOnly?: boolean;
  rehearsal?: Rehearsal;
}

/** One call of the library. It opens what it needs when it needs it, and holds nothing once it is closed. */
export class Operation {
  readonly id = randomUUID();
  readonly config: Config;
  readonly signal: AbortSignal;
  readonly now: () => Date;
  readonly thresholds: Thresholds;
  readonly sources: Sources;
  readonly spool: Spool;
  readonly rehearsal: Rehearsal | undefined;
  private readonly options: Setting;
  private readonly closing = new AbortController();
  private opened: Promise<Warehouse> | undefined;
  private prepared: Promise<Warehouse> | undefined;

  /** Runs `work` on an operation, which is closed afterwards. */
  static async perform<T>(config: Config, setting: Setting, work: (operation: Operation) => Promise<T>): Promise<T> {
    const operation = new Operation(config, setting);
    try {
      operation.signal.throwIfAborted();
      return await work(operation);
    } catch (error) {
      if (error instanceof KakehiError) error.message = config.redact(error.message);
      throw error;
    } finally {
      await operation.close();
    }
  }

  private constructor(config: Config, options: Setting) {
    this.config = config;
    this.options = options;
    this.rehearsal = options.rehearsal;
    this.signal = follow(this.closing, options.signals ?? []);
    // Every open connection listens.
    setMaxListeners(0, this.signal);
    this.now = options.now ?? (() => new Date());
    this.thresholds = {
      smallTableRows: 100_000,
      largeTableRows: 10_000_000,
      rangeRows: 2_000_000,
      ...options.thresholds,
    };
    this.sources = new Sources(config, this.signal, (message) => this.notify(message));
    const store = config.spool.startsWith("s3://")
      ? new S3Store(new Bucket(config.spool, config.warehouse.region, this.signal))
      : new FolderStore(resolve(config.folder, config.spool));
    this.spool = new Spool(options.readOnly ? readOnlyStore(store) : store, config);
  }

  emit(event: KakehiEvent): void {
    this.options.onEvent?.(event);
  }

  notify(message: string, table?: string): void {
    this.emit({ type: "notice", table, message: this.config.redact(message) });
  }

  /** A failure as text that is safe to show and to store. An abort is no table's failure, and is thrown on. */
  explain(error: unknown): string {
    this.signal.throwIfAborted();
    return this.config.redact(messageOf(error));
  }

  warehouse(): Promise<Warehouse> {
    const { warehouse, schemas, folder } = this.config;
    const readOnly = this.options.readOnly ?? false;
    this.opened ??= openWarehouse({
      ...warehouse,
      schemas,
      folder,
      readOnly,
      signal: this.signal,
      notify: (text) => this.notify(text),
    }).then((warehouse) => this.rehearsal?.of(warehouse, schemas) ?? warehouse);
    return this.opened;
  }

  /** The warehouse with its schemas and state in place. It is tried once, so an outage fails every table at once. */
  ready(): Promise<Warehouse> {
    this.prepared ??= this.warehouse().then(async (warehouse) => {
      await prepareState(warehouse, this.config.schemas).catch((cause) => {
        // Trying a table again would only meet this same failure.
        throw cause instanceof KakehiError && cause.transient
          ? new KakehiError("unreachable", cause.message, { cause })
          : cause;
      });
      return warehouse;
    });
    return this.prepared;
  }

  private storeOf({ dialect }: Warehouse, tx: Transaction): Store {
    return { tx, dialect, schemas: this.config.schemas, draft: this.rehearsal?.draft };
  }

  /** A transaction for the state alone. */
  async withStore<T>(work: (store: Store) => Promise<T>): Promise<T> {
    const warehouse = await this.ready();
    return warehouse.transaction((tx) => work(this.storeOf(warehouse, tx)));
  }

  /** Reads the state without creating it. Undefined where the warehouse has none yet. */
  async peek<T>(work: (store: Store) => Promise<T>): Promise<T | undefined> {
    const warehouse = await this.warehouse();
    if ((await warehouse.exists?.()) === false) return undefined;
    return warehouse.transaction(async (tx) => {
      const store = this.storeOf(warehouse, tx);
      return (await readFormat(store)) > 0 ? work(store) : undefined;
    });
  }

  leaseOf(table: string): string {
    return `${this.config.schemas.original}.${table}`;
  }

  /** A transaction on one table, under its lease. */
  async withUnit<T>(table: string, work: (unit: Unit) => Promise<T>, options: TransactionOptions = {}): Promise<T> {
    const warehouse = await this.ready();
    return warehouse.transaction(
      async (tx) => {
        const unit = new Unit(this.storeOf(warehouse, tx), table);
        const result = await work(unit);
        await unit.dropScratch();
        return result;
      },
      { ...options, lease: this.leaseOf(table) },
    );
  }

  private async close(): Promise<void> {
    this.closing.abort();
    await Promise.all([
      this.sources.close(),
      this.opened?.then(
        (warehouse) => warehouse.close(),
        () => {},
      ),
    ]);
  }
}
