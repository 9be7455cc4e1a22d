import { hasCode, KakehiError } from "../../errors.ts";
import { isTemporal } from "../../model/types.ts";
import { subquery } from "../dialect.ts";
import { findEntry, type SourceColumn, type SourceEntry, type SourceRequest, type SourceTable } from "../source.ts";
import { isLegacy, type MysqlColumn } from "./charsets.ts";
import { collationNamed } from "./collation.ts";
import type { Link } from "./connections.ts";
import { quote, text } from "./dialect.ts";
import { declarationOf, mapType } from "./types.ts";

export interface MysqlTable extends SourceTable {
  /** It is no view and no query. */
  plain?: boolean;
}

interface Entry extends SourceEntry {
  schema: string;
  engine: string | null;
  rows: number;
}

/** The engines on which a transaction sees one point in time. */
const TRANSACTIONAL = /^(InnoDB|RocksDB|TokuDB)$/i;

/** The tables of the URL's database, and of the `others` that the config names. */
export async function listEntries(link: Link, others: readonly string[] = []): Promise<Entry[]> {
  const rows = await link.rows(
    `SELECT table_schema, table_name, table_schema = DATABASE(), table_type, engine, table_rows FROM information_schema.tables
     WHERE table_type <> 'SEQUENCE' AND (table_schema IN (${["DATABASE()", ...others.map(text)].join(", ")})
       OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')) ORDER BY 1, 2`,
  );
  return (rows as string[][]).map(([schema = "", name = "", own, type, engine = null, count]) => {
    return {
      schema,
      name,
      path: `${schema}.${name}`,
      visible: own === "1",
      view: type === "VIEW",
      engine,
      rows: Number(count),
    };
  });
}

/** Rows of an information_schema view for these tables, by table. The first two columns must be schema and name. */
async function byTable(
  link: Link,
  select: string,
  entries: readonly Entry[],
  order: string,
): Promise<Map<string, string[][]>> {
  const among = (names: string[]): string => [...new Set(names)].map(text).join(", ");
  const found = new Map<string, string[][]>();
  if (entries.length === 0) return found;
  const where = `table_schema IN (${among(entries.map(({ schema }) => schema))}) AND table_name IN (${among(entries.map(({ name }) => name))})`;
  for (const [schema, name, ...rest] of (await link.rows(`${select} WHERE ${where} ORDER BY ${order}`)) as string[][]) {
    found.set(`${schema}.${name}`, [...(found.get(`${schema}.${name}`) ?? []), rest]);
  }
  return found;
}

function textTraits({ type }: Pick<SourceColumn, "type">, collation: string | undefined): Partial<MysqlColumn> {
  return type.kind === "text" && collation ? { legacy: isLegacy(collation), collation: collationNamed(collation) } : {};
}

async function describeTable(link: Link, entry: Entry, declared: string[][], indexed: string[][]): Promise<MysqlTable> {
  const sql = `${quote(entry.schema)}.${quote(entry.name)}`;
  // MariaDB declares JSON as LONGTEXT, and tells the two apart only in a result.
  const long = declared.filter(([, type]) => type === "longtext").map(([name = ""]) => quote(name));
  const fields = long.length > 0 ? (await link.result(`SELECT ${long.join(", ")} FROM ${sql} LIMIT 0`)).fields : [];
  const json = fields.filter((field) => declarationOf(field) === "json").map(({ name }) => name);
  const columns = declared.map(([name = "", declaration = "", nullable, collation]): MysqlColumn => {
    const mapped = mapType(name, json.includes(name) ? "json" : declaration);
    return {
      name,
      ...mapped,
      ...textTraits(mapped, collation),
      // An all-zero date arrives as NULL.
      nullable: nullable === "YES" || isTemporal(mapped.type),
      indexed: indexed.some(([, column, place]) => column === name && place === "1"),
    };
  });
  const keyOf = (index: string): string[] =>
    indexed.filter(([name]) => name === index).map(([, column]) => column as string);
  const unique = [
    ...new Set(indexed.filter(([, , , repeats]) => repeats === "0").map(([index]) => index as string)),
  ].map(keyOf);
  const transactional = entry.view || TRANSACTIONAL.test(entry.engine ?? "");
  return {
    label: entry.path,
    sql,
    columns,
    primaryKey: keyOf("PRIMARY"),
    uniqueKeys: unique.filter((key) =>
      key.every((name) => columns.some((column) => column.name === name && !column.nullable)),
    ),
    plain: !entry.view,
    estimatedRows: entry.rows || undefined,
    inconsistent: transactional
      ? undefined
      : `its engine is ${entry.engine}. Convert it with ALTER TABLE … ENGINE = InnoDB`,
  };
}

