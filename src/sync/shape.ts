import type { TableConfig } from "../config/tables.ts";
import type { MappedColumn, SourceTable } from "../engines/source.ts";
import type { WarehouseDialect } from "../engines/warehouse.ts";
import { KakehiError } from "../errors.ts";
import type { Exclusions } from "../model/exclusions.ts";
import { fitName, looseName } from "../model/names.ts";
import { findRenames } from "../model/renames.ts";
import { type Column, type ColumnType, commonType, formatType, isInteger, sameType, TEXT } from "../model/types.ts";
import { readColumns, type StoredColumn } from "../state/tables.ts";
import { earlierColumns, isLeftOut, screenColumns } from "./exclusions.ts";
import type { Fitting } from "./fitting.ts";
import { keyOf, type SelectedColumn, selectColumns, unknownColumns } from "./selection.ts";

export interface TypeChange extends Column {
  was: ColumnType;
}

/** How a source's columns map onto a warehouse table, and what must change there first. */
export interface Shape {
  /** What is read and loaded. */
  columns: MappedColumn[];
  key: MappedColumn[];
  /** Every column of the table afterwards, also those that are no longer read. */
  stored: StoredColumn[];
  added: Column[];
  /** These keep their values. */
  widened: TypeChange[];
  /** These lose their values, and must be filled again. */
  reset: TypeChange[];
  exclusions: Exclusions | undefined;
  notices: string[];
}

export const isReshaped = ({ added, widened, reset }: Shape): boolean =>
  added.length + widened.length + reset.length > 0;

/** Whether the only changes are longer texts and larger integers, under which every stored value prints as it did. */
export const onlyRoomier = ({ added, widened, reset }: Shape): boolean =>
  added.length + reset.length === 0 &&
  widened.every(
    ({ type, was }) =>
      [type, was].every(isInteger) || [type, was].every(({ kind, native }) => kind === "text" && !native),
  );

export interface ShapeInput {
  config: TableConfig;
  table: SourceTable;
  /** Undefined where the table is yet to be made. */
  stored: readonly StoredColumn[] | undefined;
  exclusions: Exclusions | undefined;
  dialect: WarehouseDialect;
  fitting: Fitting;
  /** Every row is about to be written again, so a column can take any type. */
  rewriting: boolean;
}

const OWN_COLUMNS = {
  replace: [],
  incremental: ["_deleted_at"],
  snapshot: ["_slot", "_captured_at", "_valid_from", "_valid_to"],
};

function requireDistinctNames(columns: readonly MappedColumn[], { config, dialect }: ShapeInput): void {
  const taken = new Map<string, string>(OWN_COLUMNS[config.mode].map((name) => [name, `kakehi's own "${name}"`]));
  for (const name of dialect.reservedColumns ?? []) taken.set(name, `the system column "${name}"`);
  for (const { name, from } of columns) {
    const other = taken.get(dialect.fold(name));
    if (other) {
      const fix = `Rename one, as in \`columns: { ${from.name}: { name: ${from.name}_2 } }\`, or give it an alias in the query.`;
      throw new KakehiError(
        "refused",
        `column "${from.name}" and ${other} would have the same name in the warehouse. ${fix}`,
      );
    }
    taken.set(dialect.fold(name), `column "${from.name}"`);
  }
}

/** The columns that kakehi sets beside a table's own, in its views and while it compares rows. */
const WORKING_COLUMNS = { replace: 0, incremental: 5, snapshot: 2 };

/** A table that loads once but could never be merged into is refused before that. */
function requireRoom(count: number, { config, dialect }: ShapeInput): void {
  const most = (dialect.maxColumns ?? Infinity) - WORKING_COLUMNS[config.mode];
  if (count <= most) return;
  throw new KakehiError(
    "refused",
    `the table would have ${count} columns, and in mode ${config.mode} this warehouse has room for ${most}. ` +
      "Leave some out with `exclude_columns`, or split them over two tables with `include_columns`.",
  );
}

/** A type that holds the values of both, within the warehouse's limits. */
export function widerType(a: ColumnType, b: ColumnType, dialect: WarehouseDialect): ColumnType | undefined {
  const common = commonType(a, b);
  const stored = common && dialect.storedType(common);
  // Where the digits run out, the whole ones give way: too few of those is an error, too few of the others rounds.
  return stored?.fitted ? { ...stored, scale: common?.scale } : stored;
}

function typeFor(column: SelectedColumn, was: ColumnType | undefined, input: ShapeInput): ColumnType {
  const { config, dialect, fitting } = input;
  // A guessed type stays as it is from one night to the next, until a value needs a wider one.
  const rewriting = input.rewriting && !column.inferred;
  let wanted = dialect.storedType(
    column.inferred ? (fitting.widened.get(column.name) ?? was ?? column.type) : column.type,
  );
  if (wanted.fitted) wanted = fitting.fit(column.name, was?.fitted ? was : wanted, !was || rewriting);
  if (!was || rewriting || sameType(was, wanted)) return wanted;
  const wider = widerType(was, wanted, dialect);
  const type = wider && (wanted.fitted && wider.precision ? { ...wider, fitted: wanted.fitted } : wider);
  // History cannot be read again, so a snapshot takes text before it refuses a capture.
  if (config.mode === "snapshot" || column.inferred) return type ?? TEXT;
  if (type && (!column.typed || sameType(type, wanted) || (was.kind === "text" && wanted.kind === "text"))) return type;
  throw new KakehiError(
    "refused",
    `column "${column.name}" is ${formatType(was)} in the warehouse and ${formatType(wanted)} in the ` +
      `${column.typed ? "config" : "source"}, and the change could lose data. Run with --full-refresh to load it ` +
      `afresh in the new type, or keep every value with \`columns: { ${column.from.name}: text }\`.`,
  );
}

