import { KakehiError } from "../errors.ts";
import type { Report, TableOutcome } from "../events.ts";
import { matchFor } from "../sync/erase/columns.ts";
import { type ErasedRows, eraseTable, releaseHolds } from "../sync/erase/table.ts";
import type { Operation } from "../sync/operation.ts";
import { removeFromTables } from "./holdings.ts";

export interface EraseOptions {
  /** Names, globs or `tag:NAME`. */
  table: string | string[];
  /** The key's value; one for each of its columns; or `column=value`, for any column. */
  key?: string | string[];
  /** Without this, rows are only counted. */
  yes?: boolean;
  /** Erase from the archive, the slots and the spool alone, and let the source's rows go on loading. */
  historyOnly?: boolean;
  /** Erase nothing, and let the key's rows load again. With no key and with `yes`, that is every erased row. */
  release?: boolean;
}

export interface EraseResult extends TableOutcome {
  /** False where the rows were only counted. */
  erased: boolean;
  rows: ErasedRows;
  /** For `release`: the holds that have been lifted, or with neither `key` nor `yes` that would be. */
  released?: number;
}

export async function erase(operation: Operation, options: EraseOptions): Promise<Report<EraseResult>> {
  const { table, key = [], yes = false, historyOnly = false, release = false } = options;
  const given = [key].flat().map(String);
  if (given.length === 0 && !release) throw new KakehiError("config", "say which rows to erase, with --key.");
  if (release && historyOnly) throw new KakehiError("config", "give --release or --history-only, not both.");
  const erased = yes && !release;
  const tables = await removeFromTables<Omit<EraseResult, keyof TableOutcome>>(
    operation,
    table,
    erased,
    () => ({ erased, rows: { table: 0, archive: 0, slots: 0, spool: 0 }, released: release ? 0 : undefined }),
    async (job, holdings, result) => {
      const match = given.length > 0 ? await matchFor(job, holdings, given) : undefined;
      if (given.length > 0 && !match) {
        const problem = "the table has not been loaded, and its source cannot be read, so its columns are not known.";
        throw new KakehiError("source", `${problem} Run \`kakehi check\` for the cause.`);
      }
      if (release) result.released = await releaseHolds(job, match, yes || match !== undefined);
      else if (match) result.rows = await eraseTable(job, holdings, { match, really: yes, historyOnly });
    },
  );
  return { ok: tables.every(({ error }) => !error), tables };
}
