import { setMaxListeners } from "node:events";
import { type Config, dotEnvIn } from "../config/load.ts";
import { messageOf } from "../errors.ts";
import type { KakehiEvent } from "../events.ts";
import { isGlob } from "../model/globs.ts";
import { expandFromNames, type Selection, selectTables } from "../operations/select.ts";
import { Operation, type OperationOptions, type Setting } from "../sync/operation.ts";
import { follow } from "../system/signals.ts";
import { listen } from "./http.ts";
import { Metrics } from "./metrics.ts";
import { Monitor } from "./monitor.ts";
import { Scheduler } from "./scheduler.ts";

export interface ServeOptions extends Selection {
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: 7070. With 0, any free one. */
  port?: number;
  /** Needed on any address but loopback. Default: the variable KAKEHI_TOKEN. */
  token?: string;
}

export interface Service {
  /** Of the status page. */
  url: string;
  /** Resolves once the service has stopped, and its work has been rolled back. */
  closed: Promise<void>;
  close(): Promise<void>;
}

const TICK_MS = 200;

/** How often the warehouse is looked at when nothing has happened, and at the least when something has. */
const [QUIET_MS, BUSY_MS] = [60_000, 20_000];

/** A table that is still being caught up on after this long may be called stale. */
const CATCH_UP_MS = 3_600_000;

export async function serve(
  config: Config,
  options: ServeOptions & Omit<OperationOptions, "signal">,
  signals: Setting["signals"] = [],
): Promise<Service> {
  const stopping = new AbortController();
  const signal = follow(stopping, signals);
  setMaxListeners(0, signal);
  const now = options.now ?? (() => new Date());
  const selection = { select: options.select, exclude: options.exclude };
  const [monitor, metrics] = [new Monitor(selection), new Metrics()];

  const perform = <T>(work: (operation: Operation) => Promise<T>, setting: Setting = {}): Promise<T> =>
    Operation.perform(config, { ...options, ...setting, signals: [signal] }, work);
  const survive = <T>(work: Promise<T>): Promise<T | undefined> =>
    work.catch((error): undefined => {
      if (!signal.aborted) options.onEvent?.({ type: "notice", message: config.redact(messageOf(error)) });
    });

  const start = async () => {
    // A selection is checked against the config alone, so that no outage can stop the start.
    const globs = config.tables.filter(({ name }) => isGlob(name));
    const { tables } = await perform((operation) =>
      selectTables(operation, { ...selection, lenient: globs.length > 0 }, expandFromNames([])),
    );
    await perform((operation) => monitor.refresh(operation, false), { readOnly: true });
    const token = options.token ?? (process.env.KAKEHI_TOKEN || dotEnvIn(config.folder).KAKEHI_TOKEN);
    const address = { host: options.host ?? "127.0.0.1", port: Number(options.port ?? 7070), token };
    return {
      entries: [...tables, ...globs],
      http: await listen(address, () => monitor.view(now(), config.timezone), metrics),
    };
  };
  const { entries, http } = await start().catch((error) => {
    stopping.abort();
    throw error;
  });

  const startMs = performance.now();
  let [lookMs, earliestMs, caughtUp, judgesAge] = [0, 0, false, false];
  /** When the oldest result came that the alerts have not been told of. */
  let untoldMs = Infinity;
  let looking: Promise<unknown> | undefined;
  const lookWithin = (ms: number): void => {
    lookMs = Math.min(lookMs, performance.now() + ms);
  };
  const scheduler = new Scheduler(
    {
      config,
      selection: { ...selection, lenient: true },
      now,
      perform(work, listener) {
        const onEvent = (event: KakehiEvent): void => {
          listener(event);
          options.onEvent?.(event);
        };
        return survive(perform(work, { onEvent }));
      },
      ran(result) {
        monitor.ran(result, now());
        metrics.ran(result);
        untoldMs = Math.min(untoldMs, performance.now());
        lookWithin(BUSY_MS);
      },
      compacted: (results) => monitor.compacted(results),
      idle() {
        judgesAge ||= caughtUp;
        lookWithin(0);
      },
    },
    entries,
  );

  const look = async (): Promise<void> => {
    const begun = performance.now();
    lookMs = begun + QUIET_MS;
    // What was read before a table's turn had ended says nothing of its age.
    const judging = judgesAge || begun - startMs > CATCH_UP_MS;
    await survive(perform((operation) => monitor.refresh(operation, true), { readOnly: true }));
    // Looking takes at most a fifth of the time, however many tables there are.
    earliestMs = performance.now() + Math.min((performance.now() - begun) * 4, BUSY_MS);
    if (signal.aborted) return;
    if (!caughtUp) {
      scheduler.catchUp(monitor.current);
      caughtUp = true;
    } else if (scheduler.isIdle || untoldMs === Infinity || performance.now() - untoldMs >= BUSY_MS) {
      // Otherwise the work under way is given time to end, so that one outage makes one message.
      untoldMs = Infinity;
      await survive(perform((operation) => monitor.alert(operation, judging)));
    } else lookWithin(BUSY_MS);
  };
  const tick = (): void => {
    scheduler.tick();
    if (!looking && performance.now() >= Math.max(lookMs, earliestMs))
      looking = look().finally(() => (looking = undefined));
  };
  const timer = setInterval(tick, TICK_MS);
  tick();

  const closed = new Promise((resolve) =>
    signal.aborted ? resolve(undefined) : signal.addEventListener("abort", resolve),
  ).then(async () => {
    clearInterval(timer);
    http.close();
    await Promise.all([scheduler.drain(), looking]);
  });
  return {
    url: http.url,
    closed,
    close() {
      stopping.abort();
      return closed;
    },
  };
}
