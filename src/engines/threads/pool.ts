import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import type { Answer, Plan, Request, Transcoded } from "./worker.ts";

/** Past three, the one thread that reads and loads is the limit, and each takes 40 MB. */
const THREADS = availableParallelism() > 1 ? Math.min(availableParallelism(), 3) : 0;

/** Less than this is done sooner than a thread can start. */
const OWN_BYTES = 6 << 20;
const IDLE_MS = 2000;

/** A worker thread. It ends when it has had nothing to do for a while, and never keeps the process alive in that time. */
class Thread {
  readonly waiting: ((result: Transcoded | undefined) => void)[] = [];
  private readonly worker: Worker;
  private idle: NodeJS.Timeout | undefined;

  constructor() {
    const file = join(dirname(createRequire(import.meta.url).resolve("kakehi/package.json")), "dist/worker.js");
    this.worker = new Worker(file, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 4 } });
    this.worker.on("message", (answer: Answer) => {
      this.waiting.shift()?.(answer && { ...answer, data: Buffer.from(answer.data.buffer, 0, answer.data.length) });
      if (this.waiting.length > 0) return;
      this.worker.unref();
      this.idle = setTimeout(() => this.end(), IDLE_MS).unref();
    });
    this.worker.on("error", () => this.end()).on("exit", () => this.end());
  }

  private end(): void {
    threads.delete(this);
    for (const resolve of this.waiting.splice(0)) resolve(undefined);
    this.worker.terminate();
  }

  ask(request: Request): Promise<Transcoded | undefined> {
    clearTimeout(this.idle);
    this.worker.ref();
    // The chunk is copied, as the caller may need it again.
    const chunk = new Uint8Array(Buffer.allocUnsafeSlow(request.chunk.length).buffer);
    chunk.set(request.chunk);
    this.worker.postMessage({ ...request, chunk }, [chunk.buffer]);
    return new Promise((resolve) => this.waiting.push(resolve));
  }
}

const threads = new Set<Thread>();
let plans = 0;

/**
 * Passes chunks on in their order, each with what another thread has made of it, if one has. The caller does the
 * others itself: the first few, and any that failed there. So errors never cross threads, and are worded in one place.
 */
export async function* withHelp(
  plan: Plan,
  chunks: AsyncIterable<Buffer>,
  { wanted = (): boolean => true, most = THREADS } = {},
): AsyncIterable<[Buffer, Transcoded | undefined]> {
  const id = plans++;
  const ahead: Promise<[Buffer, Transcoded | undefined]>[] = [];
  const next = () => ahead.shift() as (typeof ahead)[number];
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    const helped = THREADS > 0 && bytes > OWN_BYTES && chunk.length < OWN_BYTES && wanted();
    while (helped && threads.size < Math.min(most, THREADS)) threads.add(new Thread());
    const [freest] = helped ? [...threads].sort((a, b) => a.waiting.length - b.waiting.length) : [];
    ahead.push(Promise.resolve(freest?.ask({ id, plan, chunk })).then((result) => [chunk, result]));
    while (ahead.length > (helped ? THREADS * 2 : 0)) yield await next();
  }
  while (ahead.length > 0) yield await next();
}
