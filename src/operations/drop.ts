import { KakehiError } from "../errors.ts";
import type { Report, TableOutcome } from "../events.ts";
import { dropColumn, type Places } from "../sync/drop/column.ts";
import type { Operation } from "../sync/operation.ts";
import { removeFromTables } from "./holdings.ts";

export interface DropOptions {
  /** Names, globs or `tag:NAME`. */
  table: string | string[];
  /** A column that is excluded, or has left the source. */
  column: string;
  /** Without this, the places that have it are only counted. */
  yes?: boolean;
}

export interface DropResult extends TableOutcome {
  /** False where the places were only counted. */
  dropped: boolean;
  places: Places;
}

export async function drop(
  operation: Operation,
  { table, column, yes = false }: DropOptions,
): Promise<Report<DropResult>> {
  if (!column) throw new KakehiError("config", "say which column to drop, with --column.");
  const tables = await removeFromTables(
    operation,
    table,
    yes,
    () => ({ dropped: yes, places: { table: 0, archive: 0, slots: 0, spool: 0 } }),
    (job, holdings, { places }) => dropColumn(job, holdings, column, yes, places),
  );
  return {
    ok: tables.every(({ error }) => !error),
    tables: tables.map((result) => ({ ...result, dropped: yes && !result.error })),
  };
}
