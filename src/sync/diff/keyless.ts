import { whereClause } from "../../engines/dialect.ts";
import type { Staged } from "../unit.ts";
import { distinguishingSql, type Fresh, IS_NEW, type Shown, stageFresh } from "./changes.ts";
import { storedDigest } from "./digest.ts";
import type { Sides, Suspects } from "./suspects.ts";

export interface KeylessChanges {
  fresh: Fresh | undefined;
  /** Stored rows that the source has fewer times. `_kakehi_replaced` is 1 where a fresh row has the same cursor. */
  gone: Staged;
  /** SQL for the hash of a stored row, as `gone` has it in `_kakehi_hash`, beside the copy's number in `_kakehi_copy`. */
  hash: string;
  /** Finds every stored copy of the gone rows, since SQL cannot delete just some of several equal rows. */
  copiesFilter: string;
  /** The staged copies of the gone rows: those that must then be put back. */
  survivors: string;
}

/** PostgreSQL's limit for a SELECT, less the column for the side. */
const MAX_GROUPED = 1663;

/** Whether each row stands as often on one side as on the other. Grouping values takes a third of the time of hashing them. */
async function holdSameRows({ unit, feed, expected }: Sides, { staged, stored }: Suspects): Promise<boolean> {
  const ours = `${stored} AS t${whereClause([expected])}`;
  const values = feed.columns.flatMap((column) => distinguishingSql(unit.dialect, column));
  if (values.length > MAX_GROUPED || (await unit.count(ours)) !== staged.rows) return false;
  const names = values.map((_, index) => `v${index}`);
  const select = `SELECT ${values.map((value, index) => `${value} AS ${names[index]}`).join(", ")}`;
  const both = `${select}, 1 AS side FROM ${staged.sql} UNION ALL ${select}, -1 FROM ${ours}`;
  const uneven = `SELECT 1 FROM (${both}) AS u GROUP BY ${names.join(", ")} HAVING sum(side) <> 0 LIMIT 1`;
  return (await unit.tx.query(uneven)).length === 0;
}

/**
 * Compares rows that have no key, where a row's nth copy on one side matches its nth copy on the other. Undefined
 * where it is plain that none differ.
 */
export async function findKeylessChanges(
  sides: Sides,
  suspects: Suspects,
  shown?: Shown,
): Promise<KeylessChanges | undefined> {
  const [{ unit, feed, cursor }, { staged, stored }] = [sides, suspects];
  // A source that cannot hash has sent every row, whether or not any has changed.
  if (!feed.dialect.hashing && !unit.draft && (await holdSameRows(sides, suspects))) return undefined;
  const { row, id } = storedDigest(unit.dialect, feed.columns, cursor.length > 0 ? cursor : feed.columns);
  // Staged, as Redshift allows no window function within a correlated subquery.
  const numbered = async (rows: string, filter?: string): Promise<string> => {
    const hashed = `SELECT r.*, ${row} AS _kakehi_hash, ${id} AS _kakehi_id FROM ${rows} AS r${whereClause([filter])}`;
    return (
      await unit.derive(
        `SELECT h.*, row_number() OVER (PARTITION BY _kakehi_hash) AS _kakehi_copy FROM (${hashed}) AS h`,
      )
    ).sql;
  };
  const [theirs, ours] = [await numbered(staged.sql), await numbered(stored, sides.expected)];
  const unmatched = (alias: string, other: string): string =>
    `NOT EXISTS (SELECT 1 FROM ${other} AS o WHERE o._kakehi_hash = ${alias}._kakehi_hash AND o._kakehi_copy = ${alias}._kakehi_copy)`;

  const fresh = await stageFresh(
    unit,
    `SELECT s.*, 1 AS ${IS_NEW}, ${shown ? `CASE WHEN ${shown("s")} THEN 0 ELSE 1 END` : 0} AS _kakehi_missed
     FROM ${theirs} AS s WHERE ${unmatched("s", ours)}`,
  );
  const replaced = fresh ? `t._kakehi_id IN (SELECT _kakehi_id FROM ${fresh.sql})` : "1 = 0";
  const gone = await unit.derive(
    `SELECT t.*, CASE WHEN ${replaced} THEN 1 ELSE 0 END AS _kakehi_replaced
     FROM ${ours} AS t${whereClause([unmatched("t", theirs), sides.keepGone ? replaced : undefined])}`,
  );
  const isCopy = `${row} IN (SELECT _kakehi_hash FROM ${gone.sql})`;
  const first = unit.names(cursor.slice(0, 1));
  // The range spares hashing the whole table.
  const recent = first && `(${first} >= (SELECT min(${first}) FROM ${gone.sql}) OR ${first} IS NULL) AND `;
  return { fresh, gone, hash: row, copiesFilter: recent + isCopy, survivors: `${staged.sql} WHERE ${isCopy}` };
}
