import { hasCode, KakehiError } from "../../errors.ts";
import { durationMs } from "../../model/durations.ts";
import type { Relation } from "../../model/names.ts";
import { eitherSignal } from "../../system/signals.ts";
import { quoteText } from "../dialect.ts";
import type { QueryResult, Transaction, TransactionOptions, Warehouse, WarehouseOptions } from "../warehouse.ts";
import { NO_TRANSACTION_TIMEOUT, PINNED_SETTINGS, qualified, warehouseDialect } from "./dialect.ts";
import { missingGrants } from "./grants.ts";
import { Pool } from "./pool.ts";
import { readResult } from "./results.ts";
import type { Session } from "./session.ts";
import { DDL_LOCK_MS, PostgresTransaction, untilUnlocked } from "./transaction.ts";

/** Longer than the 50 seconds in which the server notices that a lease's holder is gone. */
const LOCK_WAIT_MS = 75_000;

// Without this, a killed client's locks last until its statement ends. Servers before 14 and on Windows lack it.
const NOTICE_DEAD_CLIENT = `SELECT set_config('client_connection_check_interval', '1000', true)
  WHERE current_setting('server_version_num')::int >= 140000 AND version() ILIKE '%linux%'`;

// A capture leaves the spool once its commit has been answered, so that answer must mean that it is on disk.
const DURABLE =
  "SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'";

export class PostgresWarehouse implements Warehouse {
  readonly dialect = warehouseDialect;
  private readonly pool: Pool;
  private readonly options: WarehouseOptions;
  private readonly lockWaitMs: number;

  constructor(options: WarehouseOptions) {
    this.pool = new Pool("warehouse", options);
    this.options = options;
    this.lockWaitMs = options.lock_wait ? Math.max(durationMs(options.lock_wait), 1) : LOCK_WAIT_MS;
  }

  async transaction<T>(work: (transaction: Transaction) => Promise<T>, options: TransactionOptions = {}): Promise<T> {
    const session = await this.pool.acquire(eitherSignal(this.options.signal, options.signal));
    let committed = false;
    try {
      await this.begin(session, options.lease);
      if (options.instead) await session.batch("SET TRANSACTION READ ONLY");
      session.instead = options.instead;
      const transaction = new PostgresTransaction(session, this.lockWaitMs);
      const result = await work(transaction);
      await transaction.views.finish();
      if (!options.discard && !options.instead) committed = (await session.batch("COMMIT")).length > 0;
      return result;
    } finally {
      await session.release(!committed);
    }
  }

  /**
   * A lease is an advisory lock of the transaction that commits the work, so it cannot lapse while that may
   * still commit, and it frees itself when the connection ends.
   */
  private async begin(session: Session, lease: string | undefined): Promise<void> {
    const key = `hashtextextended(${quoteText(`kakehi ${lease}`)}, 0)`;
    const begun = session.rows(
      `BEGIN ISOLATION LEVEL READ COMMITTED; ${PINNED_SETTINGS}; SET LOCAL lock_timeout = ${this.lockWaitMs};
       SET LOCAL work_mem = '64MB'; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1;
       ${NOTICE_DEAD_CLIENT}; ${DURABLE}; ${NO_TRANSACTION_TIMEOUT}
       ${lease ? `; SELECT pg_try_advisory_xact_lock(${key})` : ""}`,
    );
    const [[taken] = []] = await session.promptly(begun);
    if (!lease || taken === "t") return;
    const seconds = Math.round(this.lockWaitMs / 1000);
    this.options.notify(`${lease} is held by another run. Waiting for up to ${seconds} s.`);
    await session.batch(`SELECT pg_advisory_xact_lock(${key})`).catch((cause) => {
      if (!hasCode(cause, "locked")) throw cause;
      const message = `another run has held ${lease} for ${seconds} s. Run again when it has finished.`;
      throw new KakehiError("locked", message, { cause });
    });
  }

  obstacles(): Promise<string[]> {
    return this.pool.use((session) => missingGrants(session, Object.values(this.options.schemas), quoteText));
  }

  read(sql: string): Promise<QueryResult> {
    return readResult(this.pool, `BEGIN READ ONLY; ${PINNED_SETTINGS}; SET LOCAL row_security = on`, sql);
  }

  /** VACUUM FULL writes the table afresh and, unlike a copy and a rename, keeps the rows that old readers see. */
  reclaim(relation: Relation): Promise<void> {
    return this.pool.use(async (session) => {
      // A pooler may give each statement another connection, and the settings would stay on one that others use.
      if (!session.direct)
        return void (await session.batch(`VACUUM (FULL, ANALYZE, SKIP_LOCKED) ${qualified(relation)}`));
      await session.batch(`SET lock_timeout = ${DDL_LOCK_MS}; SET statement_timeout = 0`);
      await untilUnlocked(this.lockWaitMs, () =>
        session.batch(`VACUUM (FULL, ANALYZE) ${qualified(relation)}`),
      ).finally(() => session.batch("RESET lock_timeout; RESET statement_timeout"));
    });
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
