import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import type { FileOptions } from "../../config/schema.ts";
import { codeOf, KakehiError, messageOf } from "../../errors.ts";
import {
  ABSENT,
  type Cell,
  FileProblem,
  NESTED,
  QUOTED,
  type Records,
  type SampleRow,
  STRING,
  sampleOf,
} from "../../formats/tabular/cells.ts";
import { csvRecords, findDelimiter } from "../../formats/tabular/csv.ts";
import { findHeader, isBlank, requireDistinct } from "../../formats/tabular/header.ts";
import { inferType } from "../../formats/tabular/inference.ts";
import { findSpellings, type Spelling } from "../../formats/tabular/spelling.ts";
import { decodeText, utf8Bytes } from "../../formats/tabular/text.ts";
import type { ColumnType } from "../../model/types.ts";
import type { SourceFile } from "../source.ts";
import { formatOf } from "./names.ts";
import type { ParquetFile } from "./parquet.ts";
import type { FileStore, Scratch } from "./store.ts";

export interface Field {
  name: string;
  /** Undefined where the sample has no value. */
  type: ColumnType | undefined;
  /** The file states the type. */
  declared: boolean;
  spelling: Spelling;
}

/** What a file's records mean. */
export interface Layout {
  file: SourceFile;
  /** Undefined for a field with no name and no values. */
  fields: (Field | undefined)[];
  /** The records up to this line are no data. */
  headerLine: number;
  /** Each record must have as many fields as the header. */
  rectangular: boolean;
  /** `""` is the empty text and not NULL: the file does not just quote everything. */
  emptyTexts: boolean;
}

/** A file whose start has been read: how to read all of it. */
export interface Inspected extends Layout {
  records: Records;
  /** Where the records come from CSV, which several threads can read. */
  csv?: { delimiter: string; open(): AsyncIterable<Buffer> };
  parquet?: ParquetFile;
}

export interface Shelf {
  store: FileStore;
  scratch: Scratch;
}

const SAMPLE = { rows: 2000, characters: 1 << 17 };

/** A failure while reading `file`, with the file's name and the line in front. */
export function inFile({ path }: SourceFile, error: unknown): unknown {
  if (error instanceof FileProblem)
    return new KakehiError("data", `${path}${error.line ? `, line ${error.line}` : ""}: ${error.message}`);
  if (error instanceof KakehiError || codeOf(error) === "" || (error as Error).name === "AbortError") return error;
  if (codeOf(error).startsWith("Z_"))
    return new KakehiError(
      "data",
      `${path}: its gzip data is cut off or damaged (${messageOf(error)}). Have it sent again.`,
    );
  return new KakehiError("source", `cannot read ${path}: ${messageOf(error)}.`, {
    cause: error,
    transient: codeOf(error) === "ECONNRESET",
  });
}

const zipped = ({ path }: SourceFile): boolean => /\.gz$/i.test(path);

function bytesOf(store: FileStore, file: SourceFile): AsyncIterable<Buffer> {
  return zipped(file) ? pipeline(store.read(file), createGunzip({ chunkSize: 1 << 18 }), () => {}) : store.read(file);
}

/** For a format that is not read from start to end. */
async function onDisk({ store, scratch }: Shelf, file: SourceFile): Promise<string> {
  return (!zipped(file) && store.localPath?.(file)) || scratch.save(bytesOf(store, file));
}

/** The first records. With `toEnd` the others are read too, and dropped. */
async function sample(records: Records, toEnd = false): Promise<SampleRow[]> {
  const rows: SampleRow[] = [];
  let size = 0;
  const enough = (): boolean => rows.length >= SAMPLE.rows || (size > 8 * SAMPLE.characters && rows.length >= 20);
  for await (const _ of records((cells) => {
    if (enough()) return;
    rows.push(sampleOf(cells));
    for (let field = 0; field < cells.count; field++)
      size += (cells.ends[field] as number) - (cells.starts[field] as number);
  })) {
    if (enough() && !toEnd) break;
  }
  return rows;
}

