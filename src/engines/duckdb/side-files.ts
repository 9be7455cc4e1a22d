import { closeSync, mkdirSync, openSync, readdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";

// DuckDB makes its WAL and the folder that it spills to as open as the umask allows, whoever may read the database
// itself. It takes ones that are already there as they are.

const logOf = (path: string): string => `${path}.wal`;
const spillsOf = (path: string): string => `${path}.tmp`;

/** Before each commit, as every checkpoint removes the WAL. */
export function prepareLog(path: string): void {
  try {
    closeSync(openSync(logOf(path), "a", statSync(path).mode & 0o666));
  } catch {
    // The commit meets the same failure, and reports it.
  }
}

export function removeEmptyLog(path: string): void {
  if (statSync(logOf(path), { throwIfNoEntry: false })?.size === 0) rmSync(logOf(path), { force: true });
}

/** For a process that only reads the file, and so shares this folder with other readers. */
export function prepareSpills(path: string): void {
  try {
    const readers = statSync(path).mode & 0o444;
    mkdirSync(spillsOf(path), { mode: readers | (readers >> 1) | (readers >> 2) });
  } catch {
    // It is there already, or DuckDB cannot make it either.
  }
}

export function removeEmptySpills(path: string): void {
  try {
    rmdirSync(spillsOf(path));
  } catch {
    // Another reader is using it, or has removed it.
  }
}

/** Removes what a crash has left in that folder. Only the holder of the file's lock may. */
export function removeSpills(path: string): void {
  const folder = spillsOf(path);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return;
  for (const name of readdirSync(folder)) if (name.startsWith("duckdb_temp_")) rmSync(join(folder, name));
}
