import { connect, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import mysql, { type Connection, type FieldPacket } from "mysql2";
import pLimit, { type LimitFunction } from "p-limit";
import { optionIn, parametersOf } from "../../config/url-options.ts";
import { codeOf, KakehiError, messageOf } from "../../errors.ts";
import { lostConnection } from "../network/errors.ts";
import { expandPath } from "../network/files.ts";
import { CONNECT_TIMEOUT_MS, Route, type ServerOptions } from "../network/route.ts";
import { watchSilence } from "../network/silence.ts";
import type { Row } from "../warehouse.ts";

// A slow warehouse holds the rows up, which the server would otherwise take for a dead client after a minute.
// A global sql_select_limit would cut results silently, and 'UTC' may be unknown where an offset never is.
// GROUP_CONCAT would cut its text at 1 kB, and notes would crowd out the warnings that the server keeps.
const SETTINGS = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_select_limit = 18446744073709551615,
  net_write_timeout = 86400, wait_timeout = 86400, lock_wait_timeout = 60, sql_auto_is_null = 0,
  group_concat_max_len = 67108864, sql_notes = 0 /*!50708 , max_execution_time = 0 */
  /*M! , max_statement_time = 0, max_error_count = 65535 */`;

const FIXES: [RegExp, string][] = [
  [/ACCESS_DENIED/, "Grant SELECT on it to the user in the URL."],
  [/BAD_FIELD|PARSE_ERROR|NO_SUCH_TABLE|DUP_FIELDNAME/, "Check the SQL and the names that the config gives."],
];

/** One connection. Every value comes back as text. */
export class Link {
  readonly connection: Connection;
  readonly socket: Socket;
  private readonly signal: AbortSignal;
  broken = false;
  /** An answer is due. */
  awaited = false;
  /** The server's number for it, unless a proxy has made one up. */
  id: number | undefined;

  constructor(connection: Connection, socket: Socket, signal: AbortSignal) {
    this.connection = connection;
    this.socket = socket;
    this.signal = signal;
    connection.on("error", this.destroy);
    this.watch();
  }

  /** From now until `unwatch`, an abort cuts the connection. */
  watch(): void {
    this.signal.addEventListener("abort", this.destroy);
  }

  unwatch(): void {
    this.signal.removeEventListener("abort", this.destroy);
  }

  /** What the driver reads from. Under TLS that is not `socket`. */
  get stream(): Socket {
    return (this.connection as unknown as { stream: Socket }).stream;
  }

  readonly destroy = (): void => {
    this.broken = true;
    this.unwatch();
    this.socket.destroy();
  };

  /** A driver's error as the one to throw. */
  failure(error: unknown): unknown {
    if (this.signal.aborted) return this.signal.reason;
    if (error instanceof KakehiError) return error;
    const { sqlState, errno } = error as { sqlState?: string; errno?: number };
    if (!sqlState || /^(08|70)/.test(sqlState)) return lostConnection(error, "source");
    const fix = FIXES.find(([pattern]) => pattern.test(codeOf(error)))?.[1] ?? "";
    // A table that was rebuilt after the point in time was fixed, a deadlock, or a statement to prepare again.
    const transient = errno === 1412 || errno === 1213 || errno === 1615;
    return new KakehiError("source", `the source says: ${messageOf(error)}. ${fix}`.trim(), {
      cause: error,
      transient,
    });
  }

  result(sql: string): Promise<{ rows: Row[]; fields: FieldPacket[] }> {
    this.awaited = true;
    return new Promise<{ rows: Row[]; fields: FieldPacket[] }>((resolve, reject) => {
      this.connection.query(
        { sql, rowsAsArray: true, typeCast: (field) => field.string("utf8") },
        (error, rows, fields) =>
          error ? reject(this.failure(error)) : resolve({ rows: rows as unknown as Row[], fields }),
      );
    }).finally(() => {
      this.awaited = false;
    });
  }

  async rows(sql: string): Promise<Row[]> {
    return (await this.result(sql)).rows;
  }
}

/** Connections to one server. */
export class Connections {
  private readonly options: ServerOptions;
  private readonly url: URL;
  /** A name, an address or the path of a socket. */
  private readonly host: string;
  private readonly route: Route;
  private readonly idle: Link[] = [];
  private readonly turns: LimitFunction;

  constructor(options: ServerOptions) {
    this.options = options;
    this.url = new URL(options.url.replace("@/", "@localhost/"));
    // Prisma puts the path in brackets.
    const socket = this.option("socket", "socketPath", "unix_socket", "localSocket")?.replace(/^\((.*)\)$/, "$1");
    this.host = socket
      ? expandPath(socket, options.folder)
      : (this.option("host") ?? (percentDecode(this.url.hostname.replace(/^\[|\]$/g, "")) || "localhost"));
    this.route = new Route("source", options, this.host, Number(this.option("port") ?? (this.url.port || 3306)));
    this.turns = pLimit(this.route.maxConnections);
  }

  private option(...names: string[]): string | undefined {
    return optionIn(parametersOf(this.options.url), ...names);
  }

  private async open(): Promise<Link> {
    const { url, host, route, options } = this;
    let link: Link | undefined;
    try {
      const { tls, verifiedName } = route;
      const address = host.startsWith("/") ? { path: host } : await route.address();
      // The driver checks the certificate against `host`, or for an IP address against the socket's own record of it.
      const socket = Object.assign(
        connect({ ...address, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 }),
        { _host: verifiedName },
      );
      const connection = mysql.createConnection({
        stream: socket,
        // Over a socket, MySQL expects the password as it does under TLS.
        socketPath: "path" in address ? host : undefined,
        host: verifiedName ?? host,
        user: this.option("user") ?? percentDecode(url.username),
        password: percentDecode(url.password) || (this.option("password") ?? ""),
        database: this.option("database") ?? (percentDecode(url.pathname.slice(1)) || undefined),
        ssl: tls ? ({ ...tls, verifyIdentity: verifiedName !== undefined } as mysql.SslOptions) : undefined,
        connectTimeout: CONNECT_TIMEOUT_MS,
        flags: ["-LOCAL_FILES", "-IGNORE_SPACE"],
        disableEval: true,
        // Without TLS the server is on this machine, or the user has said that the network is trusted.
        allowPublicKeyRetrieval: true,
      });
      link = new Link(connection, socket, options.signal);
      await new Promise<void>((resolve, reject) => connection.connect((error) => (error ? reject(error) : resolve())));
      // The driver's time limit ends with the login.
      socket.setTimeout(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error("no answer")));
      await link.rows(SETTINGS);
      await link.rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
      if (Number(await link.rows("SELECT CONNECTION_ID()")) === connection.threadId) link.id = connection.threadId;
      socket.setTimeout(0);
      return link;
    } catch (error) {
      link?.destroy();
      throw options.signal.aborted ? options.signal.reason : route.failure(error);
    }
  }

  private async isWorking({ id }: Link): Promise<boolean> {
    const probe = await this.open().catch((error: KakehiError) => error);
    // A server that refuses another connection is alive, and nothing more can be told.
    if (!(probe instanceof Link)) return codeOf(probe.cause).startsWith("ER_");
    const waits = "command = 'Sleep' OR state IN ('Writing to net', 'Sending to client')";
    const working = `SELECT 1 FROM information_schema.processlist WHERE id = ${id} AND (${waits}) IS NOT TRUE`;
    probe.socket.setTimeout(CONNECT_TIMEOUT_MS, probe.destroy);
    const found = id === undefined ? [[]] : await probe.rows(working).catch(() => [[]]);
    probe.connection.end(probe.destroy);
    return found.length > 0;
  }

  /** A connection, once one is free, and what gives it back. */
  async acquire(): Promise<[Link, () => Promise<void>]> {
    const endTurn = await new Promise<() => void>((begin) => this.turns(() => new Promise<void>(begin)));
    try {
      this.options.signal.throwIfAborted();
      while (this.idle.at(-1)?.broken) this.idle.pop();
      const link = this.idle.pop() ?? (await this.open());
      link.watch();
      const unwatch = watchSilence(this.options.stall_timeout, {
        socket: () => link.stream,
        isAwaited: () => link.awaited,
        isWorking: () => this.isWorking(link),
      });
      const release = async (): Promise<void> => {
        if (!link.broken) await link.rows("ROLLBACK").then(() => this.idle.push(link), link.destroy);
        unwatch();
        link.unwatch();
        endTurn();
      };
      return [link, release];
    } catch (error) {
      endTurn();
      throw error;
    }
  }

  async use<T>(work: (link: Link) => Promise<T>): Promise<T> {
    const [link, release] = await this.acquire();
    return work(link).finally(release);
  }

  async close(): Promise<void> {
    // The server logs a warning for each connection that ends without a goodbye.
    const goodbye = (link: Link): Promise<unknown> => new Promise((resolve) => link.connection.end(resolve));
    await Promise.all(
      this.idle
        .splice(0)
        .filter((link) => !link.broken)
        .map(goodbye),
    );
    await this.route.close();
  }
}
