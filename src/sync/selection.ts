import type { TableConfig } from "../config/tables.ts";
import { FILE_COLUMN, type MappedColumn, type SourceTable } from "../engines/source.ts";
import { KakehiError } from "../errors.ts";
import { isGlob, matchesGlob } from "../model/globs.ts";
import { findNamed, looseName, suggest } from "../model/names.ts";
import type { Column } from "../model/types.ts";

export interface SelectedColumn extends MappedColumn {
  /** The config sets its type. */
  typed: boolean;
  /** The config asks for it by name, so it is no surprise to `new_columns`. */
  named: boolean;
}

/** A column of a table by the name that a user gives it. */
function findColumn<C extends Column>(columns: readonly C[], name: string, { looseNames }: SourceTable): C | undefined {
  return findNamed(columns, name, (column) => column.name, looseNames ? looseName : undefined);
}

function matchesColumn(name: string, pattern: string, looseNames: boolean | undefined): boolean {
  return matchesGlob(name, pattern) || (looseNames === true && matchesGlob(looseName(name), looseName(pattern)));
}

/** What the config says of a source's column, by its name alone. */
export function columnRules(config: TableConfig, looseNames = config.files) {
  const matches = (name: string, patterns: readonly string[] = []): boolean =>
    patterns.some((pattern) => matchesColumn(name, pattern, looseNames));
  const spelled = [...Object.keys(config.columns ?? {}), ...(config.include_columns ?? [])].filter(
    (name) => !isGlob(name),
  );
  // The name in the warehouse is the one that users see, so an exclusion may give that.
  const excludes = (name: string): boolean =>
    [name, storedName(config, name)].some((each) => matches(each, config.exclude_columns));
  const includes = (name: string): boolean =>
    !config.include_columns || (config.files && name === FILE_COLUMN.name) || matches(name, config.include_columns);
  return {
    excludes,
    loads: (name: string): boolean => includes(name) && !excludes(name),
    names: (name: string): boolean => matches(name, spelled),
  };
}

/** The columns that the config lets out of the source, under the names and types that it gives them. */
export function selectColumns(config: TableConfig, table: SourceTable, held: readonly string[] = []): SelectedColumn[] {
  const rules = columnRules(config, table.looseNames);
  const settings = Object.entries(config.columns ?? {});
  const selected = table.columns
    .filter(({ name }) => rules.loads(name) && !held.includes(name))
    .map((from) => {
      const own = settings.find(([name]) => findColumn(table.columns, name, table) === from)?.[1];
      return {
        name: own?.name ?? from.name,
        type: own?.type ?? from.type,
        from,
        typed: own?.type !== undefined,
        named: rules.names(from.name),
        inferred: from.inferred && !own?.type,
      };
    });
  if (selected.length > 0) return selected;
  throw new KakehiError(
    "source",
    `no column of ${table.label} is left to read. Check \`include_columns\` and \`exclude_columns\`.`,
  );
}

/** The names of all the source's columns, in order: one list, or one for each file. */
export const headersOf = ({ headers, columns }: SourceTable): readonly (readonly string[])[] =>
  headers ?? [columns.map(({ name }) => name)];

/** A sentence for each column that the table's entry names and the source lacks. */
export function unknownColumns(config: TableConfig, table: SourceTable): string[] {
  const names = [...new Set(headersOf(table).flat())];
  const known = [...names, ...names.map((name) => storedName(config, name))];
  return config.spelled
    .filter((name) => !known.some((other) => matchesColumn(other, name, table.looseNames)))
    .map((name) => `the config names column "${name}", which ${table.label} does not have.${suggest(name, names)}`);
}

/** The column that an option such as `key` names, by its name in the source or in the warehouse. */
export function columnFor<C extends MappedColumn>(
  option: string,
  name: string,
  columns: readonly C[],
  table: SourceTable,
): C {
  const inSource = findColumn(table.columns, name, table);
  const found = columns.find((column) => column.from === inSource) ?? findColumn(columns, name, table);
  if (found) return found;
  const message = inSource
    ? `${option} column "${name}" is not among the columns that are loaded. Include it, or choose another ${option}.`
    : `${option} column "${name}" not found in ${table.label}.${suggest(
        name,
        table.columns.map((column) => column.name),
      )}`;
  throw new KakehiError("refused", message);
}

/** The configured key, else the primary key where all of it is loaded. Empty where there is none. */
export function keyOf<C extends MappedColumn>(config: TableConfig, columns: readonly C[], table: SourceTable): C[] {
  if (config.key) return config.key.map((name) => columnFor("key", name, columns, table));
  const key = table.primaryKey.map((name) => columns.find((column) => column.from.name === name));
  return key.every((column) => column !== undefined) ? key : [];
}

/** What the config calls a source's column in the warehouse. */
export function storedName({ columns = {} }: TableConfig, name: string): string {
  return findNamed(Object.entries(columns), name, ([from]) => from)?.[1].name ?? name;
}
