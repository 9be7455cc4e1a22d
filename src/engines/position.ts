import { countGtids, lacksGtids } from "./gtids.ts";

/** How far a server has come through its log of changes. */
export interface Position {
  /** Which log that is. */
  system: string;
  /** A decimal integer. Absent where the server has `gtids`, or does not show its log. */
  offset?: string;
  /** As MySQL or MariaDB writes them. */
  gtids?: string;
  /** The UUID or id with which a MySQL or MariaDB server marks its own transactions. */
  own?: string;
  /** It is a replica, so no other server is expected to have those. */
  ownIsLocal?: boolean;
  /** PostgreSQL starts a new one at a promotion or a restore, after which the same offset may hold other changes. */
  timeline?: number;
  /** The time that the rows stand at: the source's clock less its lag, in milliseconds since 1970. */
  at?: number;
}

/** Whether `position` lacks changes that `other` has. Undefined where the two cannot be compared. */
export function lacksChanges(position: Position, other: Position): boolean | undefined {
  const { system, offset, gtids, own } = position;
  if (gtids && other.gtids) return lacksGtids(gtids, own, other.gtids, other.ownIsLocal ? other.own : undefined);
  if (other.offset === undefined) return undefined;
  // 0.1.0 stored GTIDs as their count, under the name of their first UUID or domain.
  const reached = gtids
    ? countGtids(gtids, other.system.replace(/^gtid /, ""))
    : system === other.system
      ? offset
      : undefined;
  return reached === undefined ? undefined : BigInt(reached) < BigInt(other.offset);
}

/** Whether `position` is known to lack changes that `other` has. Positions in unrelated logs are not behind each other. */
export const isBehind = (position: Position, other: Position): boolean => lacksChanges(position, other) === true;

/** What a database server says of itself. */
export interface ServerIdentity {
  /** Two servers that share one of these hold copies of the same data. Empty where the server has no id. */
  ids: string[];
  /** Its replicas may have ids that it does not share. */
  replicasDiffer?: boolean;
  database: string;
}
