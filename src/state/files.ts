import { TEXT } from "../model/types.ts";
import { StateTable, type Store } from "./store.ts";

/** A file that an incremental table has seen. */
export interface LoadedFile {
  path: string;
  /** What the source said of it. While that stays the same, the file is not opened again. */
  version: string;
  sha256: string;
  /**
   * `content`: it has been loaded, and the hash is of its unpacked content. `copy`: the same, but its rows are in the
   * table under another file's name. `bytes`: 0.1.0 loaded it, and hashed it without unpacking.
   */
  kind: "content" | "copy" | "bytes";
  /** When this content was first seen. Default: now. */
  seenAt?: Date;
}

/** `sha256` has the file's kind and a colon in front of the hash, except where 0.1.0 wrote it. */
export const FILES = new StateTable("files", {
  table_name: "text",
  path: "text",
  version: "text",
  sha256: "text",
  seen_at: "timestamptz",
});

export async function readLoadedFiles(store: Store, table: string): Promise<Map<string, LoadedFile>> {
  const rows = await FILES.select(store, { table_name: table });
  return new Map(
    rows.map(({ path = "", version = "", sha256: stored = "", seen_at: seenAt }) => {
      const [sha256 = "", kind = "bytes"] = stored.split(":").reverse();
      return [path, { path, version, sha256, kind: kind as LoadedFile["kind"], seenAt }];
    }),
  );
}

/** Writes `files` in place of the entries of `replaced`, or of all that the table has. */
export async function recordFiles(
  store: Store,
  table: string,
  files: readonly LoadedFile[],
  now: Date,
  replaced: readonly string[] | "all",
): Promise<void> {
  if (replaced === "all") await FILES.delete(store, { table_name: table });
  else if (replaced.length > 0) {
    const paths = replaced.map((path) => store.dialect.literal(path, TEXT)).join(", ");
    await FILES.delete(store, { table_name: table }, `path IN (${paths})`);
  }
  await FILES.insert(
    store,
    ...files.map(({ path, version, sha256, kind, seenAt = now }) => ({
      table_name: table,
      path,
      version,
      sha256: `${kind}:${sha256}`,
      seen_at: seenAt,
    })),
  );
}
