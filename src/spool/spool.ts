import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { Config } from "../config/load.ts";
import { codeOf, KakehiError, messageOf } from "../errors.ts";
import { PART_BYTES, type Parts } from "../formats/part.ts";
import { fitName } from "../model/names.ts";
import { slotDigits } from "../model/slots.ts";
import { decodeManifest, encodeManifest, type Manifest, sha256 } from "./manifest.ts";
import type { SpoolStore } from "./store.ts";

const MANIFEST = "manifest.json";

/** Parts being compressed and written at once, on other threads. */
const WRITES_AT_ONCE = 4;

export interface SpooledCapture {
  id: string;
  manifest: Manifest;
}

export interface SpoolListing {
  /** Oldest slot first; within a slot, in the order of capture. */
  captures: SpooledCapture[];
  /** Those whose manifest cannot be used. `belongsTo` tells from the id alone. */
  unreadable: { belongsTo(table: string): boolean; error: KakehiError }[];
}

/** Safe as a file name and as an object key, whatever the table is called. */
function idPrefix(schema: string, table: string): string {
  return `${fitName(`${schema}.${table}`.replace(/[^\p{L}\p{N}_.-]|^\./gu, "_"), "", 120)}@`;
}

/** Captures that wait for the warehouse. Nothing here is deleted but by `remove`. */
export class Spool {
  private readonly store: SpoolStore;
  private readonly schema: string;
  private readonly config: Config;

  constructor(store: SpoolStore, config: Config) {
    this.store = store;
    this.schema = config.schemas.original;
    this.config = config;
  }

  /** Runs a call on the store, and words its failure. */
  private async attempt<T>(verb: string, call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (cause) {
      const fix = codeOf(cause) === "ENOSPC" ? "The disk is full: free some space" : "Mend that";
      const message = `cannot ${verb} the spool at ${this.store.locate("")}: ${messageOf(cause).replace(/\.$/, "")}. ${fix}, or point \`spool\` elsewhere.`;
      throw new KakehiError("spool", message, { cause });
    }
  }

  locate(capture: SpooledCapture): string {
    return this.store.locate(capture.id);
  }

  /** Stores a capture whole, or not at all. */
  async write(header: Omit<Manifest, "parts" | "schema">, parts: Parts): Promise<SpooledCapture> {
    const { name, calendar } = header.table;
    const id = `${idPrefix(this.schema, name)}${slotDigits(header.slot, calendar.every)}-${randomBytes(4).toString("hex")}`;
    const draft = await this.attempt("write", () => this.store.begin(id));
    const writes: Promise<Manifest["parts"][number]>[] = [];
    try {
      for await (const { rows, data } of parts) {
        const file = `${String(writes.length + 1).padStart(6, "0")}.part.gz`;
        const write = this.attempt("write", async () => {
          const bytes = await promisify(gzip)(data, { level: 1, chunkSize: PART_BYTES });
          await draft.put(file, bytes);
          return { file, rows, sha256: sha256(bytes) };
        });
        // Its failure is thrown where it is awaited.
        write.catch(() => {});
        writes.push(write);
        await writes.at(-WRITES_AT_ONCE);
      }
      const manifest = {
        ...header,
        schema: this.schema,
        configFile: this.config.file,
        parts: await Promise.all(writes),
      };
      await this.attempt("write", () => draft.put(MANIFEST, encodeManifest(manifest)).then(draft.commit));
      return { id, manifest };
    } catch (error) {
      await Promise.allSettled(writes);
      await draft.discard().catch(() => {});
      throw error;
    }
  }

  /** Replaces a capture. The old one goes only once the new one is whole. */
  async rewrite(capture: SpooledCapture, manifest: Manifest, parts: Parts): Promise<void> {
    await this.write(manifest, parts);
    await this.remove(capture);
  }

  private damaged(id: string, file: string): KakehiError {
    return new KakehiError(
      "spool",
      `the spooled capture ${this.store.locate(id)} is damaged: ${file} is missing or fails its checksum. It has been ` +
        "left as it is. Restore that file from a backup, or move the capture out of the spool to give up its slot.",
    );
  }

  /** Two configs in one folder share the default spool, and neither may load what is meant for the other's warehouse. */
  private owns({ schema, configFile }: Manifest): boolean {
    const { file, folder } = this.config;
    return (
      schema === this.schema && !(file && configFile && configFile !== file && existsSync(join(folder, configFile)))
    );
  }

  async list(): Promise<SpoolListing> {
    const listing: SpoolListing = { captures: [], unreadable: [] };
    const ids = (): Promise<string[]> => this.attempt("read", () => this.store.ids());
    const manifests = new Map<string, ReturnType<typeof decodeManifest>>();
    for (const id of (await ids()).filter((each) => each.includes("@")))
      manifests.set(id, decodeManifest(await this.attempt("read", () => this.store.get(id, MANIFEST))));
    // A capture whose manifest has gone may have been loaded and removed meanwhile.
    const present = new Set([...manifests.values()].every((each) => each && "slot" in each) ? [] : await ids());
    for (const [id, manifest] of manifests) {
      if (manifest && "slot" in manifest) {
        if (this.owns(manifest)) listing.captures.push({ id, manifest });
      } else if (present.has(id)) {
        const newer = `the spooled capture ${this.store.locate(id)} has format ${manifest?.newerFormat}, from a newer kakehi.`;
        listing.unreadable.push({
          belongsTo: (table) => id.startsWith(idPrefix(this.schema, table)),
          error: manifest
            ? new KakehiError("refused", `${newer} Upgrade kakehi to load it.`)
            : this.damaged(id, MANIFEST),
        });
      }
    }
    const order = ({ manifest }: SpooledCapture): string => `${manifest.slot} ${manifest.capturedAt}`;
    listing.captures.sort((a, b) => (order(a) < order(b) ? -1 : 1));
    return listing;
  }

  async *read({ id, manifest }: SpooledCapture): Parts {
    for (const { file, rows, sha256: checksum } of manifest.parts) {
      const bytes = await this.attempt("read", () => this.store.get(id, file));
      if (!bytes || sha256(bytes) !== checksum) throw this.damaged(id, file);
      yield { rows, data: await promisify(gunzip)(bytes, { chunkSize: PART_BYTES * 1.25 }) };
    }
  }

  remove(capture: SpooledCapture): Promise<void> {
    return this.attempt("clear", () => this.store.remove(capture.id));
  }

  /** What must outlast a run and cannot wait for the warehouse. Each config has its own. */
  private noteName(topic: string): string {
    return `.${idPrefix(this.schema, this.config.file ?? "").slice(0, -1)}.${topic}.json`;
  }

  async recall<T>(topic: string): Promise<T | undefined> {
    return this.attempt("read", async () => {
      const bytes = await this.store.readNote(this.noteName(topic));
      return bytes && JSON.parse(String(bytes));
    });
  }

  remember(topic: string, value: object | undefined): Promise<void> {
    return this.attempt("write", () =>
      this.store.writeNote(this.noteName(topic), value && Buffer.from(JSON.stringify(value))),
    );
  }

  sweep(): Promise<void> {
    return this.attempt("clear", () => this.store.sweep());
  }
}
