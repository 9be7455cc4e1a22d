import { createReadStream, createWriteStream, statSync } from "node:fs";
import { mkdtemp, readdir, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Bucket } from "../../aws/bucket.ts";
import { pathIn } from "../../config/urls.ts";
import { codeOf, KakehiError } from "../../errors.ts";
import { PART_BYTES } from "../../formats/part.ts";
import { isOrphan, ownerTag } from "../../system/owner.ts";
import { unreachable } from "../network/errors.ts";
import type { SourceFile, SourceOptions } from "../source.ts";

/** Where a source's files lie. */
export interface FileStore {
  /** The files under `folder`, at most `depth` folders down, in any order. It need not look where `enters` is false. */
  list(folder: string, depth: number, enters?: (folder: string) => boolean): Promise<SourceFile[]>;
  /** Fails if the file is no longer as it was listed, at the start or at the end. */
  read(file: SourceFile): AsyncIterable<Buffer>;
  /** What the source is called, and whether it is one file and no folder. */
  readonly root: { name: string; isFile: boolean };
  /** The file's own place on this machine, if it has one. */
  localPath?(file: SourceFile): string;
}

const changed = ({ path }: SourceFile): KakehiError =>
  new KakehiError("source", `${path} changed while it was being read. Run again once it has been written in full.`, {
    transient: true,
  });

class FolderFiles implements FileStore {
  readonly root: FileStore["root"];
  private readonly folder: string;
  /** Where the URL names one file. */
  private readonly only: string | undefined;

  constructor(path: string) {
    const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
    this.root = { name: basename(path), isFile: isFile === true };
    this.folder = isFile ? dirname(path) : path;
    this.only = isFile ? basename(path) : undefined;
  }

  private async entry(path: string): Promise<SourceFile | "folder" | undefined> {
    const found = await stat(join(this.folder, path)).catch((error) =>
      /^ENO(ENT|TDIR)$/.test(codeOf(error)) ? undefined : Promise.reject(error),
    );
    if (found?.isDirectory()) return "folder";
    // A copy can keep the size and the time of the file that it replaces, but not the time of the change itself.
    return found?.isFile() ? { path, version: `${found.size} ${found.mtimeMs} ${found.ctimeMs}` } : undefined;
  }

  async list(folder: string, depth: number, enters?: (folder: string) => boolean): Promise<SourceFile[]> {
    if ((await this.entry("")) !== "folder")
      throw unreachable(
        `there is no folder or file at ${this.folder}`,
        "Check the path in the source's URL.",
        "source",
      );
    const names = this.only
      ? [this.only]
      : (await this.entry(folder)) === "folder"
        ? await readdir(join(this.folder, folder))
        : [];
    const found = names
      .filter((name) => name[0] !== ".")
      .map(async (name) => {
        const path = folder ? `${folder}/${name}` : name;
        const entry = await this.entry(path);
        return entry === "folder"
          ? depth > 0 && enters?.(path) !== false
            ? this.list(path, depth - 1, enters)
            : []
          : (entry ?? []);
      });
    return (await Promise.all(found)).flat();
  }

  localPath({ path }: SourceFile): string {
    return join(this.folder, path);
  }

  async *read(file: SourceFile): AsyncIterable<Buffer> {
    const check = async (): Promise<void> => {
      if (((await this.entry(file.path)) as SourceFile | undefined)?.version !== file.version) throw changed(file);
    };
    await check();
    // A part's worth of memory for each of many small files would cost more than reading them.
    const highWaterMark = Math.min(Number.parseInt(file.version, 10) + 1, PART_BYTES);
    yield* createReadStream(this.localPath(file), { highWaterMark });
    await check();
  }
}

class S3Files implements FileStore {
  readonly root: FileStore["root"];
  private readonly bucket: Bucket;

  constructor(bucket: Bucket) {
    this.root = { name: basename(bucket.url("")), isFile: false };
    this.bucket = bucket;
  }

  async list(folder: string, depth: number): Promise<SourceFile[]> {
    const { objects } = await this.bucket.list(folder && `${folder}/`, depth === 0);
    return objects
      .filter(({ key }) => !/(^|\/)(\.|$)/.test(key))
      .map(({ key, etag }) => ({ path: key, version: etag }));
  }

  async *read(file: SourceFile): AsyncIterable<Buffer> {
    const stream: Readable | undefined = await this.bucket.stream(file.path, file.version);
    if (!stream) throw changed(file);
    yield* stream;
  }
}

export function openStore({ url, folder, region, signal }: SourceOptions): FileStore {
  return url.startsWith("s3:")
    ? new S3Files(new Bucket(url, region, signal))
    : new FolderFiles(resolve(folder, pathIn(url)));
}

const SCRATCH = "kakehi-files-";

/** A private temporary folder, made at first use. */
export class Scratch {
  private folder: Promise<string> | undefined;
  private made = 0;
  private readonly saved = new Map<string, string>();

  /** It first removes those of processes that were killed. */
  private async create(): Promise<string> {
    const orphans = (await readdir(tmpdir())).filter((name) => name.startsWith(SCRATCH) && isOrphan(name));
    await Promise.allSettled(orphans.map((name) => rm(join(tmpdir(), name), { recursive: true })));
    return mkdtemp(join(tmpdir(), SCRATCH + ownerTag()));
  }

  async newPath(): Promise<string> {
    this.folder ??= this.create();
    return join(await this.folder, String(this.made++));
  }

  /** A file with these bytes. They are fetched once for each `key`. */
  async save(key: string, bytes: () => AsyncIterable<Buffer>): Promise<string> {
    const path = this.saved.get(key) ?? (await this.newPath());
    if (!this.saved.has(key)) await pipeline(bytes(), createWriteStream(path));
    this.saved.set(key, path);
    return path;
  }

  async close(): Promise<void> {
    if (this.folder) await rm(await this.folder, { recursive: true, force: true });
  }
}
