import { availableParallelism } from "node:os";
import { asBuffer } from "../../formats/bytes.ts";
import { Thread } from "../../system/thread.ts";
import type { Converted, CsvPlan } from "./rows.ts";
import type { Request } from "./worker.ts";

/** Past three, the one thread that reads and loads is the limit, and each takes 40 MB. */
const THREADS = availableParallelism() > 1 ? Math.min(availableParallelism(), 3) : 0;

/** Less than this is done sooner than a thread can start. */
const OWN_BYTES = 6 << 20;

let threads: Thread<Request, Converted>[] = [];
let plans = 0;

async function convertElsewhere(request: Request, count: number): Promise<Converted | undefined> {
  threads = threads.filter(({ ended }) => !ended);
  while (threads.length < count) threads.push(new Thread("csv-worker"));
  const [freest] = threads.sort((a, b) => a.waiting.length - b.waiting.length);
  // The chunk is copied, as the caller may need it again.
  const chunk = new Uint8Array(Buffer.allocUnsafeSlow(request.chunk.length).buffer);
  chunk.set(request.chunk);
  const answer = await freest?.ask({ ...request, chunk }, [chunk.buffer]);
  return answer && { ...answer, data: asBuffer(answer.data) };
}

/**
 * Passes chunks of CSV on in their order, each with what another thread has made of it, if one has. The caller does the
 * others itself: the first few, and any that failed there. So errors never cross threads, and are worded in one place.
 */
export async function* withHelp(
  plan: CsvPlan,
  chunks: AsyncIterable<Buffer>,
  { wanted = (): boolean => true, most = THREADS },
): AsyncIterable<[Buffer, Converted | undefined]> {
  const [id, threadCount] = [plans++, Math.min(most, THREADS)];
  const ahead: Promise<[Buffer, Converted | undefined]>[] = [];
  const next = () => ahead.shift() as (typeof ahead)[number];
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    const helped = THREADS > 0 && bytes > OWN_BYTES && chunk.length < OWN_BYTES && wanted();
    const converting = helped ? convertElsewhere({ id, plan, chunk }, threadCount) : Promise.resolve(undefined);
    ahead.push(converting.then((converted) => [chunk, converted]));
    while (ahead.length > (helped ? threadCount * 2 : 0)) yield await next();
  }
  while (ahead.length > 0) yield await next();
}
