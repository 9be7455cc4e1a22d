import type { IncrementalConfig } from "../../config/tables.ts";
import type { MappedColumn } from "../../engines/source.ts";
import { isInteger } from "../../model/types.ts";
import type { Pairing } from "../pairing.ts";

/** Whether a first load is large enough to go by key range, and has a key that the source can range over. */
export function goesByRange({ job, feed, shape }: Pairing<IncrementalConfig>): boolean {
  const from = shape.key[0]?.from;
  if (!from?.indexed || (feed.table.estimatedRows ?? 0) <= job.operation.thresholds.largeTableRows) return false;
  return (
    isInteger(from.type) ||
    from.type.kind === "uuid" ||
    (from.type.kind === "text" && from.sql === feed.dialect.quote(from.name))
  );
}

/** The next run of keys after `after`: a filter for it, and its last key unless it reaches the table's end. */
export async function nextRange(
  { job, feed, shape }: Pairing<IncrementalConfig>,
  after: string | undefined,
): Promise<{ filter: string; last: string | undefined }> {
  const { from } = shape.key[0] as MappedColumn;
  const literal = (text: string): string => feed.dialect.literal(text, from.type);
  const lower = after === undefined ? `${from.sql} IS NOT NULL` : `${from.sql} > ${literal(after)}`;
  const tail = `ORDER BY ${from.sql} LIMIT 1 OFFSET ${job.operation.thresholds.rangeRows - 1}`;
  const [row] = await feed.values([{ name: "last", type: from.type, from }], lower, tail);
  const last = row?.last ?? undefined;
  if (last !== undefined) return { filter: `${lower} AND ${from.sql} <= ${literal(last)}`, last };
  // Rows with a NULL key are read too, so that they are refused and not passed over.
  return { filter: from.nullable ? `${lower} OR ${from.sql} IS NULL` : lower, last };
}
