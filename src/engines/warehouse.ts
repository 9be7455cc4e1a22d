import type { Schemas } from "../config/load.ts";
import type { WarehouseBlock } from "../config/schema.ts";
import type { ParquetRows, Parts } from "../formats/part.ts";
import type { Relation } from "../model/names.ts";
import type { Column, ColumnType } from "../model/types.ts";
import type { Dialect, Hashing } from "./dialect.ts";
import type { Partitions } from "./partitions.ts";

export interface WarehouseOptions extends WarehouseBlock {
  schemas: Schemas;
  /** The folder that paths are relative to. */
  folder: string;
  /** Nothing will be written, and a warehouse that does not exist is not created. */
  readOnly: boolean;
  /** Aborts before the warehouse is closed. */
  signal: AbortSignal;
  notify(message: string): void;
}

export interface WarehouseDialect extends Dialect {
  maxIdentifierBytes: number;
  /** The most columns that a table or view can have. */
  maxColumns?: number;
  /** The most bytes of a text, where that is less than sources allow. */
  maxTextBytes?: number;
  /** Names that no column may have. */
  reservedColumns?: readonly string[];
  /** Types of its own whose values a cast would lose. */
  uncastable?: readonly string[];
  /** A reader sees new views with old rows, so `__latest` must find its slot in the ledger, as of the reader's time. */
  latestByLedger: boolean;
  /** Reading one column of every row costs far less than reading them all. */
  columnar?: boolean;
  /** A join on a range is many times slower than a filter by constants, so a delta view takes a branch per slot. */
  slowRangeJoins?: boolean;
  /** An UPDATE can stand in a WITH clause, and return the rows that it wrote. */
  updateReturns?: boolean;
  /** Deleting a row and inserting it again costs far less than updating it. */
  updatesByReinsert?: boolean;
  /** The system column that tells equal rows apart, on an engine that has `rowDependents`. */
  rowAddress?: string;
  hashing: Hashing;
  relation(relation: Relation): string;
  /** Two names that give the same text here cannot stand side by side. */
  fold(name: string): string;
  /** The type in which this warehouse keeps values of `type`. */
  storedType(type: ColumnType): ColumnType;
  typeName(type: ColumnType): string;
  /** A text that sorts by its bytes, whatever the database's locale. */
  inByteOrder(text: string): string;
  /** What two values must agree in to be the same key. */
  identity(value: string, type: ColumnType): string[];
  /** Whether two values differ, where NULL is a value like any other. */
  distinct(a: string, b: string, type: ColumnType): string;
}

/** A row of a small result, each value as text. */
export type Row = (string | null)[];

export interface ColumnChange extends Column {
  /** SQL for the new value, from the row as it was. */
  using: string;
  /** It also ceases to be NOT NULL. */
  optional?: boolean;
}

/** A column of a table that kakehi did not make. */
export interface DeclaredColumn {
  name: string;
  /** Its type, as the engine spells it. */
  declared: string;
  /** A row cannot be inserted without a value for it. */
  required: boolean;
}

export const declaredColumns = (rows: readonly Row[]): DeclaredColumn[] =>
  rows.map(([name, declared, required]) => ({
    name: name as string,
    declared: declared as string,
    required: required === "1",
  }));

/** Where a warehouse that spreads rows over nodes puts them. The others take no notice. */
export interface Placement {
  distkey?: string;
  sortkey?: readonly string[];
}

export interface CreateOptions {
  /** The table need not survive a crash. */
  scratch?: boolean;
  placement?: Placement;
}

export interface NewColumn extends Column {
  /** SQL for the value of a row that is loaded without one. */
  fallback?: string;
  /** SQL that follows the type, for an engine's own use. */
  clause?: string;
}

export interface LoadOptions {
  /** The table was created in this transaction and is still empty. */
  fresh?: boolean;
  /** Joins on the table follow, so the engine should learn what it holds. */
  analyze?: boolean;
}

/** Users' foreign keys and triggers, to which deleting a row and inserting it again is not the same as keeping it. */
export interface RowDependents {
  /** The columns that each foreign key references. */
  keys: string[][];
}

