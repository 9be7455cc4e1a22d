import pLimit from "p-limit";
import type { Operation } from "../sync/operation.ts";

/** Small tables spend most of their time waiting for answers, so more run at once than there may be cores. */
const TABLES_AT_ONCE = 4;

/** Works on several tables at a time, starting them in order. When the operation is aborted, it waits for them all. */
export async function eachTable<T, R>(
  operation: Operation,
  items: readonly T[],
  work: (item: T) => Promise<R>,
  limit = pLimit(TABLES_AT_ONCE),
): Promise<R[]> {
  const results = items.map((item) =>
    limit(() => {
      operation.signal.throwIfAborted();
      return work(item);
    }),
  );
  await Promise.allSettled(results);
  return Promise.all(results);
}