/** Records the source's order, and the columns that have taken another's place in it. */
function withPlaces(
  stored: StoredColumn[],
  read: readonly Column[],
  before: readonly StoredColumn[] = [],
): StoredColumn[] {
  const renames = findRenames(readColumns(before), read);
  const inOrder = stored.filter(({ dropped }) => !dropped).every(({ name }, place) => read[place]?.name === name);
  if (inOrder && renames.length === 0) return stored;
  const places = new Map(read.map(({ name }, place) => [name, place]));
  return stored.map((column) => {
    const former = renames.find(([, name]) => name === column.name)?.[0];
    const formerly = former ? [...new Set([...(column.formerly ?? []), former])] : column.formerly;
    return { ...column, place: places.get(column.name), formerly };
  });
}

/** Works out the shape, or refuses. It changes nothing. */
export function planShape(input: ShapeInput): Shape {
  const { config, table, dialect } = input;
  const unknown = unknownColumns(config, table);
  // On a first load this is a typing mistake, which in `exclude_columns` would let the column out.
  if (!input.stored && unknown.length > 0) throw new KakehiError("refused", unknown.join(" "));
  const exclusions = screenColumns(
    config,
    table,
    input.stored && earlierColumns({ columns: [...input.stored], exclusions: input.exclusions }),
  );
  const selected = selectColumns(config, table, exclusions?.held).map((column) => ({
    ...column,
    name: fitName(column.name, "", dialect.maxIdentifierBytes),
  }));
  requireDistinctNames(selected, input);

  const fold = table.looseNames ? looseName : dialect.fold;
  const stored = new Map((input.stored ?? []).map((column) => [fold(column.name), column]));
  const shape: Shape = {
    columns: [],
    key: [],
    stored: [],
    added: [],
    widened: [],
    reset: [],
    exclusions,
    notices: unknown,
  };
  const unread = new Set(stored.keys());
  for (const column of selected) {
    const folded = fold(column.name);
    const before = stored.get(folded);
    const surprise = input.stored && !before && !column.named;
    if (surprise && config.new_columns === "ignore") continue;
    if (surprise && config.new_columns === "fail") {
      const fix = "Name it under `columns` to load it, or under `exclude_columns` to leave it out.";
      throw new KakehiError(
        "refused",
        `${table.label} has a new column "${column.from.name}", and \`new_columns\` is fail. ${fix}`,
      );
    }
    const name = before?.name ?? column.name;
    const type = typeFor({ ...column, name }, before?.type, input);
    let earlier = before?.earlier;
    if (!before) {
      shape.added.push({ name, type });
      if (input.stored) shape.notices.push(`column "${name}" is added, as ${formatType(type)}.`);
    } else if (!sameType(before.type, type)) {
      const wider = widerType(before.type, type, dialect);
      const keeps =
        !input.rewriting ||
        column.inferred ||
        (wider && !wider.fitted && sameType(wider, type)) ||
        (type.kind === "text" && !type.native);
      (keeps ? shape.widened : shape.reset).push({ name, type, was: before.type });
      shape.notices.push(`column "${name}" changes from ${formatType(before.type)} to ${formatType(type)}.`);
      earlier = [...(earlier ?? []), before.type];
    }
    const whyText = input.fitting.whyText.get(name) ?? column.from.whyText;
    if (whyText && column.inferred && type.kind === "text" && before?.type.kind !== "text")
      shape.notices.push(`column "${name}" is text, as ${whyText}`);
    shape.columns.push({ name, type, from: column.from, inferred: column.inferred });
    const from = column.from.name === name ? undefined : column.from.name;
    stored.set(folded, { name, type, from, collation: column.from.collation, earlier, formerly: before?.formerly });
    unread.delete(folded);
  }
  for (const folded of unread) {
    const column = stored.get(folded) as StoredColumn;
    const excluded = isLeftOut(config, column) || undefined;
    if (!column.dropped && !excluded)
      shape.notices.push(`column "${column.name}" is no longer read from the source. It stays in the warehouse.`);
    stored.set(folded, { ...column, dropped: true, excluded });
  }
  if (shape.columns.length === 0) {
    throw new KakehiError(
      "refused",
      `${table.label} has none of the table's columns. Check \`from\`, or set \`new_columns: add\`.`,
    );
  }
  if (shape.added.length > 0) requireRoom(stored.size, input);
  return {
    ...shape,
    key: keyOf(config, shape.columns, table),
    stored: withPlaces([...stored.values()], shape.columns, input.stored),
    // Reading a table's files adds to its notices.
    get notices() {
      return [...shape.notices, ...(table.notices ?? [])];
    },
  };
}
