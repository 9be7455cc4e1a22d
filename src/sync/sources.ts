import pRetry from "p-retry";
import { addressesOf, listedAddresses } from "../config/addresses.ts";
import type { Config } from "../config/load.ts";
import type { TableConfig } from "../config/tables.ts";
import type { SourceIdentity } from "../engines/identity.ts";
import { openSource } from "../engines/registry.ts";
import type { ReadOptions, Source, SourceRequest, SourceTable } from "../engines/source.ts";
import { hasCode, KakehiError } from "../errors.ts";

const RETRIES = 3;

const requestOf = (table: TableConfig, traits: ReadOptions["traits"]): SourceRequest =>
  table.query ? { query: table.query } : { from: table.from ?? table.name, options: { ...table, traits } };

/** One of a source's URLs. */
export class Endpoint {
  readonly source: Source;
  readonly addresses: Pick<SourceIdentity, "seen" | "listed">;
  /** The tables that the operation is going to ask for, so that one look at the catalog serves them all. */
  private readonly expected: readonly TableConfig[];
  private readonly described = new Map<TableConfig, Promise<SourceTable | KakehiError>>();

  constructor(source: Source, addresses: Endpoint["addresses"], expected: readonly TableConfig[]) {
    this.source = source;
    this.addresses = addresses;
    this.expected = expected;
  }

  /** `traits` is what the earlier files of a table of files have proved. */
  async describe(table: TableConfig, traits?: ReadOptions["traits"]): Promise<SourceTable> {
    if (!this.described.has(table)) {
      // Captures come first, and must not wait for the other tables' queries to be planned.
      const alike = (other: TableConfig): boolean => (other.mode === "snapshot") === (table.mode === "snapshot");
      // Files are looked into, which is no cheaper in a batch.
      const batch = [...new Set([table, ...(table.files ? [] : this.expected)])].filter(
        (other) => other.source === table.source && alike(other) && !this.described.has(other),
      );
      const results = this.source.describe(batch.map((member) => requestOf(member, traits)));
      for (const [index, member] of batch.entries()) {
        const result = results.then((all) => all[index] as SourceTable | KakehiError);
        result.catch(() => this.described.delete(member));
        this.described.set(member, result);
      }
    }
    const result = await this.described.get(table);
    if (result instanceof KakehiError) throw result;
    return result as SourceTable;
  }

  forget(): void {
    this.described.clear();
  }
}

/** The configured sources, each opened when it is first used. */
export class Sources {
  /** The tables that the operation works on. */
  readonly expected: TableConfig[] = [];
  private readonly config: Config;
  private readonly signal: AbortSignal;
  private readonly notify: (message: string) => void;
  private readonly endpoints = new Map<string, Promise<Endpoint>[]>();
  /** Sources that stayed out of reach through every retry. Their other tables fail at once. */
  private readonly lost = new Map<string, KakehiError>();
  /** URLs that could not be reached. They are tried last for the rest of the operation. */
  private readonly down = new Set<Promise<Endpoint>>();

  constructor(config: Config, signal: AbortSignal, notify: (message: string) => void) {
    this.config = config;
    this.signal = signal;
    this.notify = notify;
  }

  private endpointsOf(name: string): Promise<Endpoint>[] {
    const { url: urls, ...block } = this.config.sources[name] as Config["sources"][string];
    const open = async (url: string): Promise<Endpoint> =>
      new Endpoint(
        await openSource({ ...block, url, folder: this.config.folder, signal: this.signal }),
        { seen: addressesOf(this.config, name, url), listed: listedAddresses(this.config, name) },
        this.expected,
      );
    const endpoints = this.endpoints.get(name) ?? urls.map(open);
    for (const endpoint of endpoints) endpoint.catch(() => {});
    this.endpoints.set(name, endpoints);
    return endpoints.toSorted((a, b) => Number(this.down.has(a)) - Number(this.down.has(b)));
  }

  /**
   * Runs `work` on the first of a source's URLs that serves, and again, with backoff, after a transient failure.
   * `choosy` is true while turning this URL down would still leave another to try.
   */
  async attempt<T>(name: string, work: (endpoint: Endpoint, choosy: boolean) => Promise<T>): Promise<T> {
    const round = async (number: number): Promise<T> => {
      const failures: KakehiError[] = [];
      const endpoints = this.endpointsOf(name);
      for (const [index, opening] of endpoints.entries()) {
        const endpoint = await opening;
        const more = index < endpoints.length - 1;
        try {
          return await work(endpoint, more && number === 1);
        } catch (error) {
          if (hasCode(error, "source") && error.transient) endpoint.forget();
          if (!(error instanceof KakehiError && error.failover)) throw error;
          if (more && !this.down.has(opening)) this.notify(`source ${name}: trying its next URL, as ${error.message}`);
          if (error.code === "unreachable") this.down.add(opening);
          failures.push(error);
        }
      }
      const [first] = failures as [KakehiError];
      if (failures.length === 1) throw first;
      const code = failures.every((failure) => failure.code === first.code) ? first.code : "source";
      const message = `no URL of source ${name} served. ${failures.map(({ message }, index) => `(${index + 1}) ${message}`).join(" ")}`;
      throw new KakehiError(code, message, {
        transient: failures.some((failure) => failure.transient),
        failover: true,
      });
    };
    if (this.lost.has(name)) throw this.lost.get(name);
    try {
      return await retrying(round, this.signal);
    } catch (error) {
      if (hasCode(error, "unreachable") && error.failover) this.lost.set(name, error);
      throw error;
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled(
      [...this.endpoints.values()].flat().map(async (endpoint) => (await endpoint).source.close()),
    );
  }
}

/** Tries `work` again after a transient failure, half a second later and then twice as long each time. */
export function retrying<T>(work: (attempt: number) => Promise<T>, signal: AbortSignal): Promise<T> {
  const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof KakehiError && error.transient;
  return pRetry(work, { retries: RETRIES, minTimeout: 500, shouldRetry, signal });
}
