import { KakehiError } from "../errors.ts";
import type { TableOutcome } from "../events.ts";
import { matchesGlob } from "../model/globs.ts";
import { readStates } from "../state/tables.ts";
import type { Holdings } from "../sync/erase/table.ts";
import { Job } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import { ownCaptures } from "../sync/snapshot/ownership.ts";
import { expandFromNames, selectTables, spooledTables } from "./select.ts";

/**
 * Runs work that removes data on each table that `patterns` pick, given what the warehouse and the spool hold of it.
 * With `wipe`, the warehouse then clears the bytes of what has gone.
 */
export async function removeFromTables<R extends object>(
  operation: Operation,
  patterns: string | string[],
  wipe: boolean,
  initial: () => R,
  work: (job: Job, holdings: Holdings, result: R) => Promise<void>,
): Promise<(R & TableOutcome)[]> {
  // What a writer that died has left half-written holds rows too.
  if (wipe) await operation.spool.sweep();
  const listing = await operation.spool.list();
  // With the warehouse down the spool is still worked on, and each table reports the outage.
  let outage: unknown;
  const states = await operation.peek(readStates).catch((error): undefined => {
    outage = error;
  });
  const spooled = spooledTables(listing);
  const names = [...(states ?? []), ...spooled].map(({ name }) => name);
  const select = [patterns].flat();
  if (select.length === 0) throw new KakehiError("config", "say which table, with --table.");
  const { tables } = await selectTables(operation, { select }, expandFromNames(names), spooled);
  for (const { name } of states ?? []) {
    if (select.some((pattern) => matchesGlob(name, pattern)) && tables.every((table) => table.name !== name))
      operation.notify(
        "it is in the warehouse and no longer in the config, so it is left as it is. Add it to reach it.",
        name,
      );
  }
  const done: [Job, R][] = [];
  for (const config of tables) {
    const [job, result] = [new Job(operation, config, {}), initial()];
    const state = states?.find(({ name }) => name === config.name);
    const captures = ownCaptures(operation.config, config, state, listing);
    if (outage) job.fail(outage);
    for (const { belongsTo, error } of listing.unreadable) if (belongsTo(config.name)) job.fail(error);
    await work(job, { state, captures }, result).catch((error) => job.fail(error));
    operation.emit({ type: "end", table: config.name });
    done.push([job, result]);
  }
  if (wipe && states) {
    const warehouse = await operation.ready();
    await warehouse.wipe?.().catch((error) => {
      for (const [job] of done) job.fail(error);
    });
  }
  return done.map(([job, result]) => ({
    table: job.config.name,
    mode: job.config.mode,
    ...result,
    error: job.result.error,
  }));
}
