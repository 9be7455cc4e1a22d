import type { Reader } from "../../engines/source.ts";

/**
 * Runs a load from `reader`, and aborts it when the warehouse has kept the reader waiting for `patienceMs` on end.
 * A table that the source takes long over gives the warehouse that much longer, as its size may not be known.
 */
export async function watched<T>(
  reader: Pick<Reader, "read">,
  patienceMs: number,
  load: (reader: Pick<Reader, "read">, signal: AbortSignal) => Promise<T>,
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
  toWarehouse();
  return load({ read }, stalled.signal).finally(() => clearTimeout(timer));
}
