import type { FileOptions, SourceBlock } from "../config/schema.ts";
import { KakehiError } from "../errors.ts";
import type { ParquetRows, Parts } from "../formats/part.ts";
import type { FileTraits } from "../formats/tabular/traits.ts";
import type { Collation } from "../model/collation.ts";
import { findNamed, suggest } from "../model/names.ts";
import { type Column, type ColumnType, TEXT } from "../model/types.ts";
import { type Dialect, type Hashing, quoteName } from "./dialect.ts";
import type { Position, ServerIdentity } from "./position.ts";

export interface SourceOptions extends Omit<SourceBlock, "url"> {
  url: string;
  /** The folder that paths are relative to. */
  folder: string;
  signal: AbortSignal;
}

/** A table or view that a source holds. */
export interface SourceEntry {
  name: string;
  /** The name with its schema, where the engine has schemas. */
  path: string;
  /** Whether the name alone finds it. */
  visible: boolean;
  view: boolean;
  /** It stands for files that come one after another. */
  series?: boolean;
  /** For a file that is taken for no table: why. It is not `visible`. */
  leftOut?: string;
}

export interface ReadOptions extends FileOptions {
  /** What the table's earlier files proved. */
  traits?: FileTraits;
  /**
   * Is told of each file that fails, and returns whether that file is set aside. A description then goes on without
   * it. A read still fails, but first tries the remaining files, so that one pass finds all the bad ones.
   */
  onBadFile?(file: SourceFile, error: unknown): boolean;
}

export type SourceRequest = { from: string; options?: ReadOptions } | { query: string };

export interface SourceColumn extends Column {
  /** SQL that gives the column's value in its `type`. */
  sql: string;
  nullable: boolean;
  /** Whether an index starts with it. */
  indexed: boolean;
  /** Its type is a guess from some of its values. */
  inferred?: boolean;
  /** Why that guess is text, where most of its values have another type. */
  whyText?: string;
  /** Set where the source takes texts that differ to be equal. */
  collation?: Collation;
}

/** A file's path within its source. */
export const FILE_COLUMN: SourceColumn = {
  name: "_file",
  type: { ...TEXT, length: 256 },
  sql: "",
  nullable: false,
  indexed: false,
};

/** A described table, view or query. */
export interface SourceTable {
  /** For messages. */
  label: string;
  /** What follows FROM. */
  sql: string;
  columns: SourceColumn[];
  /** Empty where there is none. */
  primaryKey: string[];
  /** Sets of columns that the source itself keeps unique and not NULL. */
  uniqueKeys: string[][];
  estimatedRows?: number;
  /** Why it cannot be read at one point in time, and the fix. */
  inconsistent?: string;
  /** A column's name may differ in case and spacing from one read to the next. */
  looseNames?: boolean;
  /** For a table of files: which they are. */
  files?: readonly SourceFile[];
  /** By column, an id that it keeps when it is renamed, on an engine that has such ids. */
  columnIds?: Record<string, string>;
  /** The names of their columns, for each file whose header differs from the one before. */
  headers?: readonly (readonly string[])[];
  /** What is worth knowing of how they are read. Reading them may add to it. */
  notices?: string[];
  /** What these files and the earlier ones have proved, to be given back for the next. */
  traits?: FileTraits;
}

/** A column as the warehouse names and types it, and where its values come from. */
export interface MappedColumn extends Column {
  from: SourceColumn;
  /** Nobody has stated its type, so a value must look like one of that type, and may widen it. */
  inferred?: boolean;
}

/** A SELECT on one table. */
export interface Scan {
  table: SourceTable;
  columns: readonly MappedColumn[];
  filters: readonly (string | undefined)[];
  /** What follows the filters: GROUP BY, ORDER BY, LIMIT. */
  tail?: string;
  /** Most of the table is wanted, in any order, so several connections may share the work. */
  bulk?: boolean;
}

/** Reads tables at one point in time, one scan after another. A scan that fails leaves the next one possible. */
export interface Reader {
  /** The source's clock at that point. */
  now: Date;
  /** Absent for files. */
  server?: ServerIdentity;
  /** No change past this is visible. */
  position?: Position;
  /** On a replica: every change up to `applied` is visible. */
  replica?: { applied: Position; lagSeconds: number | undefined };
  /** Marks this point in time for `SourceDialect.writtenSince`. */
  mark?: string;
  /** Whether transactions were open, whose commits may come later than any lookback. */
  openTransactions: boolean;
  /** Gives the values in the types of `scan.columns`, exactly, or throws a `Misfit`. */
  read(scan: Scan): Parts;
  /** The same rows, where they already lie in Parquet files just as they are wanted. */
  asParquet?(scan: Scan): ParquetRows[] | undefined;
  close(): Promise<void>;
}

