import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Bucket } from "../../aws/bucket.ts";
import { release } from "../../formats/bytes.ts";
import { type CsvRules, CsvWriter } from "../../formats/csv-writer.ts";
import { Misfit, type TextRow } from "../../formats/misfit.ts";
import type { Parts } from "../../formats/part.ts";
import { type Column, isTemporal, isTextual } from "../../model/types.ts";
import { capacity, isVarchar, MAX_TEXT_BYTES } from "./dialect.ts";

/** Of CSV. Compressed fivefold, a file stays above the 1 MB that AWS advises, and a few of them fit in memory. */
const FILE_BYTES = 6 << 20;

/** A file that is being sent takes less memory than one that is being compressed, and waits longer. */
const AT_ONCE = { compressed: 2, sent: 4 };

const MAX_ROW_BYTES = 4_000_000;

function misfit(column: Column, row: TextRow): Misfit {
  const { name, type } = column;
  const value = row[name] ?? "";
  const bytes = type.kind === "bytes" ? value.length / 2 - 1 : Buffer.byteLength(value);
  if (bytes > capacity(type)) {
    const advice = !isTextual(type) ? null : bytes > MAX_TEXT_BYTES ? "bytes" : "text";
    return new Misfit(
      column,
      row,
      `has ${bytes} bytes, and the column holds at most ${capacity(type)} in Redshift`,
      advice,
    );
  }
  if (isTextual(type))
    return new Misfit(column, row, "holds a NUL character, which Redshift cannot load as text", "bytes");
  return new Misfit(
    column,
    row,
    isTemporal(type) ? "lies outside the years 1 to 9999 that can be loaded into Redshift" : "",
  );
}

/** An empty field is NULL, but in a text or binary column. There `nullText` is, which no value equals but by chance. */
function rulesFor(columns: readonly Column[], nullText: string): CsvRules {
  // A row of one empty field would be a blank line.
  const marked = ({ type }: Column): boolean => isVarchar(type) || type.kind === "bytes" || columns.length === 1;
  return {
    nulls: columns.map((column) => (marked(column) ? nullText : "")),
    maxBytes: columns.map(({ type }) => capacity(type)),
    maxRowBytes: MAX_ROW_BYTES,
    misfit,
  };
}

export interface Upload {
  folder: string;
  nullText: string;
  columns: readonly Column[];
  /** Every key is put here before it is written, so that a failed upload can be cleaned up. */
  keys: string[];
}

/**
 * Writes parts as gzip CSV files of one size, while the source is still being read, and then their manifest.
 * Returns the number of rows. With none, it writes nothing.
 */
export async function upload(
  bucket: Bucket,
  { folder, nullText, columns, keys }: Upload,
  parts: Parts,
): Promise<number> {
  const writer = new CsvWriter(columns, rulesFor(columns, nullText));
  /** Each gives its buffer back, to be filled again. */
  const compressing: Promise<Buffer>[] = [];
  const sending: Promise<void>[] = [];
  const entries: object[] = [];
  let csv: Buffer = Buffer.alloc(0);
  let [length, rows] = [0, 0];
  const send = async (compressed: Promise<Buffer>): Promise<void> => {
    const key = `${folder}/${String(keys.length).padStart(6, "0")}.csv.gz`;
    keys.push(key);
    const bytes = await compressed;
    // Without `mandatory`, COPY passes over a missing file.
    entries.push({ url: bucket.url(key), mandatory: true, meta: { content_length: bytes.length } });
    await bucket.put(key, bytes);
    release(bytes);
  };
  const flush = async (): Promise<void> => {
    const full = csv;
    // In one chunk, so that none is copied. The pages that it leaves untouched cost nothing.
    const compressed = promisify(gzip)(full.subarray(0, length), { level: 1, chunkSize: length + 1024 });
    compressing.push(compressed.then(() => full));
    sending.push(send(compressed));
    // A failure is thrown where it is awaited.
    for (const work of [compressing, sending]) work.at(-1)?.catch(() => {});
    if (sending.length > AT_ONCE.sent) await sending.shift();
    csv = compressing.length > AT_ONCE.compressed ? await (compressing.shift() as Promise<Buffer>) : Buffer.alloc(0);
    length = 0;
  };
  try {
    for await (const part of parts) {
      const room = writer.bound(part);
      if (length + room > csv.length) {
        const larger = Buffer.allocUnsafe(Math.max(length, rows > 0 ? FILE_BYTES : 0) + room * 1.25);
        csv.copy(larger, 0, 0, length);
        csv = larger;
      }
      length = writer.write(part, csv, length);
      rows += part.rows;
      release(part.data);
      if (length >= FILE_BYTES) await flush();
    }
    if (length > 0) await flush();
    await Promise.all(sending);
  } finally {
    await Promise.allSettled(sending);
  }
  if (rows > 0) {
    keys.push(`${folder}/manifest.json`);
    await bucket.put(`${folder}/manifest.json`, Buffer.from(JSON.stringify({ entries })));
  }
  return rows;
}
