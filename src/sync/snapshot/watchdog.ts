import type { Reader } from "../../engines/source.ts";
import type { Opened } from "../feed.ts";

/**
 * Runs a load from `reader`, and aborts it when the warehouse has kept the reader waiting for `patienceMs` on end.
 * A table that the source takes long over gives the warehouse that much longer, as its size may not be known.
 */
export async function watched<T>(
  reader: Opened["reader"],
  patienceMs: number,
  load: (reader: Opened["reader"], signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stalled = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let [sourceMs, since] = [0, performance.now()];
  const toSource = (): void => {
    clearTimeout(timer);
    since = performance.now();
  };
  const toWarehouse = (): void => {
    sourceMs += performance.now() - since;
    timer = setTimeout(() => stalled.abort(), patienceMs + sourceMs);
  };
  const read: Reader["read"] = async function* (scan) {
    toSource();
    try {
      for await (const part of reader.read(scan)) {
        toWarehouse();
        try {
          yield part;
        } finally {
          toSource();
        }
      }
    } finally {
      toWarehouse();
    }
  };
  // Only an embedded warehouse reads a file itself, and then there is no link that could hang.
  const asParquet: Reader["asParquet"] = (scan) => {
    const files = reader.asParquet?.(scan);
    if (files) toSource();
    return files;
  };
  toWarehouse();
  return load({ read, asParquet }, stalled.signal).finally(() => clearTimeout(timer));
}
