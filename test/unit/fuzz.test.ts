import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { viewOf } from "../../src/formats/bytes.ts";
import { decodeRows } from "../../src/formats/decode.ts";
import { encoderFor } from "../../src/formats/encode.ts";
import { Misfit } from "../../src/formats/misfit.ts";
import { packingFor, unpacker } from "../../src/formats/packed.ts";
import { PartWriter } from "../../src/formats/part-writer.ts";
import { ABSENT, BARE, FileProblem, STRING, sampleOf } from "../../src/formats/tabular/cells.ts";
import { CsvStream } from "../../src/formats/tabular/csv.ts";
import { withoutFooter } from "../../src/formats/tabular/footer.ts";
import { GUARDS } from "../../src/formats/tabular/inference.ts";
import { jsonArrayRecords } from "../../src/formats/tabular/json-array.ts";
import { jsonRecords } from "../../src/formats/tabular/json-lines.ts";
import { usualCode, writeUsual } from "../../src/formats/usual.ts";
import { parseType } from "../../src/model/types.ts";
import { decodeManifest, encodeManifest } from "../../src/spool/manifest.ts";
import { VALUES } from "../support/values.ts";

const RUNS = Number(process.env.KAKEHI_TEST_FUZZ ?? 5000);

/** An input that takes longer than the limit on all of them fails the test. */
const holds = (...property) =>
  fc.assert(fc.property(...property), {
    seed: 11,
    numRuns: RUNS,
    interruptAfterTimeLimit: 60_000,
    markInterruptAsFailure: true,
  });

const textOf = (letters, maxLength) => fc.string({ unit: fc.constantFrom(...letters), maxLength, size: "max" });

/** What a text arrives as, or null where it is refused. */
function arrives(text, type) {
  const columns = [{ name: "value", type: parseType(type) }];
  const writer = new PartWriter(columns);
  try {
    writer.string(text);
  } catch (error) {
    if (error instanceof Misfit) return null;
    throw error;
  }
  return decodeRows(writer.take(), columns)[0].value;
}

/** A value with one character put in, taken out or changed, or as it is. */
const mutated = (values) =>
  fc
    .tuple(values, fc.nat(40), fc.nat(1), textOf("0123456789-+.:/ eETZ", 1))
    .map(([text, at, cut, added]) => text.slice(0, at) + added + text.slice(at + cut));

const digits = fc.nat(9).chain((most) => fc.nat(10 ** most).map(String));
const point = fc.tuple(fc.constantFrom("", "-"), digits, textOf("0019", 5)).map(([sign, a, b]) => `${sign}${a}.${b}`);
const recent = fc
  .tuple(
    fc.date({ min: new Date("1890-01-01"), max: new Date("2210-01-01"), noInvalidDate: true }),
    fc.nat(999),
    fc.nat(7),
  )
  .map(([date, micros, cut]) => `${date.toISOString().slice(0, 23)}${100 + (micros % 900)}`.slice(0, 26 - cut));
const printed = fc
  .tuple(fc.integer(), fc.integer({ min: 1 }), fc.integer({ min: 14, max: 18 }))
  .map(([a, b, digits]) => (a / b).toPrecision(digits));
const utf8Edges = textOf([..."a\x7f\x80\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0", "\xe7\xad\xa7", "abcd"], 4);

test.each([
  ["text", utf8Edges],
  ["boolean", fc.constantFrom("true", "false", "0", "1")],
  ["smallint", fc.integer({ min: -40_000, max: 40_000 }).map(String)],
  ["integer", digits],
  ["bigint", fc.integer().map(String)],
  ["double", fc.oneof(printed, point, fc.bigInt(2n ** 53n, 2n ** 56n).map(String))],
  ["decimal", point],
  ["decimal(9,3)", point],
  ["date", recent.map((text) => text.slice(0, 10))],
  ["timestamp", recent],
  ["timestamptz", fc.tuple(recent, fc.constantFrom("Z", "+00", "-03:30", "+23:59")).map((both) => both.join(""))],
])("a %s in its usual spelling gets the very bytes that its encoder gives, and passes its guard", (name, values) => {
  const type = parseType(name);
  let quick = 0;
  holds(fc.oneof(values, mutated(values)), fc.boolean(), (text, inferred) => {
    const from = Buffer.from(text, "latin1");
    const [fast, plain] = [Buffer.alloc(100, 1), Buffer.alloc(100, 2)];
    const length = text && writeUsual(usualCode({ type, inferred }), viewOf(from), 0, from.length, viewOf(fast), 0);
    if (length <= 0) return;
    quick++;
    expect(encoderFor(type)(from, 0, from.length, plain, 0)).toBe(length);
    expect(fast.toString("hex", 0, length)).toBe(plain.toString("hex", 0, length));
    if (inferred) expect(GUARDS[type.kind]?.(from, 0, from.length, BARE)).not.toBe(false);
  });
  expect(quick).toBeGreaterThan(RUNS / 50);
});

