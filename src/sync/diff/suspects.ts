import { whereClause } from "../../engines/dialect.ts";
import { computed, type MappedColumn } from "../../engines/source.ts";
import { INT64 } from "../../model/types.ts";
import type { Feed } from "../feed.ts";
import { UNKNOWN } from "../script.ts";
import type { Staged, Unit } from "../unit.ts";
import { type Digest, sourceDigest, storedDigest } from "./digest.ts";

/** Two sets of rows that should be equal: a source's, and the warehouse's. */
export interface Sides {
  unit: Unit;
  feed: Feed;
  /** What follows FROM for the warehouse's rows. It can take an alias. */
  stored: string;
  /** The stored rows that the source is expected to have. Default: all. */
  expected?: string;
  /** Empty where rows have none. */
  key: readonly MappedColumn[];
  /** For rows without a key: columns whose values a changed row keeps, so that it is not taken for a new one. */
  cursor: readonly MappedColumn[];
  /** A stored row that the source lacks is no difference. */
  keepGone: boolean;
}

/** Source rows in staging, and the stored rows to compare them with. */
export interface Suspects {
  staged: Staged;
  stored: string;
  /** Whether `staged` has every source row that belongs in `stored`, so that a row it lacks is gone. */
  complete: boolean;
  /** A filter that every stored row passes which may equal a staged one. The others need not be read whole. */
  comparable?: string;
}

export interface Search {
  /** About how many rows there are. */
  rows: number;
  /** Small buckets cost more bytes to list, and fewer to narrow down: they suit a table with many changes. */
  bucketRows: number;
}

/** These bound the memory that a diff takes here, and the length of a statement, whatever the table's size. */
const MAX_BUCKETS = 200_000;
const MAX_SUSPECTS = 500_000;

/** Where no more than this share of the buckets differ, fetching them whole beats another pass to narrow them down. */
const FEW_BUCKETS = 0.005;

/** A prime, so that ids that go up in steps still spread over every bucket. */
function bucketCount({ rows, bucketRows }: Search): number {
  const isPrime = (number: number): boolean => {
    for (let divisor = 2; divisor * divisor <= number; divisor++) if (number % divisor === 0) return false;
    return true;
  };
  let count = Math.min(Math.max(Math.ceil(rows / bucketRows), 1), MAX_BUCKETS);
  while (!isPrime(count)) count++;
  return count;
}

export async function suspectAll({ unit, feed, stored }: Sides): Promise<Suspects> {
  return { staged: await unit.stage(feed.columns, feed.rows()), stored, complete: true };
}

/** Both sides' work at once, and neither left running when the other fails. */
async function both<A, B>(a: Promise<A>, b: Promise<B>): Promise<[A, B]> {
  await Promise.allSettled([a, b]);
  return [await a, await b];
}

async function differingBuckets(
  sides: Sides,
  source: Digest,
  stored: Digest,
  bucket: (digest: Digest) => string,
): Promise<string[]> {
  const { unit, feed } = sides;
  const columns = [computed("bucket", INT64, bucket(source)), computed("sum", INT64, source.hashing.sum(source.row))];
  const [theirs, ours] = await both(
    feed.values(columns, undefined, "GROUP BY 1"),
    (unit.tx.summarize ?? unit.tx.query).call(
      unit.tx,
      `SELECT ${bucket(stored)}, ${stored.hashing.sum(stored.row)} FROM ${sides.stored} AS t${whereClause([sides.expected])} GROUP BY 1`,
    ),
  );
  const unmatched = new Map(ours as [string, string][]);
  const differing: string[] = [];
  for (const { bucket: number, sum } of theirs as { bucket: string; sum: string }[]) {
    if (unmatched.get(number) !== sum) differing.push(number);
    unmatched.delete(number);
  }
  return sides.keepGone ? differing : [...differing, ...unmatched.keys()];
}

/** Stages the ids, within the buckets, whose rows differ, and whether the source has each. */
async function differingIds(
  sides: Sides,
  source: Digest,
  stored: Digest,
  within: (digest: Digest) => string | undefined,
): Promise<Staged> {
  const { unit, feed } = sides;
  const columns = [computed("id", INT64, source.id), computed("hash", INT64, source.row)];
  const listing = await unit.stage(columns, feed.summary(columns, within(source), { bulk: true }));
  const signedSum = "sum(CAST(hash AS DECIMAL(38,0)) * side)";
  return unit.derive(
    `SELECT id, max(side) AS side FROM (
       SELECT id, hash, 1 AS side FROM ${listing.sql}
       UNION ALL SELECT ${stored.id}, ${stored.row}, -1 FROM ${sides.stored} AS t${whereClause([sides.expected, within(stored)])}
     ) AS u GROUP BY id HAVING ${signedSum} <> 0${sides.keepGone ? " AND max(side) = 1" : ""}`,
  );
}

/**
 * Finds the rows that may differ without moving the others: sums of row hashes per bucket, then a hash per row in
 * the buckets that differ, then those rows whose hash differs. Undefined where nothing does. The suspects are still
 * to be compared as typed values, so two engines that print a value differently cost bytes, never correctness.
 */
export async function findSuspects(sides: Sides, search: Search): Promise<Suspects | undefined> {
  const { unit, feed } = sides;
  if (!feed.dialect.hashing) return suspectAll(sides);
  feed.complete = true;
  const identity = [sides.key, sides.cursor].find((columns) => columns.length > 0) ?? feed.columns;
  const source = sourceDigest(feed.dialect.hashing, unit.dialect, feed.columns, identity);
  const stored = storedDigest(unit.dialect, feed.columns, identity);
  const count = bucketCount(search);
  const bucket = ({ id }: Digest): string => `abs(${id} % ${count})`;

  const buckets = await differingBuckets(sides, source, stored, bucket);
  if (buckets.length === 0 && !unit.draft) return undefined;
  const within = (digest: Digest): string | undefined =>
    buckets.length < count ? digest.hashing.among(bucket(digest), buckets) : undefined;
  const suspectsWhere = async (theirs: string | undefined, ours: string | undefined): Promise<Suspects> => {
    const staged = await unit.stage(feed.columns, feed.rows(theirs));
    // A key that the sides print differently has two ids, and the stored one is not looked for where rows stay.
    if (sides.keepGone) return { staged, stored: sides.stored, complete: true };
    return {
      staged,
      stored: (await unit.derive(`SELECT * FROM ${sides.stored} AS t WHERE ${ours}`)).sql,
      complete: true,
    };
  };
  const unknown = (digest: Digest): string => digest.hashing.among(bucket(digest), [UNKNOWN]);
  if (unit.draft) return suspectsWhere(unknown(source), unknown(stored));
  if (buckets.length <= count * FEW_BUCKETS) return suspectsWhere(within(source), within(stored));
  const differing = await differingIds(sides, source, stored, within);
  if (differing.rows === 0) return undefined;

  const ids = (
    await unit.tx.query(`SELECT id FROM ${differing.sql} WHERE side = 1 LIMIT ${MAX_SUSPECTS + 1}`)
  ).flat() as string[];
  if (ids.length > MAX_SUSPECTS) return suspectAll(sides);
  return suspectsWhere(
    ids.length > 0 ? source.hashing.among(source.id, ids) : "1 = 0",
    `${stored.id} IN (SELECT id FROM ${differing.sql})`,
  );
}