async function describeQuery(link: Link, query: string): Promise<SourceTable> {
  const sql = subquery(query);
  const { fields } = await link.result(`SELECT * FROM ${sql} LIMIT 0`);
  const columns = fields.map((field) => ({
    name: field.name,
    ...mapType(field.name, declarationOf(field)),
    nullable: true,
    indexed: false,
  }));
  return { label: "the query", sql, columns, primaryKey: [], uniqueKeys: [] };
}

/** A result tells only the collation that it is sent in. One statement, which reads no row, asks for all the queries' own. */
async function addTextTraits(link: Link, all: readonly SourceTable[]): Promise<void> {
  const queries = all.filter(({ columns }) => columns.some(({ type }) => type.kind === "text"));
  if (queries.length === 0) return;
  const selects = queries.map(({ sql, columns }) => {
    const names = columns.map((column) => (column.type.kind === "text" ? `COLLATION(MAX(${column.sql}))` : "''"));
    return `(SELECT CONCAT_WS(',', ${names.join(", ")}, COUNT(*)) FROM ${sql} WHERE FALSE)`;
  });
  const [row = []] = await link.rows(`SELECT ${selects.join(", ")}`);
  for (const [index, { columns }] of queries.entries()) {
    const names = row[index]?.split(",") ?? [];
    for (const [place, column] of columns.entries()) Object.assign(column, textTraits(column, names[place]));
  }
}

export async function describeTables(
  link: Link,
  requests: readonly SourceRequest[],
): Promise<(SourceTable | KakehiError)[]> {
  const plain = (from: string): string => from.replaceAll("`", '"');
  const schemas = requests.flatMap((request) =>
    "from" in request ? (/^"?([^."]+)"?\./.exec(plain(request.from))?.[1] ?? []) : [],
  );
  const all = await listEntries(link, [...new Set(schemas)]);
  const named = requests.map((request) => ("from" in request ? findEntry(all, plain(request.from)) : request));
  const entries = named.filter((item) => "path" in item);
  // This lists invisible columns too, which * would skip.
  const columns =
    "SELECT table_schema, table_name, column_name, column_type, is_nullable, collation_name FROM information_schema.columns";
  const indexes =
    "SELECT table_schema, table_name, index_name, column_name, seq_in_index, non_unique FROM information_schema.statistics";
  const [declared, indexed] = [
    await byTable(link, columns, entries, "ordinal_position"),
    await byTable(link, indexes, entries, "seq_in_index"),
  ];
  const tables: (SourceTable | KakehiError)[] = [];
  for (const item of named) {
    try {
      if (item instanceof KakehiError) throw item;
      tables.push(
        await ("query" in item
          ? describeQuery(link, item.query)
          : describeTable(link, item, declared.get(item.path) ?? [], indexed.get(item.path) ?? [])),
      );
    } catch (error) {
      if (!hasCode(error, "source") || error.transient) throw error;
      tables.push(error);
    }
  }
  await addTextTraits(
    link,
    tables.filter(
      (table, index): table is SourceTable =>
        "query" in (requests[index] as SourceRequest) && !(table instanceof KakehiError),
    ),
  );
  return tables;
}
