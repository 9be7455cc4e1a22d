import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import yauzl from "yauzl";
import { messageOf } from "../../errors.ts";
import { FileProblem } from "./cells.ts";

/** An open zip archive. */
export class Zip {
  private readonly zip: yauzl.ZipFile;
  readonly entries: yauzl.Entry[] = [];

  private constructor(zip: yauzl.ZipFile) {
    this.zip = zip;
  }

  /** It needs its `close`. */
  static async open(path: string): Promise<Zip> {
    const file = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(path, { autoClose: false });
    const zip = new Zip(file);
    await new Promise((resolve, reject) =>
      file
        .on("entry", (entry) => zip.entries.push(entry))
        .on("end", resolve)
        .on("error", reject),
    ).catch((error) => {
      zip.close();
      throw error;
    });
    return zip;
  }

  async *read(entry: yauzl.Entry): AsyncIterable<Buffer> {
    const open = promisify<yauzl.Entry, NodeJS.ReadableStream>(this.zip.openReadStream.bind(this.zip));
    let checksum = 0;
    for await (const chunk of (await open(entry)) as AsyncIterable<Buffer>) {
      checksum = crc32(chunk, checksum);
      yield chunk;
    }
    if (checksum !== entry.crc32) throw new Error(`${entry.fileName} fails its checksum`);
  }

  close(): void {
    this.zip.close();
  }
}

/** Folders, and what macOS and Windows add to an archive. */
const NO_FILE = /\/$|(^|\/)(\.|__MACOSX\/|Thumbs\.db$)/;

/** The one file in a zip. Undefined where the zip is a workbook. */
export async function onlyFileIn(
  path: string,
  name: string,
): Promise<{ name: string; bytes(): AsyncIterable<Buffer> } | undefined> {
  const damaged = (error: unknown): FileProblem =>
    new FileProblem(
      undefined,
      `its zip data cannot be read (${messageOf(error)}). Have it sent again, without a password.`,
    );
  // The reader of workbooks has its own words for a damaged one.
  const zip = await Zip.open(path).catch((error) =>
    /\.xls[xm]$/i.test(name) ? undefined : Promise.reject(damaged(error)),
  );
  zip?.close();
  if (!zip || zip.entries.some(({ fileName }) => fileName.toLowerCase() === "_rels/.rels")) return undefined;
  const files = zip.entries.filter(({ fileName }) => !NO_FILE.test(fileName));
  const [only] = files;
  if (!only || files.length > 1) {
    const names = files.slice(0, 5).map(({ fileName }) => ` ${fileName}`);
    throw new FileProblem(
      undefined,
      `it is a zip of ${files.length} files:${names}. Only a zip of one is read, so unpack it.`,
    );
  }
  async function* bytes(entry: yauzl.Entry): AsyncIterable<Buffer> {
    const again = await Zip.open(path).catch((error) => Promise.reject(damaged(error)));
    try {
      yield* again.read(entry);
    } catch (error) {
      throw damaged(error);
    } finally {
      again.close();
    }
  }
  return { name: only.fileName, bytes: () => bytes(only) };
}
