import type { IncrementalConfig } from "../config/tables.ts";
import type { Report, TableOutcome } from "../events.ts";
import type { Arrivals } from "../sync/files/arrivals.ts";
import { chooseFiles } from "../sync/files/choose.ts";
import { runHooks } from "../sync/hooks.ts";
import { Job } from "../sync/job.ts";
import type { Operation } from "../sync/operation.ts";
import { type Chooser, type Pairing, withPairing } from "../sync/pairing.ts";
import { type Differences, noDifferences, notLoaded, verifyTable } from "../sync/verify.ts";
import { eachTable } from "./each.ts";
import { expandFromSource, type Selection, selectTables } from "./select.ts";

export interface VerifyOptions extends Selection {
  /** Mend the differences. */
  repair?: boolean;
  allowShrink?: boolean;
}

export interface VerifyResult extends TableOutcome, Differences {
  /** Received from the source. */
  bytes: number;
}

export const isEqual = (result: VerifyResult): boolean =>
  !result.error && result.missing + result.extra + result.changed === result.repaired;

export async function verify(operation: Operation, options: VerifyOptions): Promise<Report<VerifyResult>> {
  const { tables, unexpanded } = await selectTables(operation, options, expandFromSource(operation));
  const mirrors = tables.filter((table) => table.mode !== "snapshot");
  operation.sources.expected.push(...mirrors);
  const repair = options.repair ?? false;
  const results = await eachTable(operation, mirrors, async (config): Promise<VerifyResult> => {
    const job = new Job(operation, config, { allowShrink: options.allowShrink });
    // Of an incremental table's files, all count that are there, whether or not they have been loaded.
    let files: Arrivals | undefined;
    const choose: Chooser = async (unit, access, state) => {
      const { arrivals, table } = await chooseFiles(job as Job<IncrementalConfig>, unit, access, { state, all: true });
      if (!table && (!state || arrivals.known.length === 0)) throw notLoaded();
      files = arrivals;
      return table;
    };
    const compare = async (pairing: Pairing) => {
      const found = await verifyTable(pairing, repair, files);
      return { found, changed: found.repaired > 0 };
    };
    const checked = withPairing(job, compare, {
      discard: !repair,
      choose: config.files && config.mode === "incremental" ? choose : undefined,
    });
    const outcome = await checked.catch((error) => job.fail(error));
    if (repair) await runHooks(job);
    operation.emit({ type: "end", table: config.name });
    const { table, mode, bytes, error } = job.result;
    return { table, mode, ...(outcome?.found ?? noDifferences()), bytes, error };
  });
  for (const { glob, error } of unexpanded) {
    results.push({ table: glob.name, mode: glob.mode, ...noDifferences(), bytes: 0, error: operation.explain(error) });
  }
  return { ok: results.every(isEqual), tables: results };
}
