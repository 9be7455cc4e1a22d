import { buffer } from "node:stream/consumers";
import type { Bucket } from "../aws/bucket.ts";
import { isOrphan, ownerTag } from "../system/owner.ts";
import { ABANDONED_MS, type Draft, type SpoolStore } from "./store.ts";

const MARKER = ".complete";

/** A prefix per capture. S3 cannot rename, so a capture counts once an empty marker object stands beside it. */
export class S3Store implements SpoolStore {
  private readonly bucket: Bucket;

  constructor(bucket: Bucket) {
    this.bucket = bucket;
  }

  locate(id: string): string {
    return this.bucket.url(id);
  }

  async begin(id: string): Promise<Draft> {
    await this.bucket.put(`${id}/.${ownerTag()}`, Buffer.alloc(0));
    return {
      put: (file, bytes) => this.bucket.put(`${id}/${file}`, bytes),
      commit: () => this.bucket.put(id + MARKER, Buffer.alloc(0)),
      discard: () => this.remove(id),
    };
  }

  async ids(): Promise<string[]> {
    const { objects } = await this.bucket.list("", true);
    return objects.filter(({ key }) => key.endsWith(MARKER)).map(({ key }) => key.slice(0, -MARKER.length));
  }

  get(id: string, file: string): Promise<Buffer | undefined> {
    return this.readNote(`${id}/${file}`);
  }

  async readNote(name: string): Promise<Buffer | undefined> {
    const stream = await this.bucket.stream(name);
    return stream && buffer(stream);
  }

  writeNote(name: string, bytes: Buffer | undefined): Promise<void> {
    return bytes ? this.bucket.put(name, bytes) : this.bucket.remove([name]);
  }

  async remove(id: string): Promise<void> {
    await this.bucket.remove([id + MARKER]);
    await this.bucket.removeFolder(id);
  }

  async sweep(): Promise<void> {
    const { objects: markers, folders } = await this.bucket.list("", true);
    const complete = new Set(markers.map(({ key }) => key));
    // The prefix may hold other things than captures.
    for (const id of folders.filter((name) => /@\d+-[\da-f]{8}$/.test(name) && !complete.has(name + MARKER))) {
      const { objects } = await this.bucket.list(`${id}/`);
      const old = objects.every(({ changed }) => Date.now() - +changed > ABANDONED_MS);
      // Its writer may have finished it, and ended, since the markers were listed.
      if ((old || objects.some(({ key }) => isOrphan(key.slice(id.length)))) && !(await this.readNote(id + MARKER)))
        await this.bucket.removeFolder(id);
    }
  }
}
