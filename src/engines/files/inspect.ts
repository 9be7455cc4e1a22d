import { ABSENT, FileProblem, QUOTED, type Records, type SampleRow, sampleOf } from "../../formats/tabular/cells.ts";
import { type CsvDialect, csvRecords } from "../../formats/tabular/csv.ts";
import { findDialect, type Head } from "../../formats/tabular/dialect.ts";
import { type Field, type Fields, findFields } from "../../formats/tabular/fields.ts";
import { withoutFooter } from "../../formats/tabular/footer.ts";
import { findHeader, isBlank, requireDistinct, startOf } from "../../formats/tabular/header.ts";
import { type ScreenPlan, screenPlan } from "../../formats/tabular/screen.ts";
import { decodeText, encodingOf, utf8Bytes } from "../../formats/tabular/text.ts";
import { extensionOf } from "../../model/file-names.ts";
import { looseName } from "../../model/names.ts";
import type { ReadOptions, SourceFile } from "../source.ts";
import { type Content, fingerprintOf, openContent, type Shelf } from "./content.ts";
import type { ParquetFile } from "./parquet.ts";

/** What a file's records mean. It is plain data, so that other threads can have it. */
export interface Layout {
  file: SourceFile;
  /** Undefined for a field with no name and no values. */
  fields: (Field | undefined)[];
  /** The columns that its folders' names give. */
  partitions?: Field[];
  /** The records up to this line are no data. */
  headerLine: number;
  /** Its records are the lines of a text or a sheet, so some may be empty or stray. */
  lines: boolean;
  /** Each record must have as many fields as the header. */
  rectangular: boolean;
  /** `""` is the empty text and not NULL: the file does not just quote everything. */
  emptyTexts: boolean;
  /** A bare value is the format's own number or date. */
  native: boolean;
  screen?: ScreenPlan;
}

/** A file whose start has been read: how to read all of it. */
export interface Inspected extends Layout, Omit<Fields, "fields"> {
  records: Records;
  /** How many rows its sample has. */
  sampled: number;
  /** Of the start of its content. Only files that have this in common can be equal. */
  headHash: string;
  /** Where the records come from CSV, which several threads can read. */
  csv?: { dialect: CsvDialect; open(): AsyncIterable<Buffer> };
  parquet?: ParquetFile;
}

type Reading = Omit<Inspected, "file" | "headHash">;

const SAMPLE = { rows: 2000, characters: 1 << 20 };

/** The first records, and whether they are all. With `toEnd` the others are read too, and dropped. */
async function sample(records: Records, toEnd = false): Promise<{ rows: SampleRow[]; whole: boolean }> {
  const rows: SampleRow[] = [];
  let size = 0;
  const enough = (): boolean => rows.length >= SAMPLE.rows || (size > SAMPLE.characters && rows.length >= 20);
  for await (const _ of records((cells) => {
    if (enough()) return;
    rows.push(sampleOf(cells));
    for (let field = 0; field < cells.count; field++)
      size += (cells.ends[field] as number) - (cells.starts[field] as number);
  })) {
    if (enough() && !toEnd) break;
  }
  return { rows, whole: !enough() };
}

/** For the formats that have a header among their records. Without a dialect, they are a workbook's. */
async function withHeader(records: Records, options: ReadOptions, dialect?: CsvDialect): Promise<Reading> {
  const { rows: all, whole } = await sample(records);
  if (!dialect) {
    // A workbook leaves out the empty cells at a row's end, which the header may have too.
    const width = Math.max(0, ...all.map(({ cells }) => cells.length));
    for (const { cells } of all) while (cells.length < width) cells.push({ text: "", mark: ABSENT });
  }
  const { names = [], line = Infinity, row: header } = findHeader(all, options) ?? {};
  const above = header
    ? all.filter((row) => row.line <= header.line && !isBlank(row))
    : [{ line, cells: names.map((text = "") => ({ text, mark: QUOTED })) }];
  const spelled = ({ cells }: SampleRow): string =>
    cells.map(({ text }) => looseName(text.replace("\uFEFF", ""))).join();
  const [repeated, starts] = [
    new Set(above.map(spelled)),
    new Set(above.map(({ cells }) => cells[0]?.text.slice(-1).toLowerCase())),
  ];
  const isRepeat = (row: SampleRow): boolean =>
    names.length > 1 && starts.has(row.cells[0]?.text.slice(-1).toLowerCase()) && repeated.has(spelled(row));
  const rows = all.filter((row) => row.line > line && !isBlank(row) && !isRepeat(row));
  const quotesAll = (header ?? rows[0])?.cells.every(({ mark, text }) => mark === QUOTED || !text);
  const commaSeparated = !dialect || (dialect.delimiter === "," && names.length > 1);
  const found = findFields(names, { rows, commaSeparated, native: !dialect }, options);
  const start = header ? undefined : startOf(rows, options);
  if (start === "header" && options.traits?.startsWithData)
    throw new FileProblem(
      rows[0]?.line,
      "this looks like a header, and the table's other files have none. Remove it, or set `skip: 0` if it is data.",
    );
  return {
    fields: found.fields,
    proved: { ...found.proved, startsWithData: start === "data" || undefined },
    dependent: found.dependent || start === "header",
    headerLine: line,
    lines: true,
    rectangular: dialect !== undefined,
    emptyTexts: dialect !== undefined && !quotesAll,
    native: !dialect,
    screen: names.length > 1 ? screenPlan(above, rows, whole, options.footer) : undefined,
    records,
    sampled: rows.length,
  };
}

