import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import type { Collation } from "../../model/collation.ts";

/** NOCASE folds A to Z and no other letter. */
const NOCASE: Collation = { ignoresCase: true, asciiOnly: true };
const RTRIM: Collation = { ignoresTrailingBlanks: true };

export const collationNamed = (name: string): Collation | undefined => ({ NOCASE, RTRIM })[name.toUpperCase()];

/** No pragma tells a column's collation, but a union compares by that of its first branch. */
export function columnCollation(database: DatabaseSyncInstance, table: string, column: string): Collation | undefined {
  const probe = `SELECT CASE v WHEN 'A' THEN 'NOCASE' WHEN 'a ' THEN 'RTRIM' ELSE '' END AS name
    FROM (SELECT ${column} AS v FROM ${table} WHERE 0 UNION ALL SELECT 'a' LIMIT 1)`;
  try {
    return collationNamed((database.prepare(probe).get() as { name: string }).name);
  } catch {
    // The application that wrote the file may have collations of its own.
    return undefined;
  }
}
