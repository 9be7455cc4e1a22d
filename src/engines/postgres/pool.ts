import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import type { Role } from "../../config/urls.ts";
import { KakehiError, messageOf } from "../../errors.ts";
import type { Row } from "../warehouse.ts";
import { connectError, statementError } from "./errors.ts";

export interface PoolOptions {
  url: string;
  folder: string;
  max_connections?: number;
  signal: AbortSignal;
}

export type Result = pg.QueryArrayResult<Row>;

const CONNECT_TIMEOUT_MS = 10_000;

/** Each of these changes how a value is printed or which rows are seen. SET LOCAL also holds behind a pooler. */
export const PINNED_SETTINGS = Object.entries({
  DateStyle: "'ISO, YMD'",
  IntervalStyle: "postgres",
  TimeZone: "'UTC'",
  extra_float_digits: 3,
  bytea_output: "hex",
  client_encoding: "'UTF8'",
  standard_conforming_strings: "on",
  row_security: "off",
  statement_timeout: 0,
  idle_in_transaction_session_timeout: 0,
  // The server notices within a minute that a client's machine is gone, and frees its locks.
  tcp_keepalives_idle: 20,
  tcp_keepalives_interval: 10,
  tcp_keepalives_count: 3,
})
  .map(([name, value]) => `SET LOCAL ${name} = ${value}`)
  .join("; ");

/** TLS as the URL asks for it. With no word on it, a remote host must prove who it is. */
function tlsOptions(parameters: URLSearchParams, host: string, folder: string): ConnectionOptions | false {
  const local = /^(\/|localhost$|127\.[\d.]+$|\[?::1\]?$)/.test(host);
  const asked = parameters.has("sslrootcert") || ["true", "1"].includes(parameters.get("ssl") ?? "");
  const mode = parameters.get("sslmode") ?? process.env.PGSSLMODE ?? (local && !asked ? "disable" : "verify-full");
  if (mode === "disable") return false;
  const file = (name: string): Buffer | undefined => {
    const path = parameters.get(name);
    return path ? readFileSync(resolve(folder, path)) : undefined;
  };
  const ca = file("sslrootcert");
  const unverified = ["allow", "prefer", "require", "no-verify"].includes(mode) && !ca;
  const anyName = mode === "verify-ca" ? { checkServerIdentity: () => undefined } : {};
  return { ca, cert: file("sslcert"), key: file("sslkey"), rejectUnauthorized: !unverified, ...anyName };
}

/** One connection, checked out of a pool. */
export class Session {
  readonly client: pg.PoolClient;
  private readonly role: Role;
  private readonly signal: AbortSignal;
  private broken = false;
  private released = false;

  constructor(client: pg.PoolClient, role: Role, signal: AbortSignal) {
    this.client = client;
    this.role = role;
    this.signal = signal;
    signal.addEventListener("abort", this.destroy);
    if (signal.aborted) this.destroy();
  }

  /** Cuts the connection. The server then rolls back, and whatever waits for an answer fails. */
  readonly destroy = (): void => {
    this.broken = true;
    this.client.connection.stream.destroy();
  };

  /** A driver's error as the one to throw. */
  failure(error: unknown): unknown {
    return this.signal.aborted ? this.signal.reason : statementError(error, this.role);
  }

  /** Sends statements in one round trip. With `single`, the server refuses more than one. */
  async batch(sql: string, single = false): Promise<Result[]> {
    try {
      const query = { text: sql, rowMode: "array" as const, queryMode: single ? "extended" : undefined };
      return [await this.client.query<Row>(query)].flat();
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** Fails where the server has not answered in the time that a connection may take, as on a dead link. */
  async promptly<T>(answer: Promise<T>): Promise<T> {
    const silence = new Error(`no answer within ${CONNECT_TIMEOUT_MS / 1000} s`);
    const timer = setTimeout(() => this.client.connection.stream.destroy(silence), CONNECT_TIMEOUT_MS);
    return answer.finally(() => clearTimeout(timer));
  }

  /** The rows of the last statement. */
  async rows(sql: string): Promise<Row[]> {
    return (await this.batch(sql)).at(-1)?.rows ?? [];
  }

  /** Returns the connection to its pool. With `rollback`, first ends whatever transaction is open. */
  async release(rollback: boolean): Promise<void> {
    if (this.released) return;
    this.released = true;
    if (rollback && !this.broken) await this.batch("ROLLBACK").catch(this.destroy);
    this.signal.removeEventListener("abort", this.destroy);
    this.client.release(this.broken);
  }
}

/** Connections to one server. Every value comes back as text. */
export class Pool {
  private readonly pool: pg.Pool;
  private readonly role: Role;
  private readonly signal: AbortSignal;
  private readonly address: string;
  private readonly connecting = new Set<pg.Client>();

  constructor(role: Role, options: PoolOptions) {
    const [base, query] = options.url.split(/\?(.*)/s);
    const parameters = new URLSearchParams(query);
    const rest = new URLSearchParams([...parameters].filter(([name]) => !name.startsWith("ssl")));
    const connectionString = `${base}?${rest}`;
    const { host, port } = new pg.Client({ connectionString });
    let ssl: ConnectionOptions | false;
    try {
      ssl = tlsOptions(parameters, host, options.folder);
    } catch (cause) {
      throw new KakehiError("config", `cannot read a TLS file that the ${role}'s URL names: ${messageOf(cause)}`, {
        cause,
      });
    }
    const config: pg.ClientConfig = {
      connectionString,
      ssl,
      application_name: "kakehi",
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      types: { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig,
    };
    const { connecting } = this;
    // Given to the pool, the time limit would also cover the wait for a free connection.
    class Client extends pg.Client {
      constructor() {
        super(config);
        connecting.add(this);
        this.once("connect", () => connecting.delete(this)).once("end", () => connecting.delete(this));
        // A broken connection also fails the statement that is waiting, which is where it is reported.
        this.on("error", () => {});
      }
    }
    this.pool = new pg.Pool({ Client, max: options.max_connections ?? 8 }).on("error", () => {});
    this.role = role;
    this.signal = options.signal;
    this.address = `${host}:${port}`;
    this.signal.addEventListener("abort", this.stopConnecting);
  }

  private readonly stopConnecting = (): void => {
    for (const client of this.connecting) client.connection.stream.destroy();
  };

  /** Whether `acquire` would get a connection without waiting for another to be released. */
  get hasSpare(): boolean {
    const { idleCount, waitingCount, totalCount, options } = this.pool;
    return idleCount + (options.max - totalCount) > waitingCount;
  }

  async acquire(also?: AbortSignal): Promise<Session> {
    const signal = also ? AbortSignal.any([this.signal, also]) : this.signal;
    signal.throwIfAborted();
    try {
      return new Session(await this.pool.connect(), this.role, signal);
    } catch (error) {
      throw signal.aborted ? signal.reason : connectError(error, this.role, this.address);
    }
  }

  /** Runs `work` on a connection, and rolls back what it leaves open. */
  async use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const session = await this.acquire();
    try {
      return await work(session);
    } finally {
      await session.release(true);
    }
  }

  async close(): Promise<void> {
    this.signal.removeEventListener("abort", this.stopConnecting);
    this.stopConnecting();
    await this.pool.end();
  }
}
