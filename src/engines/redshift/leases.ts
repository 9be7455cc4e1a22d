import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { KakehiError } from "../../errors.ts";
import type { Pool } from "../postgres/pool.ts";
import type { Session } from "../postgres/session.ts";
import { fold, qualified, quote, SETTINGS, text } from "./dialect.ts";

const LIFE_SECONDS = 45;
const RENEW_MS = 10_000;
const POLL_MS = 500;

export interface Lease {
  name: string;
  token: string;
}

/**
 * Redshift has no advisory locks, so a lease is a row. That row never changes while it is held, and the transaction
 * that commits the work deletes it: if another process has taken the lease meanwhile, that commit fails. The time
 * that it runs out is kept apart, in a table that the work never touches, so renewing it conflicts with nothing.
 */
export class Leases {
  private readonly schema: string;
  private readonly leases: string;
  private readonly renewals: string;
  /** A connection of its own, which no long statement can hold up. */
  private readonly control: Pool;
  private readonly held = new Set<string>();
  /** Tokens that this process may have left in the table, as when the answer to a commit was lost. */
  private readonly issued = new Set<string>();
  private timer: NodeJS.Timeout | undefined;
  private created: Promise<void> | undefined;

  constructor(schema: string, control: Pool) {
    this.schema = schema;
    this.leases = qualified({ schema, name: "leases" });
    this.renewals = qualified({ schema, name: "lease_renewals" });
    this.control = control;
  }

  /** No lease can guard this, so a process that loses the race looks again. */
  private async createTables(session: Session): Promise<void> {
    const schema = text(fold(this.schema));
    for (let attempt = 1; ; attempt++) {
      const [[hasSchema, hasTable] = []] = await session.rows(
        `SELECT (SELECT count(*) FROM pg_namespace WHERE nspname = ${schema}),
           (SELECT count(*) FROM pg_tables WHERE schemaname = ${schema} AND tablename = 'leases')`,
      );
      if (hasTable === "1") return;
      try {
        return void (await session.batch(
          `BEGIN; ${hasSchema === "1" ? "" : `CREATE SCHEMA ${quote(this.schema)};`}
           CREATE TABLE ${this.leases} (name VARCHAR(1024), token VARCHAR(36), holder VARCHAR(1024), session_id INTEGER, taken_at TIMESTAMP);
           CREATE TABLE ${this.renewals} (token VARCHAR(36), expires_at TIMESTAMP); COMMIT`,
        ));
      } catch (error) {
        await session.batch("ROLLBACK");
        if (attempt === 3) throw error;
      }
    }
  }

  private async holderOf(
    session: Session,
    name: string,
  ): Promise<{ holder: string; pid: string; alive: boolean; until: string } | undefined> {
    const [[holder, pid, alive, until, token] = []] = await session.rows(
      `SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM ${this.leases} AS l
       JOIN ${this.renewals} AS r ON r.token = l.token WHERE name = ${text(name)}`,
    );
    const abandoned = this.issued.has(token as string) && !this.held.has(token as string);
    return holder
      ? { holder, pid: pid as string, alive: alive === "t" && !abandoned, until: until as string }
      : undefined;
  }

  /** The lease, or who holds it. `pid` is the session that will do the work. */
  private async tryTaking(session: Session, name: string, pid: string): Promise<Lease | string> {
    await session.batch(SETTINGS);
    const seen = await this.holderOf(session, name);
    if (seen?.alive) return seen.holder;
    if (seen) {
      // A holder that was paused or cut off still has its transaction open, and with it the table's write lock.
      const open = `SELECT pid FROM svv_transactions WHERE pid = ${seen.pid} AND txn_start < ${text(seen.until)} LIMIT 1`;
      if ((await session.rows(open)).length > 0) await session.batch(`SELECT pg_terminate_backend(${seen.pid})`);
    }
    await session.batch(`BEGIN; LOCK ${this.leases}, ${this.renewals}`);
    const current = await this.holderOf(session, name);
    if (current?.alive) return current.holder;
    const token = randomUUID();
    this.issued.add(token);
    await session.batch(
      `DELETE FROM ${this.leases} WHERE name = ${text(name)};
       DELETE FROM ${this.renewals} WHERE token NOT IN (SELECT token FROM ${this.leases});
       INSERT INTO ${this.leases} VALUES (${text(name)}, '${token}', ${text(`${hostname()} (process ${process.pid})`)}, ${pid}, getdate());
       INSERT INTO ${this.renewals} VALUES ('${token}', dateadd(second, ${LIFE_SECONDS}, getdate())); COMMIT`,
    );
    this.held.add(token);
    return { name, token };
  }

  async take(
    name: string,
    pid: string,
    waitMs: number,
    signal: AbortSignal,
    notify: (message: string) => void,
  ): Promise<Lease> {
    this.created ??= this.control.use((session) => this.createTables(session), signal);
    await this.created.catch((error) => {
      this.created = undefined;
      throw error;
    });
    const seconds = Math.round(waitMs / 1000);
    for (let [deadline, waited] = [Date.now() + waitMs, false]; ; waited = true) {
      const taken = await this.control.use((session) => this.tryTaking(session, name, pid), signal);
      if (typeof taken !== "string") {
        this.timer ??= setInterval(() => this.renew(), RENEW_MS).unref();
        return taken;
      }
      if (Date.now() >= deadline)
        throw new KakehiError(
          "locked",
          `another run, on ${taken}, has held ${name} for ${seconds} s. Run again when it has finished.`,
        );
      if (!waited) notify(`${name} is held by another run, on ${taken}. Waiting for up to ${seconds} s.`);
      await sleep(POLL_MS);
    }
  }

  /** A renewal that fails is made up for by the next. If the lease is lost, the commit finds out. */
  private renew(): void {
    if (this.held.size === 0) return;
    const tokens = [...this.held].map(text).join(", ");
    const sql = `BEGIN; LOCK ${this.renewals};
      UPDATE ${this.renewals} SET expires_at = dateadd(second, ${LIFE_SECONDS}, getdate()) WHERE token IN (${tokens}); COMMIT`;
    this.control.use((session) => session.batch(sql)).catch(() => {});
  }

  /** The last statement of the work's transaction. */
  async endWithin(session: Session, lease: Lease): Promise<void> {
    const [result] = await session.batch(`DELETE FROM ${this.leases} WHERE token = '${lease.token}'`);
    if (result?.rowCount === 1) return;
    throw new KakehiError(
      "locked",
      `this run's lease on ${lease.name} ran out and another run took it, so nothing was kept. Run again.`,
    );
  }

  /** Stops renewing. Unless the work has committed, also gives the lease back, if the warehouse can be reached. */
  async release(lease: Lease, committed: boolean): Promise<void> {
    this.held.delete(lease.token);
    if (committed) return;
    const sql = `BEGIN; LOCK ${this.leases}; DELETE FROM ${this.leases} WHERE token = '${lease.token}'; COMMIT`;
    await this.control.use((session) => session.batch(sql), AbortSignal.timeout(5000)).catch(() => {});
  }

  close(): Promise<void> {
    clearInterval(this.timer);
    return this.control.close();
  }
}
