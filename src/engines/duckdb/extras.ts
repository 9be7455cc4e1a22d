import type { Relation } from "../../model/names.ts";
import { quoteName, quoteText } from "../dialect.ts";
import { mentions } from "../dropped-columns.ts";
import type { Row, WarehouseDialect } from "../warehouse.ts";

/** What users have put on a table or view, and CREATE OR REPLACE loses. */
export interface Extras {
  /** The statements that bring it back. */
  restore: string[];
  /** It has a constraint that no statement can bring back, so it must be changed in place. */
  constrained: boolean;
  indexed: boolean;
  /** The indexes and keys that cover a column in `dropped` and another, and so can neither stay nor go with it. */
  blocking: string[];
}

export const inSchema = (schema: string): string =>
  `database_name = current_database() AND lower(schema_name) = lower(${quoteText(schema)})`;

/** The names of the tables and views that have any extras. */
export const ADORNED_SQL = `SELECT table_name FROM duckdb_tables() WHERE comment IS NOT NULL OR index_count > 0
  UNION SELECT table_name FROM duckdb_constraints()
  UNION SELECT view_name FROM duckdb_views() WHERE comment IS NOT NULL
  UNION SELECT table_name FROM duckdb_columns() WHERE comment IS NOT NULL OR column_default IS NOT NULL`;

export function extrasSql({ schema, name }: Relation, kind: "TABLE" | "VIEW"): string {
  const named = (column: string): string => `${inSchema(schema)} AND lower(${column}) = lower(${quoteText(name)})`;
  const own =
    kind === "TABLE" ? `duckdb_tables() WHERE ${named("table_name")}` : `duckdb_views() WHERE ${named("view_name")}`;
  return `SELECT 'own', NULL, comment, NULL FROM ${own}
    UNION ALL SELECT if(is_generated, 'generated', 'column'), column_name, comment, column_default
      FROM duckdb_columns() WHERE ${named("table_name")}
    UNION ALL SELECT constraint_type, constraint_column_names[1], NULL, constraint_text FROM duckdb_constraints() WHERE ${named("table_name")}
    UNION ALL SELECT 'index', index_name, comment, sql FROM duckdb_indexes() WHERE ${named("table_name")}
    UNION ALL SELECT 'referenced', NULL, NULL, NULL FROM duckdb_constraints() WHERE ${named("referenced_table")}`;
}

export interface Subject {
  dialect: WarehouseDialect;
  relation: Relation;
  kind: "TABLE" | "VIEW";
  /** The columns that cease to be NOT NULL. */
  optional?: readonly string[];
  /** The columns that have gone, whose extras go with them. */
  dropped?: readonly string[];
}

/** An index blocks ALTER, so the columns come first. */
const ORDER = ["own", "column", "NOT NULL", "PRIMARY KEY", "index"];

/** From the rows of `extrasSql`. */
export function extrasFrom(rows: readonly Row[], subject: Subject): Extras {
  const { dialect, relation, kind, optional = [], dropped = [] } = subject;
  const target = dialect.relation(relation);
  const isDropped = (name: string): boolean => dropped.map(dialect.fold).includes(dialect.fold(name));
  const columns = rows.filter(([what]) => what === "column").map(([, name]) => name as string);
  const covered = ([what, name, , sql]: Row): string[] => {
    if (what !== "index" && what !== "PRIMARY KEY") return name ? [name] : [];
    return columns.filter((column) => mentions(sql?.slice(sql.indexOf("(")) ?? "", column));
  };
  const going = rows.filter((row) => covered(row).some(isDropped));
  const blocking = going
    .filter((row) => !covered(row).every(isDropped))
    .map(([what, name]) => (what === "index" ? `index ${name}` : "its primary key"));
  const place = ([what]: Row): number => ORDER.indexOf(what as string);
  const restore = rows
    .filter((row) => !going.includes(row))
    .toSorted((a, b) => place(a) - place(b))
    .flatMap(([what, name, comment, sql]) => {
      const column = quoteName(name ?? "");
      const commenting = (subject: string): string[] =>
        comment ? [`COMMENT ON ${subject} IS ${quoteText(comment)}`] : [];
      if (what === "own") return commenting(`${kind} ${target}`);
      if (what === "index")
        return [sql as string, ...commenting(`INDEX ${dialect.relation({ ...relation, name: name as string })}`)];
      if (what === "PRIMARY KEY") return [`ALTER TABLE ${target} ADD ${sql}`];
      if (what === "NOT NULL")
        return optional.includes(name as string) ? [] : [`ALTER TABLE ${target} ALTER ${column} SET NOT NULL`];
      const fallback = sql && kind === "TABLE" ? [`ALTER TABLE ${target} ALTER ${column} SET DEFAULT ${sql}`] : [];
      return [...fallback, ...commenting(`COLUMN ${target}.${column}`)];
    });
  const indexed = rows.some(([what]) => what === "index" || what === "PRIMARY KEY");
  return { restore, blocking, indexed, constrained: rows.some((row) => place(row) < 0) };
}
