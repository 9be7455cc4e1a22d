import type { IncrementalConfig } from "../../config/tables.ts";
import { nextTick } from "../../model/cron.ts";
import type { TableState } from "../../state/tables.ts";
import type { Job } from "../job.ts";

export function reconcileDue(
  { config: { reconcile }, operation }: Job<IncrementalConfig>,
  { rows, reconciledAt }: TableState,
  now: Date,
): boolean {
  if (reconcile === "always" || reconcile === "never") return reconcile === "always";
  // A time in the future was written under a wrong clock.
  if (!reconciledAt || reconciledAt > now) return true;
  if (reconcile === "auto") return rows <= operation.thresholds.smallTableRows || +now - +reconciledAt >= 86_400_000;
  return +(nextTick(reconcile, reconciledAt, operation.config.timezone) ?? Infinity) <= +now;
}