test("times arrive as Date reads them", () => {
  holds(mutated(VALUES.timestamp), (text) => {
    const value = arrives(text, "timestamp");
    if (value && /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(text))
      expect(Date.parse(`${value.replace(" ", "T")}Z`)).toBe(Date.parse(`${text.replace(" ", "T")}Z`));
  });
});

test.each(Object.keys(VALUES))("a damaged %s is refused, or arrives as a value that survives another trip", (type) => {
  holds(mutated(VALUES[type]), (text) => {
    const value = arrives(text, type);
    if (value !== null) expect(arrives(value, type)).toBe(value);
    if (value !== null && /int|decimal|double/.test(type) && /^[-+\d.e]+$/i.test(text))
      expect(Number(value) + 0).toBe(Number(text) + 0);
  });
});

test("CSV, cut into any chunks, gives the records that csv-parse does, or a clear error", () => {
  const scan = (text, size) => {
    const records = [];
    const stream = new CsvStream(",", (cells) => records.push(sampleOf(cells).cells.map((cell) => cell.text)));
    for (let [bytes, at] = [Buffer.from(text), 0]; at < bytes.length; at += size)
      stream.push(Buffer.from(bytes.subarray(at, at + size)));
    stream.end();
    return records;
  };
  const pieces = ["a", "long value", "在", ",", ",", '"', '""', "\n", "\r\n", "\r", "\t", "\0", "-"];
  holds(textOf(pieces, 14), fc.integer({ min: 1, max: 9 }), (text, size) => {
    const attempt = (read) => {
      try {
        return read();
      } catch (error) {
        return error;
      }
    };
    const own = attempt(() => scan(text, size));
    const theirs = attempt(() => parse(text, { relax_column_count: true, record_delimiter: ["\r\n", "\n", "\r"] }));
    expect(own).toEqual(attempt(() => scan(text, 1000)));
    // csv-parse takes a NUL after a closing quote for the end of its input.
    if (own instanceof Error)
      expect([own instanceof FileProblem, theirs instanceof Error || text.includes('"\0')]).toEqual([true, true]);
    else if (!(theirs instanceof Error)) expect(own).toEqual(theirs);
  });
});

test("JSON Lines, cut into any chunks, give the values that JSON.parse does, or a clear error", async () => {
  const object = fc.dictionary(
    fc.constantFrom("a", "ab", 'é"', "__proto__"),
    fc.jsonValue({ maxDepth: 2, stringUnit: "grapheme" }),
  );
  const spaced = fc
    .tuple(object, fc.boolean())
    .map(([value, wide]) => JSON.stringify(value, null, wide ? 1 : 0).replaceAll("\n", "\t"));
  const damaged = fc
    .tuple(spaced, fc.nat(40), fc.nat(1), textOf('{}[]",:\\ 0-e', 1))
    .map(([text, at, cut, added]) => [...text].toSpliced(at, cut, added).join(""));
  const lines = fc.array(fc.oneof(spaced, spaced, damaged), { maxLength: 3 });
  const property = fc.asyncProperty(
    lines,
    fc.constantFrom("\n", "\r\n", "\r"),
    fc.integer({ min: 1, max: 99 }),
    async (texts, ending, size) => {
      const [bytes, fields, objects] = [Buffer.from(texts.join(ending)), new Map(), []];
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const take = (cells) => {
        const read = ({ text, mark }) => (mark === STRING ? text : JSON.parse(text));
        const pairs = sampleOf(cells).cells.flatMap((cell, field) =>
          cell.mark === ABSENT ? [] : [[[...fields.keys()][field], read(cell)]],
        );
        objects.push([cells.line, new Map(pairs)]);
      };
      let expected = null;
      try {
        expected = texts.map((text, index) => [
          index + 1,
          new Map(Object.entries(JSON.parse(text)).filter(([, value]) => value !== null)),
        ]);
      } catch {}
      try {
        for await (const _ of jsonRecords(() => chunks, fields)(take));
      } catch (error) {
        expect(error).toBeInstanceOf(FileProblem);
        return void expect(expected === null || error.message.includes("twice")).toBe(true);
      }
      expect(objects).toEqual(expected);
    },
  );
  await fc.assert(property, { seed: 11, numRuns: RUNS });
});

async function* chunksOf(text, size) {
  for (let [bytes, at] = [Buffer.from(text), 0]; at < bytes.length; at += size)
    yield Buffer.from(bytes.subarray(at, at + size));
}

const holdsAsync = (...property) => fc.assert(fc.asyncProperty(...property), { seed: 11, numRuns: RUNS / 5 });

const chunkSize = fc.integer({ min: 1, max: 20 });

