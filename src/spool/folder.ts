import { randomBytes } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf } from "../errors.ts";
import { isOrphan, ownerTag } from "../system/owner.ts";
import { ABANDONED_MS, type Draft, type SpoolStore } from "./store.ts";

const [DRAFT, REMOVED] = [".draft-", ".removed-"];

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
}

/** Makes a folder's list of entries durable. Windows can neither do that nor needs it. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

/** A folder per capture. It is written under a hidden name, and renamed once every byte is on disk. */
export class FolderStore implements SpoolStore {
  private readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  locate(id: string): string {
    return join(this.root, id);
  }

  async begin(id: string): Promise<Draft> {
    const draft = this.locate(DRAFT + ownerTag() + id);
    // Captures hold the source's rows, so other users of the machine may not read them.
    const firstCreated = (await mkdir(draft, { recursive: true, mode: 0o700 })) ?? draft;
    return {
      put: (file, bytes) => writeFile(join(draft, file), bytes, { flush: true, mode: 0o600 }),
      commit: async () => {
        await syncFolder(draft);
        await rename(draft, this.locate(id));
        for (let path = draft; path.length >= firstCreated.length; path = dirname(path))
          await syncFolder(dirname(path));
      },
      discard: () => rm(draft, { recursive: true, force: true }),
    };
  }

  async ids(): Promise<string[]> {
    const entries = (await readdir(this.root, { withFileTypes: true }).catch(unlessMissing)) ?? [];
    return entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith(".")).map(({ name }) => name);
  }

  get(id: string, file: string): Promise<Buffer | undefined> {
    return readFile(join(this.locate(id), file)).catch(unlessMissing);
  }

  async remove(id: string): Promise<void> {
    // A capture that was half deleted would look damaged.
    await rename(this.locate(id), this.locate(REMOVED + id)).catch(unlessMissing);
    await rm(this.locate(REMOVED + id), { recursive: true, force: true });
  }

  readNote(name: string): Promise<Buffer | undefined> {
    return readFile(this.locate(name)).catch(unlessMissing);
  }

  async writeNote(name: string, bytes: Buffer | undefined): Promise<void> {
    if (!bytes) return rm(this.locate(name), { force: true });
    const draft = this.locate(DRAFT + ownerTag() + randomBytes(4).toString("hex") + name);
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    await writeFile(draft, bytes, { flush: true, mode: 0o600 });
    await rename(draft, this.locate(name));
  }

  async sweep(): Promise<void> {
    for (const name of (await readdir(this.root).catch(unlessMissing)) ?? []) {
      const changed = name.startsWith(DRAFT) && (await stat(this.locate(name)).catch(unlessMissing))?.mtimeMs;
      if (name.startsWith(REMOVED) || (changed && (isOrphan(name) || Date.now() - changed > ABANDONED_MS))) {
        await rm(this.locate(name), { recursive: true, force: true });
      }
    }
  }
}
