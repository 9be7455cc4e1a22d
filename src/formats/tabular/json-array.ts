import { isUtf8 } from "node:buffer";
import { FileProblem, MAX_RECORD_BYTES, type Records } from "./cells.ts";
import { isBlank, ObjectScanner } from "./json-object.ts";
import { notInEncoding } from "./text.ts";

const [LF, QUOTE, BACKSLASH, OPEN, CLOSE] = [0x0a, 0x22, 0x5c, 0x7b, 0x7d];

const ADVICE = "The file must hold one array of objects.";

/** By what came last outside the objects, what may come next. */
const FOLLOWERS: Record<string, string> = { "": "[", "[": "{]", "{": ",]", ",": "{", "]": "" };

/** The objects of one JSON array, however its lines are broken. Only one of them is in memory at a time. */
export function jsonArrayRecords(open: () => AsyncIterable<Buffer>, fields: Map<string, number>): Records {
  return async function* (take) {
    const scanner = new ObjectScanner(fields, ADVICE);
    let [line, firstLine, depth, last] = [1, 1, 0, ""];
    let [inString, escaped] = [false, false];
    let [pieces, size]: [Buffer[], number] = [[], 0];
    const outside = (byte: number): void => {
      const character = String.fromCharCode(byte);
      if (!FOLLOWERS[last]?.includes(character)) {
        const why = last === "]" ? "something follows it" : "an element is no object";
        throw new FileProblem(line, `it is not a JSON array that can be read (${why}). ${ADVICE}`);
      }
      last = character;
    };
    const read = (object: Buffer): void => {
      if (!isUtf8(object)) throw notInEncoding(firstLine, "utf-8");
      const cells = scanner.read(object, 0, object.length, firstLine);
      if (cells) take(cells);
    };
    const scan = (chunk: Buffer): void => {
      let start = 0;
      for (let at = 0; at < chunk.length; at++) {
        const byte = chunk[at] as number;
        if (byte === LF) line++;
        if (inString) {
          inString = escaped || byte !== QUOTE;
          escaped = !escaped && byte === BACKSLASH;
        } else if (depth === 0) {
          if (!isBlank(byte)) outside(byte);
          if (byte === OPEN) [start, firstLine, depth] = [at, line, 1];
        } else if (byte === QUOTE) inString = true;
        else if (byte === OPEN) depth++;
        else if (byte === CLOSE && --depth === 0) {
          const end = chunk.subarray(start, at + 1);
          read(size > 0 ? Buffer.concat([...pieces, end]) : end);
          if (size > 0) [pieces, size] = [[], 0];
        }
      }
      if (depth === 0) return;
      pieces.push(chunk.subarray(start));
      size += chunk.length - start;
      if (size > MAX_RECORD_BYTES)
        throw new FileProblem(
          firstLine,
          `the object is longer than the limit of ${MAX_RECORD_BYTES >> 20} MB. Split it.`,
        );
    };
    for await (const chunk of open()) yield scan(chunk);
    if (last !== "]") throw new FileProblem(line, "its JSON array is cut off. Have it sent again.");
  };
}