test("CSV with backslashes, cut into any chunks, gives the values that were escaped", async () => {
  const value = textOf(["a", "N", "n", "在", "|", '"', "\\", "\n", "\r", " "], 5).map((text) => `x${text}`);
  const rows = fc.array(fc.tuple(value, value), { maxLength: 3 });
  await holdsAsync(rows, fc.constantFrom("", '"'), chunkSize, async (values, quote, size) => {
    const written = (text) => quote + text.replace(/["|\\\n\r]/g, "\\$&") + quote;
    const records = [];
    const dialect = { delimiter: "|", quote: '"', escape: "\\", controls: true };
    const stream = new CsvStream(dialect, (cells) => records.push([cells.text(0), cells.text(1)]));
    for await (const chunk of chunksOf(values.map((row) => row.map(written).join("|")).join("\n"), size))
      stream.push(chunk);
    stream.end();
    expect(records).toEqual(values);
  });
});

test("a footer takes just its lines, however the text is cut", async () => {
  const lines = fc.array(fc.constantFrom("a,1", "", ",", '"b"'), { maxLength: 6 });
  await holdsAsync(
    lines,
    fc.constantFrom("\n", "\r\n", "\r"),
    fc.integer({ min: 1, max: 3 }),
    chunkSize,
    async (above, ending, footer, size) => {
      const all = [...above, "end"].map((line) => line + ending);
      let kept = "";
      for await (const chunk of withoutFooter(chunksOf(`${all.join("")},${ending}`, size), footer)) kept += chunk;
      expect(kept).toBe(all.slice(0, -footer).join(""));
    },
  );
});

test("a JSON array, cut into any chunks, gives the objects that JSON.parse does", async () => {
  const text = textOf(["a", "é", "{", "}", "]", '"', "\\", ","], 4);
  const objects = fc.array(
    fc.record({ a: text, b: fc.array(fc.record({ c: text }), { maxLength: 2 }) }, { noNullPrototype: true }),
    { maxLength: 3 },
  );
  await holdsAsync(objects, fc.nat(2), chunkSize, async (values, indent, size) => {
    const read = [];
    const records = jsonArrayRecords(() => chunksOf(JSON.stringify(values, null, indent), size), new Map());
    for await (const _ of records((cells) => read.push({ a: cells.text(0), b: JSON.parse(cells.text(1)) })));
    expect(read).toEqual(values);
  });
});

test("packed values come apart as they were, whatever bytes they hold", () => {
  const columns = ["a", "b"].map((name) => ({ name, type: { kind: "bytes" } }));
  const packing = packingFor(columns, Uint8Array.of(200, 201, 202, 203, 204, 205, 206));
  const pieces = fc.constantFrom(
    [0],
    [65, 66, 67],
    [0xff],
    [0xfe],
    [0xfd],
    [...packing.separator.subarray(0, 7)],
    [...packing.absent.subarray(0, 7)],
  );
  const value = fc.option(fc.array(pieces, { maxLength: 5 }).map((bytes) => Buffer.from(bytes.flat())));
  holds(fc.array(fc.tuple(value, value), { minLength: 1, maxLength: 4 }), (rows) => {
    const packed = Buffer.concat(
      rows
        .flat()
        .flatMap((each) => [packing.separator, each ?? packing.absent])
        .slice(1),
    );
    expect(decodeRows(unpacker(packing)(packed), columns).map(Object.values)).toEqual(
      rows.map((row) => row.map((each) => each && `\\x${each.toString("hex")}`)),
    );
  });
});

test("packed texts with short gaps come apart as they were, and a stray byte of a gap is always refused", () => {
  const columns = ["a", "b", "c"].map((name) => ({ name, type: { kind: "text" } }));
  const { separator, gap, absent, ...rest } = packingFor(columns, Uint8Array.of(64, 65, 66, 67, 68, 69, 70));
  const value = fc.option(textOf(["a", "ABCDEF", "long value", "a", "\0", "\xff"], 2));
  const joined = (pieces, between) => Buffer.concat(pieces.flatMap((piece) => [between, piece]).slice(1));
  holds(fc.array(fc.tuple(value, value, value), { minLength: 1, maxLength: 3 }), (rows) => {
    const bytes = (text) => (text === null ? absent : Buffer.from(text, "latin1"));
    const packed = joined(
      rows.map((row) => joined(row.map(bytes), gap)),
      separator,
    );
    const unpack = () => decodeRows(unpacker({ separator, gap, absent, ...rest })(packed), columns).map(Object.values);
    if (rows.join().includes("\xff")) expect(unpack).toThrow(Misfit);
    else expect(unpack()).toEqual(rows);
  });
});

test("a manifest with a byte changed is the same manifest, or is refused", () => {
  const manifest = { slot: "2026-03-01", parts: [{ file: "000001.part.gz", rows: 12 }] };
  const whole = encodeManifest(manifest);
  holds(fc.nat(whole.length - 1), fc.nat(255), (at, byte) => {
    const read = decodeManifest(Buffer.from(whole).fill(byte, at, at + 1));
    if (read && !read.newerFormat) expect(read).toEqual(manifest);
  });
});
