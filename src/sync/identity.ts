import type { TableConfig } from "../config/tables.ts";
import { mergeIdentities, overlap, type Sighting, type SourceIdentity, whyAnotherSource } from "../engines/identity.ts";
import type { Reader, SourceTable } from "../engines/source.ts";
import { KakehiError } from "../errors.ts";
import { sha256 } from "../spool/manifest.ts";
import type { TableState } from "../state/tables.ts";
import type { Job } from "./job.ts";
import type { Endpoint } from "./sources.ts";

export const askedOf = ({ name, from = name, query, where }: TableConfig): string =>
  sha256(JSON.stringify([from, query, where])).slice(0, 16);

export function sightingOf(
  { operation, config }: Pick<Job, "operation" | "config">,
  endpoint: Endpoint,
  { server, position }: Reader,
  table?: SourceTable,
): Sighting {
  const { file, folder } = operation.config;
  const reading = {
    from: config.query ? undefined : (config.from ?? config.name),
    found: server && !config.query ? table?.label : undefined,
    asked: askedOf(config),
    file,
    folder: sha256(folder).slice(0, 16),
  };
  return { source: { ...endpoint.addresses, server, reading }, position };
}

/** Why the table's rows did not come from this source, if they did not. A table with no source on record takes any. */
export function whyNotItsSource(state: TableState | undefined, now: Sighting): string | undefined {
  return state?.source && whyAnotherSource({ source: state.source, position: state.position }, now);
}

/** Refuses another source than the table's own, unless it is to be adopted. Returns the identity to record. */
export function guardSource(state: TableState | undefined, now: Sighting, adopt: boolean | undefined): SourceIdentity {
  const [was, is] = [state?.source, now.source];
  if (!was) return is;
  const why = whyNotItsSource(state, now);
  if (!why) return mergeIdentities(was, is);
  // One address can lead to each of several replicas in turn, and each is adopted only once.
  if (adopt) return is.server?.replicasDiffer && overlap(was.seen, is.seen) ? mergeIdentities(was, is) : is;
  throw new KakehiError(
    "refused",
    `the table's rows came from ${was.seen[0]}, and its source is now ${is.seen[0]}, ${why}. If the table is to follow ` +
      "that, run with --adopt. Otherwise correct the config, or give this table another name or schema in the warehouse.",
  );
}
