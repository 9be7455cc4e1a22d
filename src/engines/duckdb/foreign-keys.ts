import { KakehiError } from "../../errors.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { quoteText } from "../dialect.ts";
import type { Row } from "../warehouse.ts";
import { inSchema } from "./extras.ts";

/** A foreign key that references one of kakehi's tables. DuckDB has no actions, so it only ever refuses. */
export interface ForeignKey {
  label: string;
  referenced: string[];
}

/** A foreign key cannot cross schemas. */
export const foreignKeysSql = ({ schema, name }: Relation): string =>
  `SELECT schema_name || '.' || table_name, constraint_name, to_json(referenced_column_names) FROM duckdb_constraints()
   WHERE ${inSchema(schema)} AND lower(referenced_table) = lower(${quoteText(name)}) ORDER BY 1, 2`;

export const foreignKeysFrom = (rows: readonly Row[]): ForeignKey[] =>
  rows.map(([table, name, referenced]) => ({
    label: `the foreign key ${name} of ${table}`,
    referenced: JSON.parse(referenced as string),
  }));

/** DuckDB's own error names no table. */
export function blockedByKeys(table: Relation, keys: readonly ForeignKey[], needed: string): KakehiError {
  const problem = `in ${relationLabel(table)}, ${needed}, which ${keys.map(({ label }) => label).join(" or ")} does not allow.`;
  const fix = "The table is unchanged. Make the table that references it anew without that constraint, then run again.";
  return new KakehiError("refused", `${problem} ${fix}`);
}
