import { codeOf } from "../../errors.ts";
import { FileProblem } from "./cells.ts";

/** The label by which TextDecoder knows an encoding. Its shift_jis is Windows' CP932. */
export const encodingLabel = (name: string): string =>
  name.replace(/^cp932$/i, "shift_jis").replace(/^utf-?8-sig$/i, "utf-8");

function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}

/** A file's bytes as text, less a byte order mark. */
export async function* decodeText(chunks: AsyncIterable<Buffer>, encoding = "utf-8"): AsyncIterable<string> {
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
      const fix = "Set `encoding` to the file's own, such as shift_jis, windows-1252 or utf-16le.";
      throw new FileProblem(line + countLines(before), `its bytes are not valid ${decoder.encoding}. ${fix}`);
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}
