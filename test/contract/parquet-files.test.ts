import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { encodeThrift } from "../../src/formats/thrift.ts";
import { describePairs, WAREHOUSES } from "../support/engines.ts";
import { FOLDER, inDuckDb, withFiles } from "../support/files.ts";

/** A file with one INT96 timestamp, as Spark and Impala write them and DuckDB cannot. */
function int96(julianDay, nanos) {
  const value = Buffer.alloc(12);
  value.writeBigInt64LE(nanos);
  value.writeInt32LE(julianDay, 8);
  const page = Buffer.concat([encodeThrift({ 1: 0, 2: 12, 3: 12, 5: { 1: 1, 2: 0, 3: 3, 4: 3 } }), value]);
  const [one, size, start] = [{ i64: 1 }, { i64: page.length }, { i64: 4 }];
  const chunk = { 2: start, 3: { 1: 3, 2: [0], 3: ["at"], 4: 0, 5: one, 6: size, 7: size, 9: start } };
  const schema = [
    { 4: "schema", 5: 1 },
    { 1: 3, 3: 0, 4: "at" },
  ];
  const footer = encodeThrift({ 1: 1, 2: schema, 3: one, 4: [{ 1: [chunk], 2: size, 3: one }] });
  const length = Buffer.alloc(4);
  length.writeInt32LE(footer.length);
  return Buffer.concat([Buffer.from("PAR1"), page, footer, length, Buffer.from("PAR1")]);
}

/** Arrow's own form of the schema `s: duration[s], ms: duration[ms], ns: duration[ns], n: int64`. */
const DURATIONS =
  "/////wABAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAACkAAAAaAAAADwAAAAEAAAAfP///wAAAQIQAAAAHAAAAAQAAAAAAAAAAQAAAG4AAAAIAAwACAAHAAgAAAAAAAABQAAAALD///8AAAESEAAAABQAAAAEAAAAAAAAAAIAAABucwAAov///wAAAwDY////AAABEhAAAAAYAAAABAAAAAAAAAACAAAAbXMAAAQABAAEAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAESEAAAABgAAAAEAAAAAAAAAAEAAABzAAYACAAGAAYAAAAAAAAA";

describePairs(
  "Parquet",
  (engines) => {
    async function written(select, options = "") {
      const p = await withFiles(engines, { mode: "replace" });
      await inDuckDb(`COPY (SELECT ${select}) TO '${join(p.source.root, "t.parquet")}' ${options}`);
      return p;
    }

    test("an INT96 timestamp arrives whole, or is refused until it is text", async () => {
      const p = await withFiles(engines, { mode: "replace" }, { "t.parquet": int96(5_373_484, 123_456_000n) });
      await p.sync();
      expect(await p.stored("t")).toEqual([["9999-12-31 00:00:00.123456"]]);
      p.source.put("t.parquet", int96(2_461_101, 123_456_789n));
      expect((await p.run()).error).toMatch(/column "at".*123456789.*does not fit timestamp/);
      p.tables.t.columns = { at: "text" };
      await p.sync();
      expect(await p.stored("t")).toEqual([["2026-03-01 00:00:00.123456789"]]);
    });

    test("durations in any unit are intervals, and none is rounded", async () => {
      const withNanos = (nanos) =>
        written(
          `90::BIGINT AS s, 1500::BIGINT AS ms, ${nanos}::BIGINT AS ns, 5::BIGINT AS n`,
          `(KV_METADATA { 'ARROW:schema': '${DURATIONS}' })`,
        );
      const p = await withNanos(2000);
      await p.sync();
      expect(
        await p.stored(
          "original.t WHERE s = INTERVAL '90 seconds' AND ms = INTERVAL '1.5 seconds' AND ns = INTERVAL '2 microseconds'",
          "n",
        ),
      ).toEqual([["5"]]);
      expect((await (await withNanos(2001)).run()).error).toMatch(/column "ns".*2001 nanoseconds/);
    });

    test("a file with a damaged page holds back no other", async () => {
      const p = await written("range AS n FROM range(99)");
      const bytes = readFileSync(join(p.source.root, "t.parquet"));
      p.source.put("a.parquet", bytes.fill(0xff, 4, 40));
      p.tables.t = { mode: "incremental", from: "*" };
      expect((await p.run()).error).toMatch(/^a.parquet: it cannot be read as Parquet/);
      expect(await p.stored("t", "count(*)")).toEqual([["99"]]);
    });

    test("NaN and the infinities in a list are strings, and a text that spells them is untouched", async () => {
      const p = await written(`{ x: ['1.5', 'NaN', '-inf']::DOUBLE[], note: 'a "NaN", NaN' } AS v`);
      await p.sync();
      expect(JSON.parse((await p.stored("t"))[0][0])).toEqual({ x: [1.5, "NaN", "-Infinity"], note: 'a "NaN", NaN' });
    });
  },
  { sources: [FOLDER], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);