export interface SourceDialect extends Dialect {
  /** A column, or a literal of its type, in a form that sorts as the type does. */
  comparable(value: string, type: ColumnType): string;
  /** Whether a column is at or past a value in canonical text, where `comparable` alone would be slow. */
  atLeast?(value: string, text: string, type: ColumnType): string | undefined;
  /** Whether a cursor or retention column has no value, where that takes more than IS NULL. */
  absent?(value: string, type: ColumnType): string;
  /** Absent where reading the rows costs no more than hashing them. */
  hashing?: Hashing & {
    /** A cast that `castsExactly` allows. */
    cast(value: string, type: ColumnType): string;
  };
  /** A filter for the rows that were written after the reader that gave `mark`, where the table shows that. */
  writtenSince?(table: SourceTable, mark: string): string | undefined;
}

function noSql(): never {
  throw new KakehiError("source", "this source has no SQL.");
}

/** For a source that can only be read whole. */
export const NO_SQL: SourceDialect = { quote: quoteName, literal: noSql, comparable: noSql };

export interface SourceFile {
  /** Within the source, with forward slashes. */
  path: string;
  /** Changes whenever the file is written. */
  version: string;
  /** What `{date}` in the pattern stood for. */
  date?: string;
}

export interface Fingerprint {
  sha256: string;
  bytes: number;
}

/** What a source of files can do beyond reading all of a glob's. */
export interface FileAccess {
  /** As `Source.list`. Files that may or may not be tables are looked into with `options`. */
  list(pattern?: string, options?: FileOptions): Promise<SourceEntry[]>;
  /** In the order of their names, with each number by its value. */
  match(from: string): Promise<SourceFile[]>;
  /** Of the file's unpacked content, or of the first `limit` bytes of that. */
  fingerprint(file: SourceFile, limit?: number): Promise<Fingerprint>;
  /** The SHA-256 of the file as it lies, by which 0.1.0 knew a packed one. */
  hashBytes(file: SourceFile): Promise<string>;
  /**
   * These files as one table. With `withPath`, its last column is `FILE_COLUMN`. Without, a file that is a copy of
   * another is left out.
   */
  describeFiles(files: readonly SourceFile[], options: ReadOptions, withPath: boolean): Promise<SourceTable>;
}

export interface ReaderOptions {
  /** The point in time cannot be had again, so it must survive a scan that is abandoned half-way. */
  irreplaceable?: boolean;
}

/** One database, at one URL. It connects when it is first used, and is never written to. */
export interface Source {
  dialect: SourceDialect;
  /** A column may hold values that its declared type cannot. */
  looselyTyped?: boolean;
  files?: FileAccess;
  /** With a glob, also the tables of the schema that it names, on engines that do not list every schema. */
  list(pattern?: string): Promise<SourceEntry[]>;
  /** Describes many at once. One that cannot be described gives its error in place. */
  describe(requests: readonly SourceRequest[]): Promise<(SourceTable | KakehiError)[]>;
  open(tables: readonly SourceTable[], options?: ReaderOptions): Promise<Reader>;
  close(): Promise<void>;
}

/** The entry that a user means by `from`. */
export function findEntry<T extends SourceEntry>(entries: readonly T[], from: string): T | KakehiError {
  const visible = entries.filter((entry) => entry.visible);
  const found =
    findNamed(visible, from, (entry) => entry.name) ??
    findNamed(entries, from.replaceAll('"', ""), (entry) => entry.path);
  if (found) return found;
  const hint = suggest(
    from,
    entries.map((entry) => (entry.visible && !from.includes(".") ? entry.name : entry.path)),
  );
  return new KakehiError("source", `the source has no table or view "${from}". Set \`from\` to its name.${hint}`);
}

/** Refuses files that have not even a header. */
export function requireColumns(table: SourceTable): SourceTable {
  if (table.columns.length > 0) return table;
  throw new KakehiError("data", `${table.label} is empty: it has not even a header. Have it sent again.`);
}

export function columnsChanged({ label }: SourceTable): KakehiError {
  return new KakehiError("source", `the columns of ${label} changed during the run. Run again.`, { transient: true });
}

/** A value that a scan computes. */
export function computed(name: string, type: ColumnType, sql: string): MappedColumn {
  return { name, type, from: { name, type, sql, nullable: true, indexed: false } };
}
