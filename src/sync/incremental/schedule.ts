import type { IncrementalConfig } from "../../config/tables.ts";
import { nextTick } from "../../model/cron.ts";
import type { TableState } from "../../state/tables.ts";
import type { Job } from "../job.ts";

/** A little under a day, so that a daily run that starts a moment earlier than yesterday's still reconciles. */
const AUTO_MS = 86_400_000 - 600_000;

/** Why a reconcile is due, if one is. */
export function whyReconcile(
  { config: { reconcile }, operation }: Job<IncrementalConfig>,
  { rows, reconciledAt }: TableState,
  now: Date,
): string | undefined {
  if (reconcile === "never") return undefined;
  if (reconcile === "always") return "`reconcile` is always";
  // A time in the future was written under a wrong clock.
  if (!reconciledAt || reconciledAt > now) return "no earlier reconcile is on record";
  if (reconcile !== "auto")
    return +(nextTick(reconcile, reconciledAt, operation.config.timezone) ?? Infinity) <= +now
      ? "the time in `reconcile` has come"
      : undefined;
  if (rows <= operation.thresholds.smallTableRows) return "a small table is reconciled in every run";
  return +now - +reconciledAt >= AUTO_MS ? "the last reconcile was a day ago" : undefined;
}
