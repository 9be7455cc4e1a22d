import { isBehind, type Position, type ServerIdentity } from "./position.ts";

/** Where rows came from. The state and each spooled capture record it. */
export interface SourceIdentity {
  /** The addresses that have been read from, the latest first. */
  seen: string[];
  /** The addresses of the source's whole failover list. */
  listed: string[];
  server?: ServerIdentity;
  /** The name that the config gave, and the table that the server took it for. */
  table?: [from: string, found: string];
}

/** A source, and how far it had come when it was read. */
export interface Sighting {
  source: SourceIdentity;
  position?: Position;
}

/** These lists are stored in a column of limited size. */
const MOST_KEPT = 40;

export const overlap = (a: readonly string[], b: readonly string[]): boolean => a.some((item) => b.includes(item));

/** Why `now` is another source than `before`. Undefined where it is the same. */
export function whyAnotherSource(before: Sighting, now: Sighting): string | undefined {
  const [was, is] = [before.source, now.source];
  const listed = overlap(was.listed, is.listed);
  if (!was.server?.ids.length || !is.server?.ids.length) return listed ? undefined : "another URL";
  if (was.server.database !== is.server.database) return "another database";
  const seen = overlap(was.seen, is.seen);
  if (!overlap(was.server.ids, is.server.ids) && (seen || !listed || !is.server.replicasDiffer))
    return "another server";
  if (seen) return undefined;
  // A backup that has been restored for staging keeps the server's id.
  if (before.position && now.position && isBehind(now.position, before.position)) return "an older copy of that server";
  // Each user can have a search path of their own.
  const [[from, found] = [], [fromNow, foundNow] = []] = [was.table, is.table];
  return from === fromNow && found !== foundNow ? `where "${from}" is ${foundNow}, not ${found}` : undefined;
}

/** What is known of one source after it has been seen again. */
export function mergeIdentities(was: SourceIdentity, is: SourceIdentity): SourceIdentity {
  const union = (newer: readonly string[], older: readonly string[] = []): string[] =>
    [...new Set([...newer, ...older])].slice(0, MOST_KEPT);
  return {
    ...is,
    seen: union(is.seen, was.seen),
    server: is.server && { ...is.server, ids: union(is.server.ids, was.server?.ids) },
  };
}
