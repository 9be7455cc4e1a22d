import pLimit from "p-limit";
import { durationMs } from "../../model/durations.ts";
import type { Relation } from "../../model/names.ts";
import { eitherSignal } from "../../system/signals.ts";
import { missingGrants } from "../postgres/grants.ts";
import { Pool } from "../postgres/pool.ts";
import { readResult } from "../postgres/results.ts";
import type { Placement, QueryResult, TransactionOptions, Warehouse, WarehouseOptions } from "../warehouse.ts";
import { dialect, fold, qualified, SETTINGS, text } from "./dialect.ts";
import { type Lease, Leases } from "./leases.ts";
import { Loader } from "./loader.ts";
import { deepCopy, hasDependents } from "./rebuild.ts";
import { settingsOf } from "./settings.ts";
import { lossOnRecreating, readTraits, type Traits } from "./traits.ts";
import { RedshiftTransaction } from "./transaction.ts";

/** Longer than the 45 seconds for which a dead holder's lease lasts. */
const LOCK_WAIT_MS = 75_000;

/** No system view gives a cluster's quota of tables, so the warning comes in time for the smallest. */
const MANY_TABLES = 8000;

export class RedshiftWarehouse implements Warehouse {
  readonly dialect = dialect;
  readonly patienceMs = 30_000;
  private readonly options: WarehouseOptions;
  private readonly pool: Pool;
  private readonly leases: Leases;
  private readonly loader: Loader;
  private traits: Traits | undefined;
  private readonly oneAtATime = pLimit(1);

  constructor(options: WarehouseOptions) {
    const settings = settingsOf(options);
    const pool = (max_connections: number): Pool =>
      new Pool("warehouse", {
        ...options,
        max_connections,
        defaultPort: 5439,
        opaque: true,
        credentials: settings.credentials,
      });
    this.options = options;
    this.pool = pool(Math.max((options.max_connections ?? 8) - 1, 1));
    this.leases = new Leases(options.schemas.state, pool(1));
    this.loader = new Loader(settings, options.signal, options.notify);
  }

  /**
   * Under SERIALIZABLE, any two transactions that write the same state table conflict, whatever their rows. Work on
   * such a database therefore takes turns, under one lease for all of it.
   */
  async transaction<T>(
    work: (transaction: RedshiftTransaction) => Promise<T>,
    options: TransactionOptions = {},
  ): Promise<T> {
    const signal = eitherSignal(this.options.signal, options.signal);
    if (!options.lease) return this.perform(work, options, signal);
    this.traits ??= await this.pool.use(readTraits, signal);
    if (!this.traits.serializable) return this.perform(work, { ...options, lease: fold(options.lease) }, signal);
    return this.oneAtATime(() => this.perform(work, { ...options, lease: "the warehouse" }, signal));
  }

  private async perform<T>(
    work: (transaction: RedshiftTransaction) => Promise<T>,
    options: TransactionOptions,
    signal: AbortSignal,
  ): Promise<T> {
    const { lock_wait, notify } = this.options;
    const session = await this.pool.acquire(signal);
    let lease: Lease | undefined;
    let committed = false;
    try {
      const [pid] = await session.promptly(session.column(`${SETTINGS}; SELECT pg_backend_pid()`));
      // The transaction begins only now, so that it sees all that the last holder committed.
      if (options.lease)
        lease = await this.leases.take(
          options.lease,
          pid as string,
          lock_wait ? durationMs(lock_wait) : LOCK_WAIT_MS,
          signal,
          notify,
        );
      if (lease) await this.loader.sweep(lease.name);
      await session.batch(options.instead ? "BEGIN READ ONLY" : "BEGIN");
      session.instead = options.instead;
      const transaction = new RedshiftTransaction(session, this.loader, lease?.name ?? "", this.traits);
      const result = await work(transaction);
      if (!options.instead) await transaction.refuseBrokenViews();
      if (options.discard || options.instead) return result;
      if (lease) await this.leases.endWithin(session, lease);
      await session.batch("COMMIT");
      committed = true;
      return result;
    } finally {
      await session.release(!committed);
      if (lease) await this.leases.release(lease, committed);
    }
  }

  obstacles(): Promise<string[]> {
    return this.pool.use((session) => missingGrants(session, Object.values(this.options.schemas).map(fold), text));
  }

  async warnings(): Promise<string[]> {
    const [tables] = await this.pool.use((session) => session.column("SELECT count(*) FROM pg_tables"));
    const loss = lossOnRecreating(await this.pool.use(readTraits));
    const warnings = loss ? [`a change of a column's type would be blocked, as making its table anew ${loss}`] : [];
    if (Number(tables) < MANY_TABLES) return warnings;
    const quotas =
      "The smallest nodes allow 9,900 in a cluster, xlplus 20,000, and larger ones and Serverless 200,000.";
    return [
      ...warnings,
      `the database has ${tables} tables, and each series slot adds one. ${quotas} Set \`retention\`, or use \`layout: delta\`.`,
    ];
  }

  read(sql: string): Promise<QueryResult> {
    return readResult(this.pool, `${SETTINGS}; BEGIN READ ONLY`, sql);
  }

  /** By deep copy. A table that would lose something by that, or that users have bound to, is vacuumed, which is slower. */
  async reclaim(relation: Relation, { lease, placement }: { lease: string; placement: Placement }): Promise<void> {
    const copy = async ({ session }: RedshiftTransaction): Promise<boolean> => {
      if (lossOnRecreating(this.traits, relation) || (await hasDependents(session, relation))) return false;
      await deepCopy(session, relation, { placement });
      return true;
    };
    if (await this.transaction(copy, { lease })) return;
    await this.pool.use((session) => session.batch(`VACUUM FULL ${qualified(relation)} TO 100 PERCENT`));
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.leases.close()]);
  }
}
