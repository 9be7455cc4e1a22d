import { decodeXML } from "entities/decode";
import { Parser } from "saxen";
import type yauzl from "yauzl";
import { messageOf } from "../../errors.ts";
import { FileProblem } from "./cells.ts";
import { Zip } from "./zip.ts";

/** What is told of an XML document, with its names less their prefixes. */
export interface Listener {
  open(name: string, attributes: () => Record<string, string>): void;
  close?(name: string): void;
  text?(text: string): void;
}

/** Excel's own limit for a cell is 32,767 characters. The parser reads an unfinished text again with each chunk. */
const MAX_TEXT_BYTES = 4 << 20;

/** For the parts of a workbook that are held in memory, which its sheets are not. */
const MAX_HELD_BYTES = 500e6;

export const damaged = (error: unknown): FileProblem =>
  error instanceof FileProblem
    ? error
    : new FileProblem(
        undefined,
        `it is not a whole xlsx workbook (${messageOf(error)}). Save it again as xlsx, without a password.`,
      );

const localName = (name: string): string => name.slice(name.indexOf(":") + 1);

/** The zip archive of XML documents that a workbook is. */
export class Archive {
  private readonly zip: Zip;
  /** By name in lower case, as the format does not tell cases apart. */
  private readonly entries: Map<string, yauzl.Entry>;

  private constructor(zip: Zip) {
    this.zip = zip;
    this.entries = new Map(zip.entries.map((entry) => [entry.fileName.toLowerCase(), entry]));
  }

  /** It needs its `close`. */
  static async open(path: string): Promise<Archive> {
    return new Archive(await Zip.open(path));
  }

  private entry(name: string): yauzl.Entry {
    const entry = this.entries.get(name.toLowerCase());
    if (!entry) throw damaged(`${name} is missing`);
    return entry;
  }

  /** Refuses by the size that the archive states. `scan` has the entry prove that it is no larger. */
  requireRoomFor(name: string): void {
    if (this.entry(name).uncompressedSize > MAX_HELD_BYTES) {
      const problem = `unpacked, its ${name} is larger than the limit of ${MAX_HELD_BYTES / 1e6} MB. Save it as CSV.`;
      throw new FileProblem(undefined, problem);
    }
  }

  /** Reads a document to `listener`, and yields after each chunk of it. */
  async *scan(name: string, listener: Listener): AsyncGenerator<void> {
    const entry = this.entry(name);
    const [parser, decoder] = [new Parser(), new TextDecoder("utf-8", { fatal: true })];
    let sinceTag = 0;
    parser.on("openTag", (tag, attributes) => {
      sinceTag = 0;
      listener.open(localName(tag), attributes);
    });
    parser.on("closeTag", (tag) => listener.close?.(localName(tag)));
    // The parser's own decoding garbles a character beyond U+FFFF, and it leaves line ends as they are written.
    parser.on("text", (text) => listener.text?.(/[&\r]/.test(text) ? decodeXML(text.replace(/\r\n?/g, "\n")) : text));
    parser.on("cdata", (text) => listener.text?.(text));
    try {
      for await (const chunk of this.zip.read(entry)) {
        sinceTag += chunk.length;
        if (sinceTag > MAX_TEXT_BYTES)
          throw new FileProblem(
            undefined,
            `a cell is larger than the limit of ${MAX_TEXT_BYTES >> 20} MB. Save it as CSV.`,
          );
        parser.write(decoder.decode(chunk, { stream: true }));
        yield;
      }
      parser.end();
    } catch (error) {
      throw damaged(error);
    }
    yield;
  }

  /** The attributes of the elements of a document that have one of `names`, in order. */
  async elements(name: string, ...names: string[]): Promise<[name: string, attributes: Record<string, string>][]> {
    this.requireRoomFor(name);
    const found: [string, Record<string, string>][] = [];
    const open: Listener["open"] = (tag, attributes) => {
      if (!names.includes(tag)) return;
      found.push([
        tag,
        Object.fromEntries(Object.entries(attributes()).map(([key, text]) => [localName(key), decodeXML(text)])),
      ]);
    };
    for await (const _ of this.scan(name, { open }));
    return found;
  }

  close(): void {
    this.zip.close();
  }
}
