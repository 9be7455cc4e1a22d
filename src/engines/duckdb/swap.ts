import { chmodSync, chownSync, closeSync, fsyncSync, openSync, renameSync, statSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";

/** DuckDB opens no file whose first block lacks its signature. */
const HEADER_BYTES = 4096;

function flush(path: string, flags: string): void {
  const descriptor = openSync(path, flags);
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Renames `copy` over the database file at `path`, which this process holds until it calls `close`. The old file has
 * been checkpointed, so a crash at any point leaves one whole database or the other.
 */
export async function swapFile(path: string, copy: string, close: () => void): Promise<void> {
  const { mode, uid, gid } = statSync(path);
  flush(copy, "r+");
  if (process.platform === "win32") {
    // No file that is open can be replaced there, so the rename also fails if another process has taken it.
    close();
    return renameSync(copy, path);
  }
  chownSync(copy, uid, gid);
  chmodSync(copy, mode);
  // Closing the old database deletes the WAL by its name, so until then no other process may write to the new one.
  const lock = await DuckDBInstance.create(copy, { access_mode: "READ_ONLY", threads: "1" });
  let old: number | undefined;
  try {
    old = openSync(path, "r+");
    renameSync(copy, path);
    flush(dirname(path), "r");
    // A process that opened the old file just before the rename would get its lock next, and commit into the void.
    writeSync(old, Buffer.alloc(HEADER_BYTES), 0, HEADER_BYTES, 0);
  } finally {
    close();
    if (old !== undefined) closeSync(old);
    lock.closeSync();
  }
}
