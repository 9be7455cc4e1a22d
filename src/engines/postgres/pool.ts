import type { Socket } from "node:net";
import pg from "pg";
import { parseIntoClientConfig } from "pg-connection-string";
import { optionIn, parametersOf } from "../../config/url-options.ts";
import type { Role } from "../../config/urls.ts";
import { CONNECT_TIMEOUT_MS, Route, type ServerOptions } from "../network/route.ts";
import { watchSilence } from "../network/silence.ts";
import { type Backend, isWorking, SERVER_SQL } from "./probe.ts";
import { Session } from "./session.ts";

export interface PoolOptions extends ServerOptions {
  defaultPort?: number;
  /** The server does not show what its processes wait for. */
  opaque?: boolean;
  /** A user and password for the next connection, where they are not in the URL. */
  credentials?(): Promise<{ user: string; password: string }>;
}

/** The driver would take any other option for a setting of its own. */
const FOR_DRIVER = ["user", "password", "host", "port", "options", "application_name"];

/** What a URL says but for TLS, which `Route` settles. */
export function parseUrl(url: string): pg.ClientConfig {
  const parameters = parametersOf(url);
  const given = FOR_DRIVER.map((name): [string, string] => [name, optionIn(parameters, name) ?? ""]).filter(
    ([, value]) => value,
  );
  const parsed = parseIntoClientConfig(`${url.split("?")[0]}?${new URLSearchParams(given)}`);
  return { ...parsed, database: optionIn(parameters, "dbname") ?? parsed.database };
}

/** Connections to one server. Every value comes back as text. */
export class Pool {
  private readonly pool: pg.Pool;
  private readonly role: Role;
  private readonly options: PoolOptions;
  private readonly route: Route;
  private readonly config: pg.ClientConfig;
  private readonly backends = new WeakMap<object, Backend | undefined>();
  private readonly connecting = new Set<pg.Client>();

  constructor(role: Role, options: PoolOptions) {
    const parsed = parseUrl(options.url);
    // The driver fills in what the URL leaves out from PGHOST and the like.
    const { host, port } = new pg.Client({ ...parsed, port: parsed.port ?? options.defaultPort });
    this.role = role;
    this.options = options;
    this.route = new Route(role, options, host.replace(/^\[|\]$/g, ""), port);
    this.config = {
      application_name: "kakehi",
      ...parsed,
      ssl: this.route.tls,
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      types: { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig,
    };
    const { clientConfig, connecting } = this;
    // Given to the pool, the time limit would also cover the wait for a free connection.
    class Client extends pg.Client {
      constructor() {
        super(clientConfig());
        connecting.add(this);
        this.once("connect", () => connecting.delete(this)).once("end", () => connecting.delete(this));
        // A broken connection also fails the statement that is waiting, which is where it is reported.
        this.on("error", () => {});
      }
    }
    this.pool = new pg.Pool({ Client, max: this.route.maxConnections }).on("error", () => {});
    options.signal.addEventListener("abort", this.stopConnecting);
  }

  private readonly stopConnecting = (): void => {
    for (const client of this.connecting) client.connection.stream.destroy();
  };

  /** Whether `acquire` would get a connection without waiting for another to be released. */
  get hasSpare(): boolean {
    const { idleCount, waitingCount, totalCount, options } = this.pool;
    return idleCount + (options.max - totalCount) > waitingCount;
  }

  /** The session is cut when `signal` aborts. */
  async acquire(signal = this.options.signal): Promise<Session> {
    signal.throwIfAborted();
    try {
      Object.assign(this.config, await this.route.address(), await this.options.credentials?.());
      return await this.watched(new Session(await this.pool.connect(), this.role, signal));
    } catch (error) {
      throw signal.aborted ? signal.reason : this.route.failure(error);
    }
  }

  private async watched(session: Session): Promise<Session> {
    const { client } = session;
    // A pooler makes up the number that it greets a client with, and then no process can be asked after.
    if (!this.backends.has(client) && !this.options.opaque) {
      const [[pid, server] = []] = await session
        .promptly(session.rows(`SELECT pg_backend_pid(), ${SERVER_SQL}`))
        .catch(async (error) => {
          await session.release(true);
          throw error;
        });
      const direct = Number(pid) === (client as { processID?: number }).processID;
      this.backends.set(client, direct ? { pid: Number(pid), server: server as string } : undefined);
    }
    session.direct = this.backends.get(client) !== undefined;
    session.unwatch = watchSilence(this.options.stall_timeout, {
      socket: () => client.connection.stream as Socket,
      isAwaited: () => !(client as { readyForQuery?: boolean }).readyForQuery && !session.feeding,
      isWorking: (orEnd) => isWorking(this.clientConfig(), this.backends.get(client), orEnd),
    });
    return session;
  }

  /** The driver hides the key of the TLS options that it is given, so each connection gets a copy. */
  private readonly clientConfig = (): pg.ClientConfig => ({
    ...this.config,
    ssl: this.config.ssl && { ...(this.config.ssl as object) },
  });

  /** Runs `work` on a connection, and rolls back what it leaves open. */
  async use<T>(work: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const session = await this.acquire(signal);
    try {
      return await work(session);
    } finally {
      await session.release(true);
    }
  }

  async close(): Promise<void> {
    this.options.signal.removeEventListener("abort", this.stopConnecting);
    this.stopConnecting();
    await this.pool.end();
    await this.route.close();
  }
}
