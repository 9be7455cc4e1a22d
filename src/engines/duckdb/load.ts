import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { KakehiError, messageOf } from "../../errors.ts";
import { ParquetWriter } from "../../formats/parquet.ts";
import { type Parts, splitPart } from "../../formats/part.ts";
import type { Column } from "../../model/types.ts";

/**
 * DuckDB compresses this many rows at a time, each such group on one thread. Parquet groups of just that size
 * become its groups as they are. With any other, it leaves short groups and compresses them again at a checkpoint.
 */
const GROUP_ROWS = 122_880;
const MAX_GROUP_BYTES = 48 << 20;

/** A file holds a group for each thread that there is to load it. */
const FILE_GROUPS = Math.min(Math.max(availableParallelism(), 2), 8);

/** Turns parts into Parquet files and has `insert` load each one while the next is being written. */
export async function loadThroughParquet(
  folder: string,
  columns: readonly Column[],
  parts: Parts,
  insert: (path: string) => Promise<unknown>,
): Promise<void> {
  const parquet = new ParquetWriter(columns);
  const newPath = (): string => join(folder, `${randomUUID()}.parquet`);
  let [path, groups] = [newPath(), 0];
  let inserting: Promise<unknown> = Promise.resolve();
  // These writes go to the page cache, and a thread would cost more than it saves.
  const append = (buffers: Buffer[]): void => {
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      const descriptor = openSync(path, "a");
      try {
        for (const buffer of buffers) writeFileSync(descriptor, buffer);
      } finally {
        closeSync(descriptor);
      }
    } catch (cause) {
      throw new KakehiError(
        "warehouse",
        `cannot write to ${folder}: ${messageOf(cause)}. Check that its disk has room.`,
        { cause },
      );
    }
  };
  const flush = async (): Promise<void> => {
    if (parquet.file.rows + parquet.group.rows === 0) return;
    append([...parquet.endGroup(), ...parquet.endFile()]);
    await inserting;
    const full = path;
    [path, groups] = [newPath(), 0];
    inserting = insert(full).finally(() => rm(full));
    // The failure is thrown where `inserting` is next awaited.
    inserting.catch(() => {});
  };
  try {
    for await (const whole of parts) {
      const room = GROUP_ROWS - parquet.group.rows;
      for (const part of whole.rows > room ? splitPart(whole, columns.length, room) : [whole]) {
        parquet.add(part);
        if (parquet.group.rows < GROUP_ROWS && parquet.group.bytes < MAX_GROUP_BYTES) continue;
        if (++groups < FILE_GROUPS) append(parquet.endGroup());
        else await flush();
      }
    }
    await flush();
    await inserting;
  } finally {
    await Promise.allSettled([inserting, rm(path, { force: true })]);
  }
}
