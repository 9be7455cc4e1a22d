import { reading } from "../../formats/bytes.ts";
import type { Part } from "../../formats/part.ts";
import { PartWriter, UNUSUAL } from "../../formats/part-writer.ts";
import { ABSENT, BARE, type Cells, FileProblem, QUOTED, STRING } from "../../formats/tabular/cells.ts";
import { CsvStream } from "../../formats/tabular/csv.ts";
import { GUARDS, type Guard } from "../../formats/tabular/inference.ts";
import { spellingFor } from "../../formats/tabular/spelling.ts";
import { looseName } from "../../model/names.ts";
import { FILE_COLUMN, type MappedColumn } from "../source.ts";
import type { Layout } from "./inspect.ts";

/** How one file fills one column. */
interface Filler {
  /** -1 where the file lacks the column. */
  field: number;
  constant: Buffer | undefined;
  /** Blanks around the value are part of it, and it may be empty. */
  verbatim: boolean;
  guard: Guard | undefined;
  plain: ((text: string) => string) | undefined;
  doubt: string | undefined;
}

function fillerFor({ file, fields }: Layout, { from, type, inferred }: MappedColumn): Filler {
  const field = fields.findIndex((each) => each && looseName(each.name) === looseName(from.name));
  const { spelling = {}, declared = false } = fields[field] ?? {};
  const { plain, doubt } = spellingFor(spelling, type);
  const constant = from.name === FILE_COLUMN.name && from.sql === FILE_COLUMN.sql ? Buffer.from(file.path) : undefined;
  const guard = inferred && !declared ? GUARDS[type.kind] : undefined;
  return { field, constant, verbatim: type.kind === "text" || type.kind === "bytes", guard, plain, doubt };
}

function isBlank({ data, starts, ends, count }: Cells, from = 0): boolean {
  for (let field = from; field < count; field++) {
    for (let at = starts[field] as number; at < (ends[field] as number); at++)
      if ((data[at] as number) > 0x20) return false;
  }
  return true;
}

/** Makes sure that no value of a record goes unread. */
function checkerFor({ fields, rectangular, headerLine }: Layout): (cells: Cells) => void {
  const needed = fields.findLastIndex(Boolean) + 1;
  const unnamed = [...fields.keys()].filter((field) => !fields[field] && field < needed);
  return (cells) => {
    const stray = cells.count > needed && headerLine > 0 && !isBlank(cells, needed);
    if (rectangular && (stray || cells.count < needed)) {
      throw new FileProblem(
        cells.line,
        `it has ${cells.count} fields, and the header has ${needed}. Put quotes around a value that holds the separator or a line break.`,
      );
    }
    for (const field of stray ? Array(cells.count).keys() : unnamed) {
      if (!fields[field] && cells.text(field).trim())
        throw new FileProblem(cells.line, `field ${field + 1} has a value, and the header gives it no name. Name it.`);
    }
  };
}

/** A value that is no text: without the blanks around it, and in its plain spelling. */
function writeTyped(writer: PartWriter, { guard, plain, doubt }: Filler, cells: Cells, field: number): void {
  let { data } = cells;
  let start = cells.starts[field] as number;
  let end = cells.ends[field] as number;
  while (start < end && (data[start] as number) <= 0x20) start++;
  while (start < end && (data[end - 1] as number) <= 0x20) end--;
  if (plain && !doubt && start < end) {
    data = Buffer.from(plain(data.toString("utf8", start, end)));
    start = 0;
    end = data.length;
  }
  if (start === end) writer.null();
  else if (doubt || (guard && !guard(data, start, end, cells.marks[field] as number)))
    writer.refuse(data, start, end, doubt);
  else writer.text(data, start, end);
}

function writeValue(writer: PartWriter, filler: Filler, cells: Cells, emptyTexts: boolean): void {
  const { field, constant } = filler;
  const mark = field >= 0 && field < cells.count ? (cells.marks[field] as number) : ABSENT;
  if (constant) writer.text(constant, 0, constant.length);
  else if (mark === ABSENT) writer.null();
  else if (!filler.verbatim) writeTyped(writer, filler, cells, field);
  else if (cells.starts[field] === cells.ends[field] && (mark === BARE || (mark !== STRING && !emptyTexts)))
    writer.null();
  else writer.text(cells.data, cells.starts[field] as number, cells.ends[field] as number);
}

/** Writes one file's records as rows of `columns`. */
export class RowWriter {
  readonly writer: PartWriter;
  /** No value has to be respelled. */
  readonly isPlain: boolean;
  readonly take: (cells: Cells) => void;
  /** Of the last record. */
  line = 0;

  constructor(layout: Layout, columns: readonly MappedColumn[]) {
    const { headerLine, emptyTexts } = layout;
    const writer = new PartWriter(
      columns,
      layout.fields.every((field) => field?.declared),
    );
    const fillers = columns.map((column) => fillerFor(layout, column));
    const check = checkerFor(layout);
    this.writer = writer;
    this.isPlain = fillers.every(({ plain, doubt }) => !plain && !doubt);
    const direct = Int32Array.from(fillers, ({ field, constant, plain, doubt }) =>
      constant || plain || doubt ? -1 : field,
    );
    const [starts, ends] = [new Int32Array(direct.length), new Int32Array(direct.length)];
    let record: Cells;
    const other = (column: number): void => writeValue(writer, fillers[column] as Filler, record, emptyTexts);
    this.take = (cells) => {
      this.line = cells.line;
      if (headerLine > 0 && (cells.line <= headerLine || isBlank(cells))) return;
      check(cells);
      record = cells;
      let bytes = 0;
      for (let column = 0; column < direct.length; column++) {
        const field = direct[column] as number;
        if (field < 0 || field >= cells.count || (cells.marks[field] as number) > QUOTED) starts[column] = UNUSUAL;
        else {
          const start = cells.starts[field] as number;
          const end = cells.ends[field] as number;
          starts[column] = start;
          ends[column] = end;
          bytes += end - start;
        }
      }
      writer.row(reading.of(cells.data), starts, ends, bytes, other);
    };
  }
}

export interface CsvPlan {
  layout: Layout;
  columns: readonly MappedColumn[];
  delimiter: string;
}

export interface Converted extends Part {
  /** The lines that its rows took up. */
  lines: number;
}

/** For chunks of whole records from below the header. It throws on any other. */
export function csvConverter({ layout, columns, delimiter }: CsvPlan): (chunk: Buffer) => Converted | undefined {
  const { writer, take } = new RowWriter(layout, columns);
  const stream = new CsvStream(delimiter, take);
  return (chunk) => {
    stream.line = layout.headerLine + 1;
    if (stream.scan(chunk, false, take).length > 0) throw new FileProblem(undefined, "the chunk ends within a record.");
    const part = writer.take();
    return part && { ...part, lines: stream.line - layout.headerLine - 1 };
  };
}
