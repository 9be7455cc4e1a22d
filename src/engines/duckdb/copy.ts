import { quoteName, quoteText } from "../dialect.ts";

export type Query = (sql: string) => Promise<unknown[][]>;

/** The name under which the copy is attached. A file's own name never holds a dot. */
const COPY = quoteName("kakehi.copy");

export const DETACH_COPY = `DETACH DATABASE IF EXISTS ${COPY}`;

interface ForeignKey {
  parent: string;
  columns: string[];
  referenced: string[];
}

interface Table {
  name: string;
  /** Those that are stored, and not generated. */
  columns: string[];
  foreignKeys: ForeignKey[];
}

const nameOf = (schema: unknown, table: unknown): string => [schema, table].map(String).map(quoteName).join(".");

/** By lower-case name, as a foreign key may spell its parent in another case. */
async function listTables(query: Query): Promise<Map<string, Table>> {
  const tables = new Map<string, Table>();
  const columns = await query(
    `SELECT schema_name, table_name, column_name FROM duckdb_columns()
     WHERE database_name = current_database() AND NOT is_generated AND table_oid IN (SELECT table_oid FROM duckdb_tables())`,
  );
  for (const [schema, table, column] of columns) {
    const name = nameOf(schema, table);
    const entry = tables.get(name.toLowerCase()) ?? { name, columns: [], foreignKeys: [] };
    entry.columns.push(quoteName(column as string));
    tables.set(name.toLowerCase(), entry);
  }
  const keys = await query(
    `SELECT schema_name, table_name, referenced_table, constraint_column_names, referenced_column_names
     FROM duckdb_constraints() WHERE database_name = current_database() AND constraint_type = 'FOREIGN KEY'`,
  );
  for (const [schema, table, parent, own, referenced] of keys) {
    tables.get(nameOf(schema, table).toLowerCase())?.foreignKeys.push({
      parent: nameOf(schema, parent).toLowerCase(),
      columns: (own as string[]).map(quoteName),
      referenced: (referenced as string[]).map(quoteName),
    });
  }
  return tables;
}

/** DuckDB looks for a row's parent only among the rows of earlier statements, so a tree goes in level by level. */
async function copyTree(query: Query, insert: string, from: string, to: string, keys: ForeignKey[]): Promise<void> {
  const placed = keys.map(({ columns, referenced }) => {
    const same = columns.map((column, index) => `p.${referenced[index]} = t.${column}`);
    const unset = columns.map((column) => `t.${column} IS NULL`);
    return `(${unset.join(" OR ")} OR EXISTS (SELECT 1 FROM ${to} AS p WHERE ${same.join(" AND ")}))`;
  });
  const among = (list: string): string => `t.rowid IN (SELECT id FROM temp.${list})`;
  await query(`CREATE OR REPLACE TEMPORARY TABLE waiting AS SELECT rowid AS id FROM ${from}`);
  while ((await query("SELECT 1 FROM temp.waiting LIMIT 1")).length > 0) {
    await query(
      `CREATE OR REPLACE TEMPORARY TABLE ready AS
       SELECT t.rowid AS id FROM ${from} AS t WHERE ${among("waiting")} AND ${placed.join(" AND ")}`,
    );
    // Rows that reference each other are left to DuckDB, which takes them or says why not.
    const level = (await query("SELECT 1 FROM temp.ready LIMIT 1")).length > 0 ? "ready" : "waiting";
    await query(`${insert} AS t WHERE ${among(level)}`);
    await query(`CREATE OR REPLACE TEMPORARY TABLE waiting AS FROM temp.waiting EXCEPT FROM temp.${level}`);
  }
}

/**
 * Writes all that a database holds into a new file of the same storage format. COPY FROM DATABASE could bring the rows
 * too, but fails on a table that references itself.
 */
export async function copyDatabase(query: Query, path: string): Promise<void> {
  const [[catalog, version, blockSize] = []] = await query(
    `SELECT database_name, rtrim(tags['storage_version'], '+'), block_size
     FROM duckdb_databases() JOIN pragma_database_size() USING (database_name) WHERE database_name = current_database()`,
  );
  const own = quoteName(catalog as string);
  const tables = await listTables(query);
  await query(
    `ATTACH ${quoteText(path)} AS ${COPY} (STORAGE_VERSION ${quoteText(version as string)}, BLOCK_SIZE ${blockSize})`,
  );
  const copyRows = async (id: string): Promise<void> => {
    const table = tables.get(id);
    if (!table) return;
    tables.delete(id);
    for (const { parent } of table.foreignKeys) await copyRows(parent);
    const [from, to, names] = [`${own}.${table.name}`, `${COPY}.${table.name}`, table.columns.join(", ")];
    const insert = `INSERT INTO ${to} (${names}) SELECT ${names} FROM ${from}`;
    const inward = table.foreignKeys.filter(({ parent }) => parent === id);
    await (inward.length > 0 ? copyTree(query, insert, from, to, inward) : query(insert));
  };
  await query(`BEGIN; COPY FROM DATABASE ${own} TO ${COPY} (SCHEMA); COMMIT; BEGIN`);
  for (const id of tables.keys()) await copyRows(id);
  await query(`COMMIT; CHECKPOINT ${COPY}; ${DETACH_COPY}`);
}