/** The lines to drop at the end, whatever they hold. */
const linesOf = ({ footer = 0 }: ReadOptions): number => (footer === "auto" ? 0 : footer);

const HEADLESS = { headerLine: 0, lines: false, rectangular: false, emptyTexts: true, native: true };

async function inspectParquet(content: Content, { scratch }: Shelf): Promise<Reading> {
  const parquet = await (await import("./parquet.ts")).openParquet(await content.onDisk(), scratch);
  const { columns, open, rows } = parquet;
  const names = columns.map(({ name }) => name);
  requireDistinct(names, undefined);
  const dialect = { delimiter: ",", quote: '"' };
  return {
    ...HEADLESS,
    fields: columns.map(({ name, type }) => ({ name, type, declared: true, spelling: {} })),
    proved: { columns: Object.fromEntries(names.map((name) => [looseName(name), {}])) },
    dependent: false,
    records: csvRecords(open, dialect),
    sampled: rows,
    csv: { dialect, open },
    parquet,
  };
}

async function inspectJson(open: () => AsyncIterable<Buffer>, head: Head, options: ReadOptions): Promise<Reading> {
  const keys = new Map<string, number>();
  const records =
    /^\s*\[/.test(head.text) && !options.skip
      ? (await import("../../formats/tabular/json-array.ts")).jsonArrayRecords(open, keys)
      : (await import("../../formats/tabular/json-lines.ts")).jsonRecords(open, keys, options.skip);
  // A key may first come on the last line.
  const { rows } = await sample(records, true);
  const names = [...keys.keys()];
  requireDistinct(names, undefined);
  const fields = findFields(names, { rows, commaSeparated: true, native: true }, options);
  return { ...HEADLESS, ...fields, records, sampled: rows.length };
}

const MARKUP = /^\s*<(!doctype|\?xml|html|head|body|title|table|meta|div|h1|error)\b|^\s*<!--/i;

async function inspectText(content: Content, format: string | undefined, options: ReadOptions): Promise<Reading> {
  const encoding = encodingOf(content.head, options.encoding);
  const head = { text: "", whole: content.whole };
  for await (const text of decodeText([content.head], encoding)) {
    head.text += text;
    if (!head.whole) break;
  }
  if (head.text.slice(0, 2).includes("\0") || head.text.slice(0, 100).split("\0").length > 5)
    throw new FileProblem(1, "it is not text in this encoding. Set `encoding`, such as utf-16le.");
  if (!options.format && MARKUP.test(head.text))
    throw new FileProblem(1, "it is an HTML or XML page, not a table. Have it sent again, as CSV or xlsx.");
  const textOf = (bytes: AsyncIterable<Buffer>): AsyncIterable<Buffer> =>
    linesOf(options) ? withoutFooter(utf8Bytes(bytes, encoding), linesOf(options)) : utf8Bytes(bytes, encoding);
  const open = (): AsyncIterable<Buffer> => textOf(content.bytes());
  const isJson = format?.includes("json") || (!options.format && /^\s*(\[\s*)?\{\s*"[^"\n]*"\s*:/.test(head.text));
  if (isJson) return inspectJson(open, head, options);
  const dialect = findDialect(head, /^t(sv|ab)$/.test(format ?? "") ? "\t" : ",", options);
  return { ...(await withHeader(csvRecords(open, dialect), options, dialect)), csv: { dialect, open } };
}

function unreadable(binary: string): FileProblem {
  const what =
    binary === "cfb" ? "an old Excel workbook (xls), or one with a password" : `a file of the format ${binary}`;
  const fix = /^(bz2|xz|zst|lz4|7z|rar|tar|gz|zip)$/.test(binary)
    ? "Unpack it, or have it sent as gzip or zip."
    : "Have it saved as xlsx, CSV, JSON or Parquet.";
  return new FileProblem(undefined, `it is ${what}, which kakehi cannot read. ${fix}`);
}

async function readingOf(content: Content, shelf: Shelf, options: ReadOptions): Promise<Reading> {
  const { binary, head, name } = content;
  // A binary format is known by its bytes. Text under such a name is a damaged file or an error page.
  const named = head.length > 0 && !MARKUP.test(head.toString("latin1", 0, 100)) ? extensionOf(name) : undefined;
  const format = binary ?? options.format ?? named;
  if (format === "parquet") return inspectParquet(content, shelf);
  if (format === "xlsx" || format === "xlsm") {
    const { xlsxRecords } = await import("../../formats/tabular/xlsx.ts");
    return withHeader(xlsxRecords(await content.onDisk(), options.sheet, linesOf(options)), options);
  }
  if (binary) throw unreadable(binary);
  return inspectText(content, format, options);
}

export async function inspect(shelf: Shelf, file: SourceFile, options: ReadOptions): Promise<Inspected> {
  const content = await openContent(shelf, file);
  const headHash = (await fingerprintOf([content.head])).sha256;
  const reading = await readingOf(content, shelf, options);
  // The reading holds on to the content, and there may be thousands of files.
  content.head = Buffer.alloc(0);
  return { ...reading, file, headHash };
}
