import { isBehind, type Position, type ServerIdentity } from "./position.ts";

/** Where rows came from. The state and each spooled capture record it. */
export interface SourceIdentity {
  /** The addresses that have been read from, the latest first. */
  seen: string[];
  /** The addresses of the source's whole failover list. */
  listed: string[];
  server?: ServerIdentity;
  reading?: Reading;
}

/** Which of a source's rows a config asks for. */
interface Reading {
  /** The name that it gives, and the table that the source takes it for. */
  from?: string;
  found?: string;
  /** A hash of its `from`, `query` and `where`. */
  asked: string;
  /** The name of its file, and a hash of its folder. */
  file?: string;
  folder: string;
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
  return whyAnotherDatabase(before, now) ?? (was.reading && is.reading && whyAnotherTable(was.reading, is.reading));
}

/** One config may be edited to read other rows. That is not what has happened where it is another config that asks. */
function whyAnotherTable(was: Reading, is: Reading): string | undefined {
  const bare = (found = ""): string => found.replace(/^[^.]*\./, "");
  // Each tenant can have a schema, and each user a search path.
  if (was.found !== is.found && bare(was.found) === bare(is.found))
    return `where the table is ${is.found}, not ${was.found}`;
  // A project may be deployed to a new folder each time.
  const another = was.file !== is.file || (was.folder !== is.folder && was.from !== is.from);
  return another && was.asked !== is.asked ? "of which another config asks for other rows" : undefined;
}

function whyAnotherDatabase(before: Sighting, now: Sighting): string | undefined {
  const [was, is] = [before.source, now.source];
  const listed = overlap(was.listed, is.listed);
  if (!was.server?.ids.length || !is.server?.ids.length) return listed ? undefined : "another URL";
  if (was.server.database !== is.server.database) return "another database";
  const seen = overlap(was.seen, is.seen);
  if (!overlap(was.server.ids, is.server.ids) && (seen || !listed || !is.server.replicasDiffer))
    return "another server";
  // A backup that has been restored for staging keeps the server's id.
  const behind = !seen && before.position && now.position && isBehind(now.position, before.position);
  return behind ? "an older copy of that server" : undefined;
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
