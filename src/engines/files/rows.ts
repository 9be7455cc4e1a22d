import { reading } from "../../formats/bytes.ts";
import type { Part } from "../../formats/part.ts";
import { IS_NULL, PartWriter, UNUSUAL } from "../../formats/part-writer.ts";
import { BARE, Cells, FileProblem, QUOTED } from "../../formats/tabular/cells.ts";
import { type CsvDialect, CsvStream } from "../../formats/tabular/csv.ts";
import { Screen } from "../../formats/tabular/screen.ts";
import { looseName } from "../../model/names.ts";
import { FILE_COLUMN, type MappedColumn } from "../source.ts";
import type { Layout } from "./inspect.ts";
import { type Notify, type Nulls, ValueWriter } from "./values.ts";

function isBlank({ data, starts, ends, count }: Cells, from = 0): boolean {
  for (let field = from; field < count; field++) {
    for (let at = starts[field] as number; at < (ends[field] as number); at++)
      if ((data[at] as number) > 0x20) return false;
  }
  return true;
}

function ragged(cells: Cells, needed: number, headerLine: number): FileProblem {
  const { line, count } = cells;
  if (count === 1 && cells.text(0).startsWith("```"))
    return new FileProblem(line, "this line is a Markdown fence. Remove it, or set `footer: 1` if it is the last.");
  let fix = "Put quotes around a value that holds the separator or a line break.";
  if (count < needed) fix += " If the file ends in lines that are no data, set `footer` to their number.";
  if (line <= headerLine + 3)
    fix += ` If line ${Math.max(headerLine, 1)} is not the header, set \`skip\` or \`header\`.`;
  return new FileProblem(line, `it has ${count} fields, and the header has ${needed}. ${fix}`);
}

/** Makes sure that no value of a record goes unread. */
function checkerFor({ fields, rectangular, lines, headerLine }: Layout): (cells: Cells) => void {
  const needed = fields.findLastIndex(Boolean) + 1;
  const unnamed = [...fields.keys()].filter((field) => !fields[field] && field < needed);
  return (cells) => {
    const stray = cells.count > needed && lines && !isBlank(cells, needed);
    if (rectangular && (stray || cells.count < needed)) throw ragged(cells, needed, headerLine);
    for (const field of stray ? Array(cells.count).keys() : unnamed) {
      if (!fields[field] && cells.text(field).trim())
        throw new FileProblem(cells.line, `field ${field + 1} has a value, and the header gives it no name. Name it.`);
    }
  };
}

/** All that it takes to turn a file's records into rows. It is plain data, so that other threads can have it. */
export interface RowPlan {
  layout: Layout;
  columns: readonly MappedColumn[];
  nulls: Nulls;
}

/** How one file fills one column. */
interface Filler {
  /** The field whose values can be taken as they lie, where they are in their usual spelling. Else -1. */
  direct: number;
  values?: ValueWriter;
  write(cells: Cells): void;
}

function fillersFor({ layout, columns, nulls }: RowPlan, writer: PartWriter, notify: Notify): Filler[] {
  const { file, fields, partitions = [] } = layout;
  const all = [...fields, ...partitions];
  const places = new Map(all.map((field, place) => [field && looseName(field.name), place]));
  return columns.map((column): Filler => {
    if (column.from.name === FILE_COLUMN.name && column.from.sql === FILE_COLUMN.sql) {
      const path = Buffer.from(file.path);
      return { direct: -1, write: () => writer.text(path, 0, path.length) };
    }
    const place = places.get(looseName(column.from.name)) ?? -1;
    const field = all[place];
    if (!field) return { direct: -1, write: () => writer.null() };
    const values = new ValueWriter(column, field, layout, nulls, notify);
    if (field.constant === undefined)
      return { direct: values.isDirect ? place : -1, values, write: (cells) => values.write(writer, cells, place) };
    const constant = new Cells().fill([{ text: field.constant, mark: BARE }], 0);
    return { direct: -1, write: () => values.write(writer, constant, 0) };
  });
}

/** Writes one file's records as rows. */
export class RowWriter {
  readonly writer: PartWriter;
  /** The records must be read in their order, by one thread. */
  readonly isOrdered: boolean;
  readonly screen: Screen | undefined;
  readonly take: (cells: Cells) => void;
  /** Of the last record. */
  line = 0;

  constructor(plan: RowPlan, notify: Notify = () => {}) {
    const { layout, columns, nulls } = plan;
    const { headerLine, lines } = layout;
    const writer = new PartWriter(
      columns,
      layout.fields.every((field) => field?.declared),
    );
    const fillers = fillersFor(plan, writer, notify);
    const check = checkerFor(layout);
    this.writer = writer;
    this.isOrdered = fillers.some(({ values }) => values?.isOrdered);
    const direct = Int32Array.from(fillers, (filler) => filler.direct);
    // A word for NULL can be a usual text or number, so values that start like one get a closer look.
    const words = (nulls.stated ?? ["\\N", ...nulls.proved]).map((word) => Buffer.from(word));
    const nullLengths = new Int32Array(256);
    for (const word of words) nullLengths[word[0] ?? 0] = Math.max(nullLengths[word[0] ?? 0] as number, word.length);
    const longestNull = Math.max(...nullLengths);
    const [starts, ends] = [new Int32Array(direct.length), new Int32Array(direct.length)];
    let record: Cells;
    const other = (column: number): void => (fillers[column] as Filler).write(record);
    const write = (cells: Cells): void => {
      this.line = cells.line;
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
          if (end - start > longestNull) continue;
          if (start === end && cells.marks[field] === BARE) starts[column] = IS_NULL;
          else if (end - start <= (nullLengths[cells.data[start] as number] as number)) starts[column] = UNUSUAL;
        }
      }
      writer.row(reading.of(cells.data), starts, ends, bytes, other);
    };
    const screen = layout.screen && new Screen(layout.screen, { write, notify });
    this.screen = screen;
    this.take = (cells) => {
      if (lines && (cells.line <= headerLine || isBlank(cells))) return;
      if (!screen || screen.passes(cells)) write(cells);
    };
  }
}

export interface CsvPlan extends RowPlan {
  dialect: CsvDialect;
}

export interface Converted extends Part {
  /** The lines that its rows took up. */
  lines: number;
}

/** For chunks of whole records from below the header. It throws on any other, and on one that may end in a footer. */
export function csvConverter(plan: CsvPlan): (chunk: Buffer) => Converted | undefined {
  const { writer, take, screen } = new RowWriter(plan);
  const stream = new CsvStream(plan.dialect, take);
  const { headerLine } = plan.layout;
  return (chunk) => {
    stream.line = headerLine + 1;
    if (stream.scan(chunk, false, take).length > 0) throw new FileProblem(undefined, "the chunk ends within a record.");
    if (screen?.isUndecided) throw new FileProblem(undefined, "the chunk may end in a title or a footer.");
    const part = writer.take();
    return part && { ...part, lines: stream.line - headerLine - 1 };
  };
}
