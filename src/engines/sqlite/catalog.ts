import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { KakehiError } from "../../errors.ts";
import { textFits } from "../../formats/encode.ts";
import { type ColumnType, INT64, parseType, TEXT } from "../../model/types.ts";
import { quoteName, quoteText, subquery } from "../dialect.ts";
import { findEntry, type SourceEntry, type SourceRequest, type SourceTable } from "../source.ts";
import { collationNamed, columnCollation } from "./collation.ts";

export interface SqliteTable extends SourceTable {
  /** The name by which the rows' numbers can be read, where the table has them. */
  rowid?: string;
  /** By column of a plain table, what SQLite turns every number in it into. */
  affinities?: Map<string, "text" | "real">;
}

interface Entry extends SourceEntry {
  numbered: boolean;
}

function all<T>(database: DatabaseSyncInstance, sql: string): T[] {
  return database.prepare(sql).all() as T[];
}

export function listEntries(database: DatabaseSyncInstance): Entry[] {
  return all<{ name: string; type: string; wr: number }>(
    database,
    `SELECT name, type, wr FROM pragma_table_list
     WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name`,
  ).map(({ name, type, wr }) => ({
    name,
    path: `main.${name}`,
    visible: true,
    view: type === "view",
    numbered: type === "table" && !wr,
  }));
}

const DOUBLE: ColumnType = { kind: "float64" };

/** The types that a declaration may mean, likeliest first. SQLite itself stores any value in any column. */
function candidates(declared: string): ColumnType[] {
  const name = declared.toUpperCase();
  if (/^(DATE|TIME)/.test(name)) {
    const zoned = /TZ|WITH TIME/.test(name);
    const own: ColumnType = {
      kind: name === "DATE" ? "date" : /^TIME\b/.test(name) ? "time" : zoned ? "timestamptz" : "timestamp",
    };
    // Applications also keep times as seconds since 1970, or as Julian days.
    return [own, { kind: "timestamp" }, { kind: "timestamptz" }, INT64, DOUBLE];
  }
  if (name.includes("BOOL")) return [{ kind: "boolean" }];
  if (name.includes("INT")) return [INT64];
  if (/REAL|FLOA|DOUB/.test(name)) return [DOUBLE];
  if (name.includes("BLOB")) return [{ kind: "bytes" }];
  if (/^(DEC|NUM)/.test(name)) return [parseType(name.replace(/^[A-Z]+/, "decimal")) ?? { kind: "decimal" }];
  if (name === "JSON") return [{ kind: "json" }];
  return name === "" || name === "ANY" ? [] : [TEXT];
}

/** Where the declaration leaves the type open, the values settle it. */
function typeOf(database: DatabaseSyncInstance, table: string, column: string, declared: string): ColumnType {
  const types = candidates(declared);
  if (types.length === 1) return types[0] as ColumnType;
  if (types.length > 1) {
    const sample = all<{ value: string }>(
      database,
      `SELECT CAST(${column} AS TEXT) AS value FROM ${table} WHERE ${column} IS NOT NULL LIMIT 100`,
    );
    const fitting = types.map((type) => sample.filter(({ value }) => textFits(value, type)).length);
    return types[fitting.indexOf(Math.max(...fitting))] as ColumnType;
  }
  const [{ classes }] = all<{ classes: string | null }>(
    database,
    `SELECT group_concat(DISTINCT typeof(${column})) AS classes FROM ${table} WHERE ${column} IS NOT NULL`,
  ) as [{ classes: string | null }];
  if (classes === "blob") return { kind: "bytes" };
  if (classes === "integer") return INT64;
  return classes && !/text|blob/.test(classes) ? DOUBLE : TEXT;
}

function describeSelect(database: DatabaseSyncInstance, label: string, sql: string): SqliteTable {
  const columns = (database.prepare(`SELECT * FROM ${sql}`).columns() as { name: string; type: string | null }[]).map(
    ({ name, type: declared }) => {
      const column = quoteName(name);
      const type = typeOf(database, sql, column, declared ?? "");
      const collation = type.kind === "text" ? columnCollation(database, sql, column) : undefined;
      return { name, type, sql: column, nullable: true, indexed: false, collation };
    },
  );
  return { label, sql, columns, primaryKey: [], uniqueKeys: [] };
}