function fieldsOf(
  names: readonly (string | undefined)[],
  rows: readonly SampleRow[],
  options: FileOptions,
  delimiter?: string,
): Inspected["fields"] {
  const columns = names.map((_, field) =>
    rows.flatMap(({ cells }): Cell[] => {
      const { text = "", mark = ABSENT } = cells[field] ?? {};
      return text.trim() ? [{ text: text.trim(), mark }] : [];
    }),
  );
  // A JSON string is never a number, however it is spelled.
  const texts = columns.map((cells) => cells.filter(({ mark }) => mark !== NESTED).map(({ text }) => text));
  const spellings = findSpellings(texts, options, delimiter === "," || delimiter === undefined);
  return names.map((name, field) => {
    const [cells, spelling] = [columns[field] as Cell[], spellings[field] as Spelling];
    const plain = spelling.date ?? (cells.some(({ mark }) => mark === STRING) ? undefined : spelling.number) ?? String;
    const type = inferType(cells.map(({ text, mark }) => ({ text: plain(text), mark })));
    return name === undefined ? undefined : { name, type, declared: false, spelling };
  });
}

/** For the formats that have a header among their records. */
async function withHeader(
  file: SourceFile,
  records: Records,
  options: FileOptions,
  delimiter?: string,
): Promise<Inspected> {
  const rows = await sample(records);
  if (delimiter === undefined) {
    // A workbook leaves out the empty cells at a row's end, which the header may have too.
    const width = Math.max(0, ...rows.map(({ cells }) => cells.length));
    for (const { cells } of rows) while (cells.length < width) cells.push({ text: "", mark: ABSENT });
  }
  const { names = [], line = Infinity } = findHeader(rows, options.skip) ?? {};
  const fields = fieldsOf(
    names,
    rows.filter((row) => row.line > line && !isBlank(row)),
    options,
    delimiter,
  );
  const quotesAll = rows.find((row) => row.line === line)?.cells.every(({ mark, text }) => mark === QUOTED || !text);
  return {
    file,
    fields,
    headerLine: line,
    rectangular: delimiter !== undefined,
    emptyTexts: delimiter !== undefined && !quotesAll,
    records,
  };
}

export async function inspect(shelf: Shelf, file: SourceFile, options: FileOptions): Promise<Inspected> {
  const format = formatOf(file.path);
  const open = (): AsyncIterable<Buffer> => utf8Bytes(bytesOf(shelf.store, file), options.encoding);
  const headless = { file, headerLine: 0, rectangular: false, emptyTexts: true };
  if (format === "parquet") {
    const parquet = await (await import("./parquet.ts")).openParquet(await onDisk(shelf, file), shelf.scratch);
    const { columns, open } = parquet;
    requireDistinct(
      columns.map(({ name }) => name),
      undefined,
    );
    const fields = columns.map(({ name, type }) => ({ name, type, declared: true, spelling: {} }));
    return { ...headless, fields, records: csvRecords(open, ","), csv: { delimiter: ",", open }, parquet };
  }
  if (format === "xlsx") {
    const { xlsxRecords } = await import("../../formats/tabular/xlsx.ts");
    return withHeader(file, xlsxRecords(await onDisk(shelf, file), options.sheet), options);
  }
  if (format.includes("json")) {
    const keys = new Map<string, number>();
    const records = (await import("../../formats/tabular/json-lines.ts")).jsonRecords(open, keys, options.skip);
    // A key may first come on the last line.
    const rows = await sample(records, true);
    requireDistinct([...keys.keys()], undefined);
    return { ...headless, fields: fieldsOf([...keys.keys()], rows, options), records };
  }
  let [head, whole] = ["", true];
  for await (const chunk of decodeText(bytesOf(shelf.store, file), options.encoding)) {
    head += chunk;
    whole = head.length < SAMPLE.characters;
    if (!whole) break;
  }
  if (head.slice(0, 100).split("\0").length > 5)
    throw new FileProblem(1, "it is not text in this encoding. Set `encoding`, such as utf-16le.");
  const delimiter =
    options.delimiter ?? findDelimiter(head, whole, /^t(sv|ab)$/.test(format) ? "\t" : ",", options.skip);
  return { ...(await withHeader(file, csvRecords(open, delimiter), options, delimiter)), csv: { delimiter, open } };
}
