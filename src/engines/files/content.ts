import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { codeOf, KakehiError, messageOf } from "../../errors.ts";
import { FileProblem } from "../../formats/tabular/cells.ts";
import { withoutPacking } from "../../model/file-names.ts";
import type { Fingerprint, SourceFile } from "../source.ts";
import type { FileStore, Scratch } from "./store.ts";

export interface Shelf {
  store: FileStore;
  scratch: Scratch;
}

interface Bytes {
  /** The file's name, or that of the one file in it. */
  name: string;
  bytes(): AsyncIterable<Buffer>;
  /** For a format that is not read from start to end. */
  onDisk(): Promise<string>;
}

/** What a file holds, out of its gzip or zip. */
export interface Content extends Bytes {
  /** The usual extension of the binary format that its first bytes show. Undefined for text. */
  binary: string | undefined;
  head: Buffer;
  /** `head` is all of it. */
  whole: boolean;
}

const HEAD_BYTES = 1 << 17;

/** A zip in a gzip is plausible. An archive that holds itself must come to an end. */
const MOST_LAYERS = 3;

/** The signatures of other formats are so short that text can start with them, as `BMI,age` does with a bitmap's. */
const BINARY = /^(gz|zip|xls[xm]|parquet|cfb|ods|docx|pdf|bz2|xz|zst|lz4|7z|rar|tar|sqlite|avro|arrow|png|jpg)$/;

/** A failure while reading `file`, with the file's name and the line in front. */
export function inFile({ path }: SourceFile, error: unknown): unknown {
  if (error instanceof FileProblem) return error.in(path);
  if (error instanceof KakehiError || codeOf(error) === "" || (error as Error).name === "AbortError") return error;
  if (codeOf(error).startsWith("Z_"))
    return new KakehiError(
      "data",
      `${path}: its gzip data is cut off or damaged (${messageOf(error)}). Have it sent again.`,
    );
  return new KakehiError("source", `cannot read ${path}: ${messageOf(error)}.`, {
    cause: error,
    transient: codeOf(error) === "ECONNRESET",
  });
}

async function headOf(chunks: AsyncIterable<Buffer>): Promise<Pick<Content, "head" | "whole">> {
  const read: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    read.push(chunk);
    size += chunk.length;
    if (size > HEAD_BYTES) break;
  }
  return { head: Buffer.concat(read, Math.min(size, HEAD_BYTES)), whole: size <= HEAD_BYTES };
}

async function binaryFormat(head: Buffer): Promise<string | undefined> {
  const lines = head.subarray(0, head.lastIndexOf(0x0a) + 1 || undefined);
  // Plain text need not wait for the library to load.
  if (isUtf8(lines) && !lines.includes(0) && !/^%PDF/.test(head.toString("latin1", 0, 4))) return undefined;
  const found = await (await import("file-type/core")).fileTypeFromBuffer(head.subarray(0, 512)).catch(() => undefined);
  const format = found?.ext.replace("tar.gz", "gz");
  return format && BINARY.test(format) ? format : undefined;
}

/** A file's content. Its first bytes say how it is packed, whatever its name does. */
export async function openContent({ store, scratch }: Shelf, file: SourceFile): Promise<Content> {
  const streamed = (name: string, bytes: Bytes["bytes"], depth: number): Bytes => ({
    name,
    bytes,
    onDisk: () => scratch.save(JSON.stringify([file.path, file.version, depth]), bytes),
  });
  let layer = streamed(file.path, () => store.read(file), 0);
  const local = store.localPath?.(file);
  if (local) layer.onDisk = async () => local;
  for (let depth = 1; ; depth++) {
    const outer = layer;
    const start = await headOf(outer.bytes());
    const binary = await binaryFormat(start.head);
    if (depth > MOST_LAYERS || !/^(gz|zip)$/.test(binary ?? "")) return { ...outer, ...start, binary };
    if (binary === "gz") {
      const bytes = (): AsyncIterable<Buffer> =>
        pipeline(outer.bytes(), createGunzip({ chunkSize: 1 << 18 }), () => {});
      layer = streamed(withoutPacking(outer.name), bytes, depth);
      continue;
    }
    const only = await (await import("../../formats/tabular/zip.ts")).onlyFileIn(await outer.onDisk(), outer.name);
    if (!only) return { ...outer, ...start, binary: "xlsx" };
    layer = streamed(only.name, only.bytes, depth);
  }
}

export async function fingerprintOf(chunks: AsyncIterable<Buffer> | Buffer[], limit = Infinity): Promise<Fingerprint> {
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const chunk of chunks) {
    const piece = chunk.subarray(0, Math.min(limit - bytes, chunk.length));
    hash.update(piece);
    bytes += piece.length;
    if (bytes === limit) break;
  }
  return { sha256: hash.digest("hex"), bytes };
}
