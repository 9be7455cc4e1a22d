import type { SourceTable } from "../engines/source.ts";
import { isAhead } from "../model/clock.ts";
import { type FilesSeen, sha256 } from "../spool/manifest.ts";

/** What to record of the files that a table is being read from. Undefined for a database. */
export function filesOf({ files, traits }: SourceTable, now: Date): FilesSeen | undefined {
  if (!files) return undefined;
  const version = sha256(JSON.stringify(files.map((file) => [file.path, file.version]))).slice(0, 16);
  return { version, arrivedAt: now.toISOString(), traits };
}

/** Reading the same files again is no arrival. */
export function filesAfter(before: FilesSeen | undefined, now: FilesSeen | undefined): FilesSeen | undefined {
  const same = now && before?.version === now.version && !isAhead(new Date(before.arrivedAt), new Date(now.arrivedAt));
  return same ? { ...now, arrivedAt: before.arrivedAt } : now;
}
