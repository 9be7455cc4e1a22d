import pg from "pg";
import { parseIntoClientConfig } from "pg-connection-string";
import type { Role } from "../../config/urls.ts";
import { CONNECT_TIMEOUT_MS, parametersOf, Route, type ServerOptions } from "../network/route.ts";
import { Session } from "./session.ts";

export interface PoolOptions extends ServerOptions {
  defaultPort?: number;
  /** A user and password for the next connection, where they are not in the URL. */
  credentials?(): Promise<{ user: string; password: string }>;
}

/** What a URL says but for TLS, which `Route` settles. */
export function parseUrl(url: string): pg.ClientConfig {
  const rest = new URLSearchParams([...parametersOf(url)].filter(([name]) => !name.startsWith("ssl")));
  return parseIntoClientConfig(`${url.split("?")[0]}?${rest}`);
}

/** Connections to one server. Every value comes back as text. */
export class Pool {
  private readonly pool: pg.Pool;
  private readonly role: Role;
  private readonly options: PoolOptions;
  private readonly route: Route;
  private readonly config: pg.ClientConfig;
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
    const { config, connecting } = this;
    // Given to the pool, the time limit would also cover the wait for a free connection.
    class Client extends pg.Client {
      constructor() {
        // The driver hides the key of the TLS options that it is given, so each connection gets a copy.
        super({ ...config, ssl: config.ssl && { ...(config.ssl as object) } });
        connecting.add(this);
        this.once("connect", () => connecting.delete(this)).once("end", () => connecting.delete(this));
        // A broken connection also fails the statement that is waiting, which is where it is reported.
        this.on("error", () => {});
      }
    }
    this.pool = new pg.Pool({ Client, max: options.max_connections ?? 8 }).on("error", () => {});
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
      return new Session(await this.pool.connect(), this.role, signal);
    } catch (error) {
      throw signal.aborted ? signal.reason : this.route.failure(error);
    }
  }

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
