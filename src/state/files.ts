import { TEXT } from "../model/types.ts";
import { StateTable, type Store } from "./store.ts";

/** A file that an incremental table has loaded. */
export interface LoadedFile {
  path: string;
  /** What the source said of it. While that stays the same, the file is not opened again. */
  version: string;
  sha256: string;
}

export const FILES = new StateTable("files", {
  table_name: "text",
  path: "text",
  version: "text",
  sha256: "text",
  seen_at: "timestamptz",
});

export async function readLoadedFiles(store: Store, table: string): Promise<Map<string, LoadedFile>> {
  return new Map(
    (await FILES.select(store, { table_name: table })).map((row) => [row.path as string, row as LoadedFile]),
  );
}

/** With `fresh`, these are all the files that the table has. */
export async function recordFiles(
  store: Store,
  table: string,
  files: readonly LoadedFile[],
  now: Date,
  fresh: boolean,
): Promise<void> {
  if (!fresh && files.length === 0) return;
  const paths = files.map(({ path }) => store.dialect.literal(path, TEXT)).join(", ");
  await FILES.delete(store, { table_name: table }, fresh ? undefined : `path IN (${paths})`);
  await FILES.insert(
    store,
    ...files.map(({ path, version, sha256 }) => ({ table_name: table, path, version, sha256, seen_at: now })),
  );
}
