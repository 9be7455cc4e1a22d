import { statSync } from "node:fs";
import type { MappedColumn, Reader, Scan, SourceDialect, SourceTable } from "../engines/source.ts";
import { decodeRows } from "../formats/decode.ts";
import type { TextRow } from "../formats/misfit.ts";
import type { ParquetRows, Parts } from "../formats/part.ts";
import type { Hold } from "../state/holds.ts";
import { HoldFilter } from "./erase/holds.ts";

/** A source table at one point in time, and the dialect to ask it things in. */
export interface Opened {
  table: SourceTable;
  reader: Pick<Reader, "read" | "asParquet">;
  dialect: SourceDialect;
}

/** Rows to load. Whoever takes them from `asParquet` does not read the parts. */
export interface Rows extends Parts {
  asParquet?(): ParquetRows[] | undefined;
}

export type Progress = (rows: number, bytes: number, totalRows: number | undefined) => void;

/** The rows of a source table that belong in the warehouse. It counts what it receives. */
export class Feed {
  readonly table: SourceTable;
  readonly dialect: SourceDialect;
  readonly columns: readonly MappedColumn[];
  readonly received = { read: 0, bytes: 0, zero_dates: 0, suppressed: 0 };
  /** Set where rows have been erased from the table. */
  readonly erased: HoldFilter | undefined;
  /** Every row that the warehouse lacks has been read, by a full scan or by a comparison. */
  complete = false;
  private readonly reader: Opened["reader"];
  private readonly filters: Scan["filters"];
  private readonly progress: Progress;

  constructor(
    opened: Opened,
    columns: readonly MappedColumn[],
    filters: Scan["filters"],
    progress: Progress,
    erased: HoldFilter | undefined,
  ) {
    this.erased = erased;
    this.table = opened.table;
    this.dialect = opened.dialect;
    this.reader = opened.reader;
    this.columns = columns;
    this.filters = filters;
    this.progress = progress;
  }

  /** Values computed over the rows. */
  async *summary(columns: readonly MappedColumn[], filter?: string, rest: Pick<Scan, "tail" | "bulk"> = {}): Parts {
    for await (const part of this.reader.read({
      table: this.table,
      columns,
      filters: [...this.filters, filter],
      ...rest,
    })) {
      this.received.bytes += part.data.length;
      yield part;
    }
  }

  /** A small `summary`, as text. */
  async values(columns: readonly MappedColumn[], filter?: string, tail?: string): Promise<TextRow[]> {
    const rows: TextRow[][] = [];
    for await (const part of this.summary(columns, filter, { tail })) rows.push(decodeRows(part, columns));
    return rows.flat();
  }

  /** The rows that match `filter`, or all. */
  rows(filter?: string): Rows {
    const asParquet = (): ParquetRows[] | undefined => {
      if (this.erased) return undefined;
      const files = this.reader.asParquet?.({ table: this.table, columns: this.columns, filters: [] });
      for (const { rows, path } of files ?? []) {
        this.received.read += rows;
        this.received.bytes += statSync(path).size;
      }
      return files;
    };
    return Object.assign(this.parts(filter), { asParquet });
  }

  private async *parts(filter?: string): Parts {
    const bulk = filter === undefined;
    let suppressed = 0;
    for await (const part of this.summary(this.columns, filter, { bulk })) {
      this.received.read += part.rows;
      this.received.zero_dates += part.zeroDates ?? 0;
      this.progress(this.received.read, this.received.bytes, bulk ? this.table.estimatedRows : undefined);
      const kept = this.erased?.apply(part) ?? part;
      suppressed += part.rows - kept.rows;
      if (kept === part || kept.rows > 0) yield kept;
    }
    // A comparison meets the rows again that the cursor has shown.
    this.received.suppressed = Math.max(this.received.suppressed, suppressed);
    this.complete ||= bulk;
  }

  /** The holds whose rows the source has been seen to be without. */
  async spentHolds(): Promise<Hold[]> {
    const { erased, table } = this;
    const unmet = erased && this.complete ? erased.holds.filter((hold) => !erased.met.has(hold)) : [];
    if (!erased || unmet.length === 0 || this.filters.every((filter) => !filter)) return unmet;
    // Rows that a filter hides are still in the source, and would come back once it has changed.
    const { needed } = erased;
    const hidden = new HoldFilter(unmet, this.columns, needed);
    for await (const part of this.reader.read({ table, columns: needed, filters: [], bulk: true })) {
      this.received.bytes += part.data.length;
      hidden.apply(part);
    }
    return unmet.filter((hold) => !hidden.met.has(hold));
  }
}
