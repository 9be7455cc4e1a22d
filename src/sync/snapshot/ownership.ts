import { listedAddresses } from "../../config/addresses.ts";
import type { Config } from "../../config/load.ts";
import type { TableConfig } from "../../config/tables.ts";
import { overlap } from "../../engines/identity.ts";
import type { Spool, SpooledCapture, SpoolListing } from "../../spool/spool.ts";
import type { TableState } from "../../state/tables.ts";
import { whyNotItsSource } from "../identity.ts";

/** Whether a spooled capture comes neither from the source that the config names, nor from the table's own. */
export function isForeign(
  project: Config,
  table: TableConfig,
  state: TableState | undefined,
  { manifest: { origin, backfill } }: SpooledCapture,
): boolean {
  if (!origin || backfill || overlap(origin.source.listed, listedAddresses(project, table.source))) return false;
  return !state?.source || whyNotItsSource(state, origin) !== undefined;
}

/** A table's captures in the spool, less those of another source. */
export function ownCaptures(
  project: Config,
  table: TableConfig,
  state: TableState | undefined,
  { captures }: SpoolListing,
): SpooledCapture[] {
  return captures.filter(
    (capture) => capture.manifest.table.name === table.name && !isForeign(project, table, state, capture),
  );
}

/** A sentence on the captures that are left in the spool, if there are any. */
export function describeForeign(spool: Spool, captures: readonly SpooledCapture[]): string[] {
  const [first] = captures;
  if (!first) return [];
  const { slot, origin } = first.manifest;
  const which = captures.length > 1 ? `${captures.length} captures from ${slot} on are` : `the capture of ${slot} is`;
  return [
    `${which} of another source, ${origin?.source.seen[0]}, and left in the spool (${spool.locate(first)}). ` +
      "A run on that source loads it. Delete it there if it is not wanted.",
  ];
}
