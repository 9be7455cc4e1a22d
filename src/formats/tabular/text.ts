import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { codeOf } from "../../errors.ts";
import { FileProblem } from "./cells.ts";

/** The label by which TextDecoder knows an encoding. Its shift_jis is Windows' CP932. */
export const encodingLabel = (name: string): string =>
  name.replace(/^cp932$/i, "shift_jis").replace(/^utf-?8-sig$/i, "utf-8");

/** The encoding of the text that starts with `head`. A byte order mark wins over what the config says. */
export const encodingOf = (head: Buffer, stated = "utf-8"): string => getBOMEncoding(head) ?? stated;

function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}

export function notInEncoding(line: number, encoding: string): FileProblem {
  return new FileProblem(
    line,
    `its bytes are not valid ${encoding}. Set \`encoding\` to the file's own, such as shift_jis, windows-1252 or utf-16le.`,
  );
}

/** A file's bytes as text, less a byte order mark. */
export async function* decodeText(chunks: AsyncIterable<Buffer> | Buffer[], encoding = "utf-8"): AsyncIterable<string> {
  const decoder = new TextDecoder(encodingLabel(encoding), { fatal: true });
  let line = 1;
  const decode = (chunk?: Buffer): string => {
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      line += countLines(text);
      return text;
    } catch (error) {
      if (codeOf(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
      const [before = ""] = new TextDecoder(decoder.encoding).decode(chunk).split(/(?<!^.{0,2})\uFFFD/s);
      throw notInEncoding(line + countLines(before), decoder.encoding);
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}

const BYTE_ORDER_MARK = Buffer.from("\uFEFF");

/** A file's text as UTF-8 bytes. Those of a UTF-8 file are passed on as they are: each value is checked as it is written. */
export async function* utf8Bytes(chunks: AsyncIterable<Buffer>, encoding = "utf-8"): AsyncIterable<Buffer> {
  if (encoding !== "utf-8") for await (const text of decodeText(chunks, encoding)) yield Buffer.from(text);
  else {
    let first = true;
    for await (const chunk of chunks) {
      yield first && BYTE_ORDER_MARK.equals(chunk.subarray(0, 3)) ? chunk.subarray(3) : chunk;
      first = false;
    }
  }
}
