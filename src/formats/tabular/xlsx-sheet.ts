import { type Cell, FileProblem, MAX_COLUMNS, MAX_RECORD_BYTES, QUOTED, tooWide, UNCALCULATED } from "./cells.ts";
import { type Archive, damaged, type Listener } from "./xlsx-archive.ts";
import { cellOf, type Styles, unescaped } from "./xlsx-cells.ts";

export interface SheetRow {
  line: number;
  cells: (Cell | undefined)[];
}

/** Gathers the text of a cell or of a shared string, less its formula and its reading in kana. */
class Gatherer {
  private text = "";
  private inValue = false;
  private inReading = false;
  /** Some programs write an inline text a second time, as the cell's value. */
  private inline = false;
  hasFormula = false;
  hasValue = false;

  mark(name: string, opens: boolean): void {
    if (name === "t") this.inValue = opens;
    else if (name === "v") {
      this.inValue = opens && !this.inline;
      this.hasValue = true;
    } else if (name === "is" && opens) [this.text, this.inline] = ["", true];
    else if (name === "f") this.hasFormula = true;
    else if (name === "rPh") this.inReading = opens;
  }

  readonly add = (text: string): void => {
    if (!this.inValue || this.inReading) return;
    this.text += text;
    if (this.text.length > MAX_RECORD_BYTES) throw tooLong(undefined);
  };

  take(): string {
    const { text } = this;
    this.text = "";
    this.inline = this.hasFormula = this.hasValue = false;
    return text;
  }
}

const tooLong = (line: number | undefined): FileProblem =>
  new FileProblem(line, `a row is longer than the limit of ${MAX_RECORD_BYTES >> 20} MB. Split its values.`);

/** The texts that cells refer to by number. They are read as far as they are asked for, and kept as bytes. */
export class SharedStrings {
  private data = Buffer.alloc(1 << 16);
  private readonly starts = [0];
  private readonly reading: AsyncGenerator<void> | undefined;

  constructor(archive: Archive, name: string | undefined) {
    if (!name) return;
    archive.requireRoomFor(name);
    const gatherer = new Gatherer();
    this.reading = archive.scan(name, {
      open: (tag) => gatherer.mark(tag, true),
      text: gatherer.add,
      close: (tag) => (tag === "si" ? this.add(unescaped(gatherer.take())) : gatherer.mark(tag, false)),
    });
  }

  private add(text: string): void {
    const at = this.starts.at(-1) as number;
    const most = at + text.length * 3;
    if (most > this.data.length) {
      const larger = Buffer.allocUnsafeSlow(most * 2);
      this.data.copy(larger, 0, 0, at);
      this.data = larger;
    }
    this.starts.push(at + this.data.write(text, at));
  }

  async readUpTo(index: number): Promise<void> {
    while (this.starts.length <= index + 1 && (await this.reading?.next())?.done === false);
  }

  cell(index: number): Cell | undefined {
    const [start, end] = [this.starts[index], this.starts[index + 1]];
    if (start === undefined || end === undefined) throw damaged(`it lacks the text number ${index}`);
    return start < end ? { text: this.data.toString("utf8", start, end), mark: QUOTED } : undefined;
  }

  async close(): Promise<void> {
    await this.reading?.return(undefined);
  }
}

/** The column of a reference such as `AB12`, from 0. */
function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + (reference.charCodeAt(at) & 31);
  return column - 1;
}

/** A sheet's rows that have a value, a few at a time. */
export async function* sheetRows(
  archive: Archive,
  name: string,
  styles: Styles,
  strings: SharedStrings,
): AsyncIterable<Iterable<SheetRow>> {
  /** A number stands for a shared string, until those have been read that far. */
  type Draft = { line: number; cells: (Cell | number | undefined)[] };
  const [gatherer, drafts] = [new Gatherer(), [] as Draft[]];
  let row: Draft = { line: 0, cells: [] };
  let cell: Record<string, string | undefined> = {};
  let [column, highest, size] = [-1, -1, 0];
  const endCell = (): void => {
    // Only a formula of the type `str` can have the empty text for its result.
    const needsValue = gatherer.hasFormula && !(gatherer.hasValue && cell.t === "str");
    const text = gatherer.take();
    let value = cell.t === "s" && text ? Number(text) : cellOf(text, cell.t ?? "n", Number(cell.s ?? 0), styles);
    if (needsValue && !text) value = { text: "=", mark: UNCALCULATED };
    if (value === undefined) return;
    if (column >= MAX_COLUMNS) throw tooWide(row.line);
    if (column < 0 || row.cells[column] !== undefined) throw damaged(`the cell ${cell.r} is out of place`);
    if (typeof value === "number" && value > highest) highest = value;
    size += text.length;
    if (size > MAX_RECORD_BYTES) throw tooLong(row.line);
    row.cells[column] = value;
  };
  const listener: Listener = {
    open(tag, attributes) {
      if (tag === "c") {
        cell = attributes();
        column = cell.r ? columnOf(cell.r) : column + 1;
        gatherer.take();
      } else if (tag === "row") {
        const line = Number(attributes().r ?? row.line + 1);
        // The header is known by its line, so a row that claimed an earlier one would be skipped.
        if (!(line > row.line)) throw damaged(`the row after row ${row.line} is out of place`);
        [row, column, size] = [{ line, cells: [] }, -1, 0];
      } else gatherer.mark(tag, true);
    },
    text: gatherer.add,
    close(tag) {
      if (tag === "c") endCell();
      else if (tag === "row" && row.cells.length > 0) drafts.push(row);
      else gatherer.mark(tag, false);
    },
  };
  function* finished(): Iterable<SheetRow> {
    for (const { line, cells: values } of drafts.splice(0)) {
      let length = 0;
      const cells = values.map((value) => {
        const found = typeof value === "number" ? strings.cell(value) : value;
        length += found?.text.length ?? 0;
        if (length > MAX_RECORD_BYTES) throw tooLong(line);
        return found;
      });
      if (length > 0) yield { line, cells };
    }
  }
  for await (const _ of archive.scan(name, listener)) {
    await strings.readUpTo(highest);
    yield finished();
  }
  // Their checksum stands at their end.
  await strings.readUpTo(Infinity);
}
