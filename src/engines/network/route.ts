import type { ConnectionOptions } from "node:tls";
import type { SshOptions, TlsOptions } from "../../config/schema.ts";
import { optionIn, parametersOf } from "../../config/url-options.ts";
import type { Role } from "../../config/urls.ts";
import { KakehiError } from "../../errors.ts";
import type { Duration } from "../../model/durations.ts";
import { connectError } from "./errors.ts";
import { tlsFor } from "./tls.ts";
import type { Tunnel } from "./tunnel.ts";

export const CONNECT_TIMEOUT_MS = 10_000;

export interface ServerOptions {
  stall_timeout?: Duration;
  url: string;
  tls?: TlsOptions;
  ssh?: SshOptions;
  max_connections?: number;
  /** The folder that paths are relative to. */
  folder: string;
  signal: AbortSignal;
}

/** The way to a database server: directly or through a bastion, and with what TLS. */
export class Route {
  readonly tls: ConnectionOptions | false;
  /** The name that the server's certificate must have, where that is checked. */
  readonly verifiedName: string | undefined;
  readonly maxConnections: number;
  private readonly role: Role;
  private readonly options: ServerOptions;
  private readonly server: { host: string; port: number };
  private opening: Promise<Tunnel> | undefined;
  private tunnel: Tunnel | undefined;

  /** A `host` that starts with a slash is the path of a socket, or of its folder. */
  constructor(role: Role, options: ServerOptions, host: string, port: number) {
    this.role = role;
    this.options = options;
    this.server = { host, port };
    const parameters = parametersOf(options.url);
    this.maxConnections =
      options.max_connections ?? Math.max(Number.parseInt(optionIn(parameters, "connection_limit") ?? "", 10) || 8, 1);
    if (options.ssh && host.startsWith("/"))
      throw new KakehiError(
        "config",
        "a socket cannot be reached through a bastion. Give a host and port, or leave out `ssh`.",
      );
    ({ tls: this.tls, verifiedName: this.verifiedName } = tlsFor(options.tls, parameters, host, options.folder));
  }

  /** Where to connect to. A tunnel is opened at first use, and again when it has broken. */
  async address(): Promise<{ host: string; port: number }> {
    const { ssh, folder, signal } = this.options;
    if (!ssh) return this.server;
    if (!this.tunnel?.open) {
      const options = { ssh, role: this.role, folder, signal, timeoutMs: CONNECT_TIMEOUT_MS };
      this.opening ??= import("./tunnel.ts").then(({ openTunnel }) =>
        openTunnel(options, this.server.host, this.server.port),
      );
      this.tunnel = await this.opening.finally(() => {
        this.opening = undefined;
      });
    }
    return { host: "127.0.0.1", port: this.tunnel.port };
  }

  /** Words the failure to connect. */
  failure(error: unknown): KakehiError {
    const { host, port } = this.server;
    return connectError(this.tunnel?.failure ?? error, this.role, host.startsWith("/") ? host : `${host}:${port}`);
  }

  async close(): Promise<void> {
    ((await this.opening?.catch(() => undefined)) ?? this.tunnel)?.close();
  }
}
