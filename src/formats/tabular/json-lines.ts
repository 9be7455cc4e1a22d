import { isLosslessNumber, parse, stringify } from "lossless-json";
import { messageOf } from "../../errors.ts";
import { BARE, type Cell, Cells, FileProblem, MAX_RECORD_BYTES, NESTED, type Records, STRING } from "./cells.ts";

function cellOf(value: unknown): Cell | undefined {
  if (value === null) return undefined;
  if (typeof value === "string") return { text: value, mark: STRING };
  return typeof value === "boolean" || isLosslessNumber(value)
    ? { text: String(value), mark: BARE }
    : { text: stringify(value) as string, mark: NESTED };
}

/** An object per line. Each key is given a field in `fields` when it is first met. Numbers keep their digits. */
export function jsonRecords(open: () => AsyncIterable<string>, fields: Map<string, number>, skip = 0): Records {
  return async function* (take) {
    const cells = new Cells();
    let [rest, line] = ["", 0];
    const read = (text: string): void => {
      if (++line <= skip || !text.trim()) return;
      let object: unknown;
      try {
        object = parse(text);
      } catch (error) {
        throw new FileProblem(line, `it is not JSON (${messageOf(error)}). Each line must hold one whole object.`);
      }
      // The parser would take this key for the object's prototype, and drop its value.
      if (
        typeof object !== "object" ||
        !object ||
        Object.getPrototypeOf(object) !== Object.prototype ||
        /"__proto__"\s*:/.test(text)
      ) {
        throw new FileProblem(line, "it is not a JSON object with ordinary keys. Each line must hold one object.");
      }
      const values: (Cell | undefined)[] = [];
      for (const [key, value] of Object.entries(object)) {
        if (!fields.has(key)) fields.set(key, fields.size);
        values[fields.get(key) as number] = cellOf(value);
      }
      take(cells.fill(values, line));
    };
    for await (const text of open()) {
      // A CR at the very end may be half of a CRLF.
      const lines = text.split(/\r\n|\r(?!$)|\n/);
      lines[0] = rest + lines[0];
      rest = lines.pop() as string;
      lines.forEach(read);
      if (rest.length > MAX_RECORD_BYTES)
        throw new FileProblem(
          line + 1,
          `the line is longer than the limit of ${MAX_RECORD_BYTES >> 20} MB. Put each object on its own line.`,
        );
      yield;
    }
    read(rest);
  };
}
