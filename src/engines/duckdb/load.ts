import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ParquetFile } from "../../formats/parquet.ts";
import type { Parts } from "../../formats/part.ts";
import type { Column } from "../../model/types.ts";

/**
 * A file ends at whichever comes first. DuckDB compresses 122,880 rows at a time, each such group on one thread,
 * so a file must hold several of them to keep the cores busy.
 */
const FILE_ROWS = 4 * 122_880;
const FILE_BYTES = 128 << 20;

/** Turns parts into Parquet files and has `insert` load each one while the next is being written. */
export async function loadThroughParquet(
  folder: string,
  columns: readonly Column[],
  parts: Parts,
  insert: (path: string) => Promise<unknown>,
): Promise<void> {
  let file: { path: string; descriptor: number; parquet: ParquetFile } | undefined;
  let inserting: Promise<unknown> = Promise.resolve();
  // These writes go to the page cache, and a thread would cost more than it saves.
  const write = (descriptor: number, buffers: Buffer[]): void => {
    for (const buffer of buffers) writeFileSync(descriptor, buffer);
  };
  const flush = async (): Promise<void> => {
    await inserting;
    if (!file) return;
    const { path, descriptor, parquet } = file;
    write(descriptor, parquet.finish());
    closeSync(descriptor);
    file = undefined;
    inserting = insert(path).finally(() => rmSync(path));
    // The failure is thrown where `inserting` is next awaited.
    inserting.catch(() => {});
  };
  try {
    for await (const part of parts) {
      if (!file) {
        mkdirSync(folder, { recursive: true, mode: 0o700 });
        const path = join(folder, `${randomUUID()}.parquet`);
        file = { path, descriptor: openSync(path, "w"), parquet: new ParquetFile(columns) };
      }
      write(file.descriptor, file.parquet.add(part));
      if (file.parquet.rows >= FILE_ROWS || file.parquet.bytes >= FILE_BYTES) await flush();
    }
    await flush();
    await inserting;
  } finally {
    if (file) {
      closeSync(file.descriptor);
      rmSync(file.path);
    }
    await inserting.catch(() => {});
  }
}
