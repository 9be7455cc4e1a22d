import type { ReplaceConfig } from "../config/tables.ts";
import { writeState } from "../state/tables.ts";
import { guardKeys, guardShrink } from "./guards.ts";
import type { Job } from "./job.ts";
import { type Outcome, type Pairing, syncedState, withPairing } from "./pairing.ts";
import { type Reloaded, reloadTable } from "./reload.ts";

async function firstLoad({ unit, shape, feed }: Pairing): Promise<Reloaded> {
  const table = unit.object("original");
  await unit.create(table, shape.stored);
  return { deleted: 0, inserted: await unit.load(table, shape.columns, feed.rows(), { fresh: true }) };
}

async function replaceRows(pairing: Pairing<ReplaceConfig>): Promise<Outcome> {
  const { job, unit, shape, feed } = pairing;
  const target = unit.object("original");
  let { state } = pairing;
  if (state?.loading) {
    await unit.tx.alter(`DROP TABLE ${unit.sql(pairing.target)}`);
    state = undefined;
  }
  job.decide(
    state ? "replace" : "load",
    state ? "mode replace swaps every row." : "the table is not in the warehouse yet.",
  );
  const { deleted, inserted } = await (state
    ? reloadTable({ unit, table: target, shape, feed, alterations: shape })
    : firstLoad(pairing));
  if (job.config.key) await guardKeys(unit, unit.sql(target), shape.key, feed.table);
  if (!job.options.allowShrink) guardShrink(deleted, deleted - inserted, inserted, job.config.max_shrink);
  await writeState(unit, syncedState(pairing, inserted));
  return { inserted, deleted, changed: true };
}

export async function syncReplace(job: Job<ReplaceConfig>): Promise<void> {
  await withPairing(job, replaceRows);
}
