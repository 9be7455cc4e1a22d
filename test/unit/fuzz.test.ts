import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeRows } from "../../src/formats/decode.ts";
import { quickDouble } from "../../src/formats/doubles.ts";
import { Misfit } from "../../src/formats/misfit.ts";
import { packingFor, unpacker } from "../../src/formats/packed.ts";
import { PartWriter } from "../../src/formats/part-writer.ts";
import { FileProblem, sampleOf } from "../../src/formats/tabular/cells.ts";
import { CsvStream } from "../../src/formats/tabular/csv.ts";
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

test("the quick way to a double gives the very one that Number does, and only for text that it prints as", () => {
  const printed = fc
    .tuple(fc.integer(), fc.integer({ min: 1 }), fc.integer({ min: 14, max: 18 }))
    .map(([a, b, digits]) => (a / b).toPrecision(digits));
  const halfway = fc.bigInt(2n ** 53n, 2n ** 56n).map(String);
  let quick = 0;
  holds(fc.oneof(printed, mutated(printed), halfway), (text) => {
    const value = quickDouble(Buffer.from(text), 0, text.length);
    if (Number.isNaN(value)) return;
    quick++;
    expect(value).toBe(Number(text));
    // An exponent sends the same number down the plain path.
    expect(Number(arrives(`${text}e0`, "double") ?? Number.NaN)).toBe(value);
  });
  expect(quick).toBeGreaterThan(RUNS / 5);
});

test("times in the usual spelling arrive as they do with slashes, and as Date reads them", () => {
  holds(mutated(VALUES.timestamp), (text) => {
    const value = arrives(text, "timestamp");
    if (!text.includes("/")) expect(value).toBe(arrives(text.replace(/^(\d+)-(\d+)-/, "$1/$2/"), "timestamp"));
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

test("a manifest with a byte changed is the same manifest, or is refused", () => {
  const manifest = { slot: "2026-03-01", parts: [{ file: "000001.part.gz", rows: 12 }] };
  const whole = encodeManifest(manifest);
  holds(fc.nat(whole.length - 1), fc.nat(255), (at, byte) => {
    const read = decodeManifest(Buffer.from(whole).fill(byte, at, at + 1));
    if (read && !read.newerFormat) expect(read).toEqual(manifest);
  });
});
