import type { Reader } from "../../engines/source.ts";

/**
 * Runs a load from `reader`, and aborts it when the warehouse has kept the reader waiting for `patienceMs` on end.
 * The time that the source itself takes does not count.
 */
export async function watched<T>(
  reader: Pick<Reader, "read">,
  patienceMs: number,
  load: (reader: Pick<Reader, "read">, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stalled = new AbortController();
  let reading = false;
  const timer = setTimeout(() => (reading ? timer.refresh() : stalled.abort()), patienceMs);
  const pass = (toSource: boolean): void => {
    reading = toSource;
    timer.refresh();
  };
  const read: Reader["read"] = async function* (scan) {
    try {
      pass(true);
      for await (const part of reader.read(scan)) {
        pass(false);
        yield part;
        pass(true);
      }
    } finally {
      pass(false);
    }
  };
  return load({ read }, stalled.signal).finally(() => clearTimeout(timer));
}
