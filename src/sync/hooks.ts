import { takeHook } from "../state/hooks.ts";
import type { Job } from "./job.ts";
import { retrying } from "./sources.ts";

/** Runs a table's `after` where a load has made it due, in a transaction of its own: a failing hook costs no rows. */
export async function runHooks(job: Job): Promise<void> {
  const { operation, config, result } = job;
  if (!config.after || (result.error && result.status !== "spooled") || result.transient) return;
  let number = 0;
  const work = (): Promise<boolean> =>
    operation.withUnit(config.name, async (unit) => {
      if (!(await takeHook(unit, config.name))) return false;
      job.decide("after", "the table has changed since its `after` last ran.");
      for (const [index, sql] of config.after?.entries() ?? []) {
        number = index + 1;
        await unit.tx.execute(sql);
      }
      return true;
    });
  const ran = await retrying(work, operation.signal).catch((error) => {
    const where = number > 0 ? `statement ${number} of \`after\`` : "`after`";
    job.fail(error, "failed", ` That is in ${where}. The table has its rows, and the next run tries \`after\` again.`);
  });
  if (ran) job.changed();
}