function describeEntry(database: DatabaseSyncInstance, entry: Entry): SqliteTable {
  const table = describeSelect(database, entry.name, quoteName(entry.name));
  const name = quoteText(entry.name);
  const declared = all<{ name: string; type: string; notnull: number; pk: number }>(
    database,
    `SELECT * FROM pragma_table_xinfo(${name}) ORDER BY pk`,
  );
  const indexes = all<{ unique: number; origin: string; columns: string; collations: string }>(
    database,
    `SELECT l."unique", l.origin, json_group_array(i.name ORDER BY i.seqno) AS columns,
       json_group_array(i.coll ORDER BY i.seqno) AS collations
     FROM pragma_index_list(${name}) AS l, pragma_index_xinfo(l.name) AS i WHERE i.key AND NOT l.partial GROUP BY l.name`,
  ).map((index) => ({
    ...index,
    columns: JSON.parse(index.columns) as string[],
    collations: JSON.parse(index.collations) as string[],
  }));
  table.primaryKey = declared.filter((column) => column.pk > 0).map((column) => column.name);
  // Only an INTEGER PRIMARY KEY has no index of its own. Any other primary key may hold NULL.
  const alias = indexes.some((index) => index.origin === "pk") ? undefined : table.primaryKey[0];
  for (const column of table.columns) {
    column.nullable = column.name !== alias && !declared.find(({ name }) => name === column.name)?.notnull;
    column.indexed = column.name === alias || indexes.some((index) => index.columns[0] === column.name);
    // An index that tells rows apart by this column does so by its own collation.
    const keyed = indexes
      .filter(({ origin, unique, columns }) => origin === "pk" || (unique && columns.length === 1))
      .flatMap(({ columns, collations }) => collations[columns.indexOf(column.name)] ?? []);
    if (keyed.length > 0 && column.type.kind === "text") column.collation = keyed.map(collationNamed).find(Boolean);
  }
  // Two spellings of one time, or the number 1 and the text '1', are two keys here and one in the warehouse.
  const plain = (name: string): boolean =>
    table.columns.some(
      (column) =>
        column.name === name &&
        !column.nullable &&
        /INT|CHAR|TEXT/i.test(declared.find((each) => each.name === name)?.type ?? ""),
    );
  table.uniqueKeys = [
    ...(alias ? [[alias]] : []),
    ...indexes.filter((index) => index.unique && index.columns.every(plain)).map((index) => index.columns),
  ];
  if (entry.numbered) {
    table.affinities = new Map();
    for (const { name, type } of declared.filter(({ type }) => !/INT/i.test(type))) {
      if (/CHAR|CLOB|TEXT/i.test(type)) table.affinities.set(name, "text");
      else if (/REAL|FLOA|DOUB/i.test(type) && !/BLOB/i.test(type)) table.affinities.set(name, "real");
    }
    table.rowid = ["_rowid_", "rowid", "oid"].find((id) => !declared.some(({ name }) => name.toLowerCase() === id));
  }
  if (table.rowid) {
    const end = (fn: string): string => `(SELECT ${fn}(${table.rowid}) FROM ${table.sql})`;
    const [{ span }] = all<{ span: number }>(database, `SELECT 1.0 + ${end("max")} - ${end("min")} AS span`) as [
      { span: number },
    ];
    // Ids that are not counted up from one say nothing about the table's size.
    if (span > 0 && span < 1e9) table.estimatedRows = span;
  }
  return table;
}

export function describeTable(database: DatabaseSyncInstance, entries: Entry[], request: SourceRequest): SqliteTable {
  if ("query" in request) return describeSelect(database, "the query", subquery(request.query));
  const entry = findEntry(entries, request.from);
  if (entry instanceof KakehiError) throw entry;
  return describeEntry(database, entry);
}
