import { messageOf } from "../../errors.ts";
import { ABSENT, BARE, Cells, FileProblem, MAX_COLUMNS, NESTED, STRING, tooWide } from "./cells.ts";

const [TAB, LF, CR, SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [0x09, 0x0a, 0x0d, 0x20, 0x22, 0x2c, 0x3a, 0x5c];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN, CLOSE, LETTER_N] = [0x5b, 0x5d, 0x7b, 0x7d, 0x6e];

export const isBlank = (byte: number): boolean =>
  byte <= SPACE && (byte === SPACE || byte === TAB || byte === LF || byte === CR);

const SCALAR = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;

/**
 * Finds the values of a line's object where they lie. JSON.parse would round numbers, and a library that keeps their
 * digits takes ten times as long. Escapes and whatever is nested are still left to JSON.parse.
 */
export class ObjectScanner {
  private readonly fields: Map<string, number>;
  private readonly cells = new Cells();
  /** By place in the last object, its key as written and that key's field. Lines mostly repeat them. */
  private readonly lastKeys: { written: Buffer; field: number }[] = [];
  /** By field, the number of the last object that had it. */
  private readonly seenOn = new Float64Array(MAX_COLUMNS);
  private objects = 0;
  private readonly advice: string;
  private end = 0;
  /** The last string had a backslash. */
  private escaped = false;

  constructor(
    fields: Map<string, number>,
    advice = "Each line must hold one whole object, or the file one array of them.",
  ) {
    this.advice = advice;
    this.fields = fields;
  }

  private fail(why: string): never {
    throw new FileProblem(this.cells.line, `it is not JSON (${why}). ${this.advice}`);
  }

  private skipBlanks(data: Buffer, from: number): number {
    let at = from;
    while (at < this.end && isBlank(data[at] as number)) at++;
    return at;
  }

  /** Passes `byte` and the blanks after it. */
  private expect(data: Buffer, at: number, byte: number): number {
    if (at >= this.end || data[at] !== byte) {
      const [found] = data.toString("utf8", at, Math.min(at + 4, this.end));
      this.fail(
        found
          ? `a ${found} stands where a ${String.fromCharCode(byte)} should`
          : `a ${String.fromCharCode(byte)} is missing`,
      );
    }
    return this.skipBlanks(data, at + 1);
  }

  /** Just past the string that opens at `open`. */
  private stringEnd(data: Buffer, open: number): number {
    this.escaped = false;
    for (let at = open + 1, end = this.end; at < end; at++) {
      const byte = data[at] as number;
      if (byte === QUOTE) return at + 1;
      if (byte < SPACE) this.fail("a string holds a control character");
      if (byte !== BACKSLASH) continue;
      this.escaped = true;
      at++;
    }
    return this.fail("a string is never closed");
  }

  private parse(data: Buffer, start: number, end: number): unknown {
    try {
      return JSON.parse(data.toString("utf8", start, end));
    } catch (error) {
      return this.fail(messageOf(error));
    }
  }

  /** The field of the key at `at`, which is an object's key number `place`. */
  private key(data: Buffer, at: number, place: number): { written: Buffer; field: number } {
    const last = this.lastKeys[place];
    let same = 0;
    while (last && same < last.written.length && data[at + same] === last.written[same]) same++;
    if (last && same === last.written.length) return last;
    this.expect(data, at, QUOTE);
    const end = this.stringEnd(data, at);
    const name = this.parse(data, at, end) as string;
    if (!this.fields.has(name) && this.fields.size === MAX_COLUMNS) throw tooWide(this.cells.line);
    if (!this.fields.has(name)) this.fields.set(name, this.fields.size);
    this.lastKeys[place] = { written: Buffer.from(data.subarray(at, end)), field: this.fields.get(name) as number };
    return this.lastKeys[place];
  }

  /** Just past the array or object at `start`. */
  private nestedEnd(data: Buffer, start: number): number {
    for (let at = start, depth = 0; at < this.end; ) {
      const byte = data[at];
      at = byte === QUOTE ? this.stringEnd(data, at) : at + 1;
      if (byte === OPEN || byte === OPEN_ARRAY) depth++;
      else if ((byte === CLOSE || byte === CLOSE_ARRAY) && --depth === 0) return at;
    }
    return this.fail("a bracket is never closed");
  }

  /** Puts the value at `start` into its cell, and returns its end. */
  private value(data: Buffer, start: number, field: number): number {
    const { starts, ends, marks } = this.cells;
    const first = data[start];
    let end = start;
    starts[field] = start;
    if (first === QUOTE) {
      end = this.stringEnd(data, start);
      starts[field] = start + 1;
      // What it spells is never longer than it is.
      ends[field] = this.escaped ? start + 1 + data.write(this.parse(data, start, end) as string, start + 1) : end - 1;
      marks[field] = STRING;
    } else if (first === OPEN || first === OPEN_ARRAY) {
      end = this.nestedEnd(data, start);
      this.parse(data, start, end);
      ends[field] = end;
      marks[field] = NESTED;
    } else {
      while (end < this.end && data[end] !== COMMA && data[end] !== CLOSE && (data[end] as number) > SPACE) end++;
      if (!SCALAR.test(data.toString("latin1", start, end)))
        this.fail(
          end > start
            ? `${data.toString("utf8", start, Math.min(end, start + 20))} is no JSON value`
            : "a value is missing",
        );
      ends[field] = first === LETTER_N ? start : end;
      marks[field] = first === LETTER_N ? ABSENT : BARE;
    }
    return end;
  }

  /** Undefined for a blank line. The line's bytes may be written over. */
  read(data: Buffer, start: number, end: number, line: number): Cells | undefined {
    const { cells, seenOn } = this;
    this.end = end;
    cells.data = data;
    cells.line = line;
    const object = ++this.objects;
    let at = this.skipBlanks(data, start);
    if (at === end) return undefined;
    at = this.expect(data, at, OPEN);
    for (let place = 0; data[at] !== CLOSE; place++) {
      if (place > 0) at = this.expect(data, at, COMMA);
      const { written, field } = this.key(data, at, place);
      if (seenOn[field] === object) this.fail(`it has the key ${written} twice`);
      seenOn[field] = object;
      at = this.expect(data, this.skipBlanks(data, at + written.length), COLON);
      at = this.skipBlanks(data, this.value(data, at, field));
    }
    if (this.expect(data, at, CLOSE) < end) this.fail("something follows the object");
    cells.count = this.fields.size;
    for (let field = 0; field < cells.count; field++) {
      if (seenOn[field] === object) continue;
      cells.marks[field] = ABSENT;
      cells.starts[field] = cells.ends[field] = start;
    }
    return cells;
  }
}
