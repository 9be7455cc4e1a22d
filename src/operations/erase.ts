import { KakehiError } from "../errors.ts";
import type { Report, TableOutcome } from "../events.ts";
import { readStates } from "../state/tables.ts";
import { eraseSpooled, eraseStored } from "../sync/erase.ts";
import { Job } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import { retrying } from "../sync/sources.ts";
import { expandFromNames, selectTables, spooledTables } from "./select.ts";

export interface EraseOptions {
  /** A name, a glob or `tag:NAME`. */
  table: string;
  /** The key's value; one for each of its columns; or `column=value`, for any column. */
  key: string | string[];
  /** Without this, rows are only counted. */
  yes?: boolean;
}

export interface EraseResult extends TableOutcome {
  /** False where the rows were only counted. */
  erased: boolean;
  /** The key's rows, by where they lie. A row counts once for each slot that shows it. */
  rows: { table: number; archive: number; slots: number; spool: number };
}

export async function erase(
  operation: Operation,
  { table, key, yes = false }: EraseOptions,
): Promise<Report<EraseResult>> {
  const given = [key].flat().map(String);
  if (given.length === 0) throw new KakehiError("config", "say which rows to erase, with --key.");
  const listing = await operation.spool.list();
  // With the warehouse down the spool is still erased from, and each table reports the outage.
  const states = await operation.peek(readStates).catch(() => undefined);
  const spooled = spooledTables(listing);
  const names = [...(states ?? []), ...spooled].map(({ name }) => name);
  const { tables } = await selectTables(operation, { select: [table] }, expandFromNames(names), spooled);
  const results: EraseResult[] = [];
  for (const config of tables) {
    const job = new Job(operation, config, {});
    const rows = { table: 0, archive: 0, slots: 0, spool: 0 };
    // The spool goes first, so that a run at the same time cannot load the rows behind the erasure.
    for (const capture of listing.captures.filter(({ manifest }) => manifest.table.name === config.name))
      rows.spool += (await eraseSpooled(job, capture, given, yes).catch((error) => job.fail(error))) ?? 0;
    for (const { belongsTo, error } of listing.unreadable) if (belongsTo(config.name)) job.fail(error);
    const stored = async () =>
      (await operation.peek(readStates))?.some(({ name }) => name === config.name)
        ? operation.withUnit(config.name, (unit) => eraseStored(job, unit, given, yes), { discard: !yes })
        : {};
    Object.assign(rows, await retrying(stored, operation.signal).catch((error) => job.fail(error)));
    operation.emit({ type: "end", table: config.name });
    results.push({ table: config.name, mode: config.mode, erased: yes, rows, error: job.result.error });
  }
  return { ok: results.every(({ error }) => !error), tables: results };
}
