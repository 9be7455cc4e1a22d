import type { Slot } from "../model/slots.ts";
import type { CapturedFile } from "../spool/manifest.ts";
import { StateTable, type Store } from "./store.ts";

export const DATED_FILES = new StateTable("dated_files", {
  table_name: "text",
  slot: "text",
  path: "text",
  version: "text",
  sha256: "text",
  bytes: "int64",
});

/** By slot, the files that it was captured from. */
export async function readDatedFiles(store: Store, table: string): Promise<Map<Slot, CapturedFile[]>> {
  const slots = new Map<Slot, CapturedFile[]>();
  for (const { slot = "", path, version, sha256, bytes } of await DATED_FILES.select(store, { table_name: table }))
    slots.set(slot, [...(slots.get(slot) ?? []), { path, version, sha256, bytes } as CapturedFile]);
  return slots;
}

export async function recordDatedFiles(
  store: Store,
  table: string,
  slot: Slot,
  files: readonly CapturedFile[],
): Promise<void> {
  await DATED_FILES.delete(store, { table_name: table, slot });
  await DATED_FILES.insert(
    store,
    ...files.map(({ path, version, sha256, bytes }) => ({ table_name: table, slot, path, version, sha256, bytes })),
  );
}
