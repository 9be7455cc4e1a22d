import { lacksChanges, type Position } from "../engines/position.ts";
import type { Reader } from "../engines/source.ts";
import { KakehiError } from "../errors.ts";

/** A sync that is further than this ahead of the source's clock was timed by a clock that was wrong. */
const CLOCK_SKEW_MS = 60_000;

const ROLLS_BACK = "the table's last sync, and reading it would roll the table back.";

const BEHIND_REPLICA = `the source is a replica that is behind ${ROLLS_BACK} Wait for it to catch up, add the primary to the source's \`url\` list, or take it as it is with --adopt.`;

const BEHIND_SERVER = `the source is behind ${ROLLS_BACK} It is a replica that is behind, or a server that was restored from a backup. Give the primary as the source's \`url\`, or take this server as it is with --adopt.`;

const UNKNOWN_REPLICA = `the source is read-only and does not show how far it has come, so it may be a replica that is behind the table's last sync. Grant REPLICATION CLIENT to the user in the URL, turn on GTIDs, or take it as it is with --adopt.`;

const refusal = (message: string, transient = true): KakehiError =>
  new KakehiError("source", message, { transient, failover: true });

/** Refuses a server that lacks changes which the table already has. */
export function guardReplica({ replica, position, now }: Reader, synced: Position | undefined): void {
  const applied = replica?.applied ?? position;
  if (!synced || !applied) return;
  const behind = lacksChanges(applied, synced);
  if (behind) throw refusal(replica ? BEHIND_REPLICA : BEHIND_SERVER);
  if (behind === false || !replica) return;
  // The two logs cannot be compared, which leaves the replica's lag.
  if (replica.lagSeconds === undefined) {
    if (applied.own && synced.own && applied.own !== synced.own) throw refusal(UNKNOWN_REPLICA, false);
  } else if (applied.at && synced.at && applied.at < synced.at && synced.at < now.getTime() + CLOCK_SKEW_MS) {
    throw refusal(BEHIND_REPLICA);
  }
}
