import { release } from "../../formats/bytes.ts";
import { Misfit } from "../../formats/misfit.ts";
import type { ParquetRows, Parts } from "../../formats/part.ts";
import { CsvStream, wholeLines } from "../../formats/tabular/csv.ts";
import { notInEncoding } from "../../formats/tabular/text.ts";
import { looseName } from "../../model/names.ts";
import { sameType } from "../../model/types.ts";
import { FILE_COLUMN, type MappedColumn } from "../source.ts";
import { inFile } from "./content.ts";
import type { FileTable } from "./describe.ts";
import type { Inspected } from "./inspect.ts";
import { type RowPlan, RowWriter } from "./rows.ts";
import { withHelp } from "./threads.ts";
import type { Notify } from "./values.ts";

/** Where chunks keep ending inside a quoted value, the other threads' work is wasted. */
const MOST_MISSES = 8;

/** As a `Records`, with the parts that other threads have made of whole chunks in between. */
async function* csvParts({ csv, parquet, headerLine }: Inspected, plan: RowPlan, rows: RowWriter): Parts {
  const { dialect, open } = csv as NonNullable<Inspected["csv"]>;
  const stream = new CsvStream(dialect, rows.take);
  let misses = 0;
  const wanted = (): boolean => !rows.isOrdered && misses < MOST_MISSES && stream.line > headerLine;
  for await (const [chunk, helped] of withHelp(
    { ...plan, dialect },
    wholeLines(open()),
    // One keeps up with the one thread that unpacks a Parquet file.
    { wanted, most: parquet && 1 },
  )) {
    const usable = helped && stream.isBetweenRecords && chunk.at(-1) === 0x0a && !rows.screen?.isUndecided;
    if (usable) stream.line += helped.lines;
    else stream.push(chunk);
    misses = stream.isBetweenRecords ? Math.max(misses - 0.25, 0) : misses + 1;
    const own = (usable || rows.writer.full) && rows.writer.take();
    if (own) yield own;
    if (!usable) continue;
    release(chunk);
    yield { rows: helped.rows, data: helped.data };
  }
  stream.end();
}

async function* recordParts({ records }: Inspected, { writer, take }: RowWriter): Parts {
  for await (const _ of records(take)) {
    const part = writer.full && writer.take();
    if (part) yield part;
  }
}

async function* fileParts(inspected: Inspected, rest: Omit<RowPlan, "layout">, notify: Notify): Parts {
  const { records: _, csv, parquet: __, ...layout } = inspected;
  const { file } = layout;
  const plan = { ...rest, layout };
  const rows = new RowWriter(plan, notify);
  try {
    yield* csv ? csvParts(inspected, plan, rows) : recordParts(inspected, rows);
    rows.screen?.end();
  } catch (error) {
    if (!(error instanceof Misfit)) throw inFile(file, error);
    throw error.garbled
      ? inFile(file, notInEncoding(rows.line, "utf-8"))
      : error.locate(`${file.path}, line ${rows.line}`);
  }
  const last = rows.writer.take();
  if (last) yield last;
}

/** The rows of files, one file after another, in the types of `columns`. */
export async function* readRows(table: FileTable, columns: readonly MappedColumn[], signal: AbortSignal): Parts {
  const { inspected, options, traits, notices } = table;
  const nulls = { stated: options.nulls, proved: traits?.nullWords ?? [] };
  const said = new Map<string, string>();
  let failure: unknown;
  for (const each of inspected) {
    const notify: Notify = (subject, line, message) => {
      if (!said.has(subject)) said.set(subject, `${each.file.path}, line ${line}: ${message}`);
    };
    try {
      for await (const part of fileParts(each, { columns, nulls }, notify)) {
        signal.throwIfAborted();
        if (!failure) yield part;
      }
    } catch (error) {
      if (!options.onBadFile?.(each.file, error) && !failure) throw error;
      failure ??= error;
    }
    signal.throwIfAborted();
  }
  if (failure) throw failure;
  notices.push(...said.values());
}

/** Undefined unless every file is Parquet, and has each of the columns that it has in just the type that is wanted. */
export function asParquet(files: readonly Inspected[], columns: readonly MappedColumn[]): ParquetRows[] | undefined {
  const all = files.map(({ file, parquet, partitions }) => {
    if (!parquet) return undefined;
    const values = columns.map(({ from, type }): ParquetRows["values"][number] | undefined => {
      const isNamed = ({ name }: { name: string }): boolean => looseName(name) === looseName(from.name);
      const [own, folder] = [parquet.columns.find(isNamed), partitions?.find(isNamed)];
      if (own) return own.exact && sameType(own.type, type) ? { column: own.name } : undefined;
      if (!folder?.constant) return { constant: from === FILE_COLUMN ? file.path : null };
      // DuckDB's own cast is exact for these.
      const exact = type.kind === "text" || (folder.type?.kind === type.kind && /^(int64|date)$/.test(type.kind));
      return exact ? { constant: folder.constant } : undefined;
    });
    return values.every((value) => value !== undefined)
      ? { path: parquet.path, rows: parquet.rows, values }
      : undefined;
  });
  return all.every((each) => each !== undefined) ? all : undefined;
}
