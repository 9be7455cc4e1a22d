/** How far a server has come through its log of changes. */
export interface Position {
  system: string;
  /** A decimal integer. */
  offset: string;
}

/** Whether `position` lacks changes that `other` has. Positions in unrelated logs are not behind each other. */
export function isBehind(position: Position, other: Position): boolean {
  return position.system === other.system && BigInt(position.offset) < BigInt(other.offset);
}

/** What a database server says of itself. */
export interface ServerIdentity {
  /** Two servers that share one of these hold copies of the same data. Empty where the server has no id. */
  ids: string[];
  /** Its replicas may have ids that it does not share. */
  replicasDiffer?: boolean;
  database: string;
}
