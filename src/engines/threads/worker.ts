import { parentPort } from "node:worker_threads";
import { release } from "../../formats/bytes.ts";
import { type Packing, unpacker } from "../../formats/packed.ts";
import type { Part } from "../../formats/part.ts";
import { type CsvPlan, csvConverter } from "../files/rows.ts";

/** How to turn a chunk of whole rows into a part, as plain data. */
export type Plan = ({ format: "packed" } & Packing) | ({ format: "csv" } & CsvPlan);

export interface Transcoded extends Part {
  /** For CSV: the lines that the chunk took up. */
  lines?: number;
}

export interface Request {
  /** The same for every request with the same plan. */
  id: number;
  plan: Plan;
  chunk: Uint8Array;
}

export type Answer = (Omit<Transcoded, "data"> & { data: Uint8Array }) | undefined;

const MOST_PLANS = 8;
const converters = new Map<number, (chunk: Buffer) => Transcoded | undefined>();

parentPort?.on("message", ({ id, plan, chunk }: Request) => {
  if (!converters.has(id) && converters.size >= MOST_PLANS) converters.clear();
  const convert = converters.get(id) ?? (plan.format === "csv" ? csvConverter(plan) : unpacker(plan));
  converters.set(id, convert);
  try {
    const answer = convert(Buffer.from(chunk.buffer));
    release(chunk);
    parentPort?.postMessage(answer, answer && [answer.data.buffer as ArrayBuffer]);
  } catch {
    converters.delete(id);
    parentPort?.postMessage(undefined);
  }
});