/** Every change is atomic with the others, and leaves users' views, grants, comments and indexes in place. */
export interface Transaction {
  readonly partitions?: Partitions;
  /** Returns the number of rows that the statement wrote. */
  execute(sql: string): Promise<number>;
  query(sql: string): Promise<Row[]>;
  /** As `query`, for one that sums many rows into few groups, on engines that must be told so. */
  summarize?(sql: string): Promise<Row[]>;
  /** DDL on something that readers may be using. It does not make them queue behind it for long. */
  alter(sql: string): Promise<void>;
  create(relation: Relation, columns: readonly NewColumn[], options?: CreateOptions): Promise<void>;
  /** Makes a scratch table of a SELECT's result, and returns its number of rows. */
  createAs(relation: Relation, select: string): Promise<number>;
  schemas(): Promise<string[]>;
  tablesIn(schema: string): Promise<string[]>;
  /** The column names of a table or view, or undefined where there is none. */
  columnsOf(relation: Relation): Promise<string[] | undefined>;
  declarationsOf(table: Relation): Promise<DeclaredColumn[]>;
  /** The views that read a table directly. */
  viewsOn(relation: Relation): Promise<Relation[]>;
  /** Why this user could not make the views on a table or view again, as a change of type needs. Each has its fix. */
  viewObstacles?(relation: Relation): Promise<string[]>;
  /** Undefined where a table has none. An engine that enforces no foreign key and runs no trigger lacks this. */
  rowDependents?(table: Relation): Promise<RowDependents | undefined>;
  /** As `execute`, for a DELETE or an UPDATE of `table`. It is refused where a foreign key would act on other rows. */
  modify?(table: Relation, sql: string): Promise<number>;
  /** Appends parts that hold `columns`. Throws a `Misfit` for a value that the warehouse cannot hold. */
  load(relation: Relation, columns: readonly Column[], parts: Parts, options?: LoadOptions): Promise<void>;
  /** As `load`, on an engine that reads such a file itself. */
  loadParquet?(relation: Relation, columns: readonly Column[], file: ParquetRows): Promise<void>;
  /**
   * Deletes the rows that match `filter`, or all, so that their space can be used again. Returns their count. It is
   * refused as `modify` is.
   */
  purge(relation: Relation, filter?: string): Promise<number>;
  retype(relation: Relation, changes: readonly ColumnChange[]): Promise<void>;
  /**
   * Drops a column, and the indexes and constraints that are on it alone. If that would break anything else, the
   * transaction is refused, at its commit at the latest.
   */
  dropColumn(table: Relation, name: string): Promise<void>;
  /**
   * Creates or replaces a view. With `reshaped`, its columns may be others than it had. A view that stands on it and
   * needs a column that has gone must be defined again too, or the commit is refused.
   */
  defineView(relation: Relation, select: string, reshaped: boolean): Promise<void>;
  /** Makes finding a few rows by `key` cheap from now on, on engines where that takes an index. */
  indexKey?(relation: Relation, key: readonly string[]): Promise<void>;
}

export interface TransactionOptions {
  /** The name of a lease that is held from before the work until it is committed. */
  lease?: string;
  /** Aborting rolls the transaction back, even while the engine does not answer. */
  signal?: AbortSignal;
  /** Roll back at the end, in place of committing. */
  discard?: boolean;
  /** Makes the transaction read-only. Each statement that would write is given to this, and not sent. */
  instead?: Instead;
}

export type Instead = (sql: string) => void;

/** Whether a statement of kakehi's own only reads. */
export const isRead = (sql: string): boolean => /^(SELECT|WITH RECURSIVE)\b/.test(sql);

export type QueryValue = string | number | boolean | null;

export interface QueryResult {
  columns: { name: string; numeric: boolean }[];
  /** A number that a double cannot hold exactly is given as text. */
  rows: QueryValue[][];
}

/** A warehouse. It connects when it is first used. */
export interface Warehouse {
  dialect: WarehouseDialect;
  /** For an engine that takes seconds over any statement: how long a silence is no sign of trouble. */
  patienceMs?: number;
  /** For an engine whose warehouse is a file that the first write creates. */
  exists?(): Promise<boolean>;
  /** Why this user could not create or fill the schemas, each with its fix. */
  obstacles(): Promise<string[]>;
  /** Limits that the warehouse is nearing, each with what to do. */
  warnings?(): Promise<string[]>;
  transaction<T>(work: (transaction: Transaction) => Promise<T>, options?: TransactionOptions): Promise<T>;
  /** Runs one statement of a user's, which cannot write. */
  read(sql: string): Promise<QueryResult>;
  /** Gives back the space of rows that have been deleted. `placement` is what the config asks for, if anything. */
  reclaim(relation: Relation, options: { lease: string; placement: Placement }): Promise<void>;
  /**
   * For an engine whose warehouse is a file: leaves no byte in it of the rows, columns and tables that have been
   * removed. It writes the whole file afresh, and must be called outside any transaction.
   */
  wipe?(): Promise<void>;
  close(): Promise<void>;
}

export function createTableSql(
  dialect: WarehouseDialect,
  relation: Relation,
  columns: readonly NewColumn[],
  kind = "TABLE",
): string {
  const fields = columns.map(({ name, type, fallback, clause }) =>
    [dialect.quote(name), dialect.typeName(type), fallback && `DEFAULT ${fallback}`, clause].filter(Boolean).join(" "),
  );
  return `CREATE ${kind} ${dialect.relation(relation)} (${fields.join(", ")})`;
}

/** For `storedType`: a decimal that may have more digits than the warehouse's becomes a fitted one. */
export function withinDigits(type: ColumnType, precision: number): ColumnType {
  if (type.kind !== "decimal" || (type.precision ?? Infinity) <= precision) return type;
  return { kind: "decimal", precision, scale: Math.min(type.scale ?? 9, 9), fitted: true };
}

/** An integer's text as a number, where that is exact. */
export function exactInteger(text: string): number | string {
  return Number.isSafeInteger(Number(text)) ? Number(text) : text;
}
