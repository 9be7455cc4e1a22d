import { isBehind, type Position } from "../engines/position.ts";
import type { Reader } from "../engines/source.ts";
import { KakehiError } from "../errors.ts";

/** Refuses a replica that lacks changes which the table already has. */
export function guardReplica({ replica }: Reader, synced: Position | undefined): void {
  if (!synced || !replica || !isBehind(replica.applied, synced)) return;
  const message =
    "the source is a replica that is behind the table's last sync, and reading it would roll the table back.";
  throw new KakehiError(
    "source",
    `${message} Wait for it to catch up, add the primary to the source's \`url\` list, or take it as it is with --full-refresh.`,
    { transient: true, failover: true },
  );
}
