import type { TableConfig } from "../config/tables.ts";
import type { SourceTable } from "../engines/source.ts";
import { KakehiError } from "../errors.ts";
import type { ExcludedColumn, Exclusions } from "../model/exclusions.ts";
import { looseName } from "../model/names.ts";
import { namesOf } from "../model/renames.ts";
import { renamesOf, type StoredColumn, type TableState } from "../state/tables.ts";
import { columnRules, headersOf } from "./selection.ts";

/** What is known of a source's columns from its last read. */
export interface EarlierColumns {
  /** The names of those that were loaded. */
  read: string[];
  exclusions: Exclusions | undefined;
}

export const earlierColumns = ({
  columns,
  exclusions,
}: Pick<TableState, "columns" | "exclusions">): EarlierColumns => ({
  read: columns.filter(({ dropped }) => !dropped).map(({ name, from = name }) => from),
  exclusions,
});

/** `screenColumns`, for one table or file. */
function screenHeader(
  config: TableConfig,
  names: readonly string[],
  ids: SourceTable["columnIds"],
  before: EarlierColumns | undefined,
): Exclusions {
  const rules = columnRules(config);
  const present = names.flatMap((name, place): ExcludedColumn[] =>
    rules.excludes(name) ? [{ name, place, next: names[place + 1], id: ids?.[name] }] : [],
  );
  if (!before) return { excluded: present };

  const fold = config.files ? looseName : (name: string): string => name.toLowerCase();
  const places = new Map(names.map((name, place) => [fold(name), place]));
  const placeOf = (name = ""): number => places.get(fold(name)) ?? -1;
  const among = (some: readonly string[]): ((name: string) => boolean) => {
    const folded = new Set(some.map(fold));
    return (name) => folded.has(fold(name));
  };
  // With nothing on record, any exclusion that finds no column may have found one the last time.
  const unmatched = (config.exclude_columns ?? []).filter(
    (pattern) => !names.some(columnRules({ ...config, exclude_columns: [pattern] }).excludes),
  );
  const unplaced = (some: readonly string[]): ExcludedColumn[] => some.map((name) => ({ name, place: -1 }));
  const known = [...unplaced(before.read), ...(before.exclusions?.excluded ?? unplaced(unmatched))];
  const earlier = [...new Map(known.map((column) => [fold(column.name), column])).values()].filter(({ name }) =>
    rules.excludes(name),
  );
  const [wasExcluded, wasRead] = [among(earlier.map(({ name }) => name)), among(before.read)];
  const vanished = earlier.filter(({ name }) => placeOf(name) < 0);
  const appeared = names.filter((name) => !wasRead(name) && !wasExcluded(name));
  // A column that has been made anew under an excluded name stands at the end, past its former neighbour.
  const replaces = (name: string, { name: own, place, next }: ExcludedColumn): boolean =>
    names[place] === name || (placeOf(name) < placeOf(next) && placeOf(next) < placeOf(own));
  const isSuspect = (name: string): boolean =>
    earlier.some(({ id }) => id !== undefined && id === ids?.[name]) ||
    (appeared.includes(name) && (vanished.length > 0 || earlier.some((column) => replaces(name, column))));
  const held = names.filter((name) => isSuspect(name) && rules.loads(name) && !rules.names(name));
  if (held.length > 0) return { excluded: [...earlier, ...present.filter(({ name }) => !wasExcluded(name))], held };
  const settled = appeared.filter((name) => rules.excludes(name) || rules.names(name));
  const missed = vanished.filter(({ name }) => before.exclusions || config.spelled.includes(name) || wasRead(name));
  return { excluded: settled.length < missed.length ? [...present, ...missed] : present };
}

/**
 * Finds the new columns that may be excluded ones under another name: any that appears once an excluded one has
 * vanished, and one that stands where an excluded one stood. Each file's header is set against those before it.
 */
export function screenColumns(
  config: TableConfig,
  table: SourceTable,
  before: EarlierColumns | undefined,
): Exclusions | undefined {
  if (!config.exclude_columns?.length) return undefined;
  const { loads } = columnRules(config);
  const held = new Set<string>();
  let known = before;
  for (const names of headersOf(table)) {
    const exclusions = screenHeader(config, names, table.columnIds, known);
    for (const name of exclusions.held ?? []) held.add(name);
    const read = new Set([...(known?.read ?? []), ...names.filter((name) => loads(name) && !held.has(name))]);
    known = { read: [...read], exclusions };
  }
  return { excluded: known?.exclusions?.excluded ?? [], held: held.size > 0 ? [...held] : undefined };
}

/** The failure of a table that has columns held back, unless the config has since said what they are. */
export function heldColumnsError(config: TableConfig, exclusions: Exclusions | undefined): KakehiError | undefined {
  const rules = columnRules(config);
  const held = exclusions?.held?.filter((name) => rules.loads(name) && !rules.names(name)) ?? [];
  const excluded = exclusions?.excluded.map(({ name }) => name).filter(rules.excludes) ?? [];
  if (held.length === 0 || excluded.length === 0 || config.new_columns === "ignore") return undefined;
  const quoted = (names: readonly string[], joint: string): string => names.map((name) => `"${name}"`).join(joint);
  return new KakehiError(
    "refused",
    `column ${quoted(held, ", ")} is held back, as it may be the excluded ${quoted(excluded, " or ")} under ` +
      `another name. The other columns still sync. Add it to \`exclude_columns\`, or load it with \`columns: { ${held[0]}: {} }\`.`,
  );
}

/** Whether the config keeps a stored column in the source. */
export function isLeftOut(config: TableConfig, { name, from = name }: StoredColumn): boolean {
  const rules = columnRules(config);
  // A renamed column that an older state does not know the source's name of is still listed under that name.
  const renamed = Object.entries(config.columns ?? {}).find(([, own]) => own.name === name)?.[0];
  return rules.excludes(name) || ![from, renamed ?? from].some(rules.loads);
}

/** A sentence for each excluded column that the warehouse still has. */
export function leftoverColumns(
  config: TableConfig,
  { columns, archive = [] }: Pick<TableState, "columns" | "archive">,
): string[] {
  if (!config.exclude_columns?.length && !config.include_columns) return [];
  const gone = columns.filter(({ dropped }) => dropped).map(({ name }) => name);
  const names = [...columns, ...archive.filter(({ name }) => columns.every((own) => own.name !== name))]
    .filter((column) => isLeftOut(config, column))
    .flatMap(({ name }) =>
      [...namesOf(name, renamesOf(columns))].filter((each) => each === name || gone.includes(each)),
    );
  return [...new Set(names)].map(
    (name) =>
      `column "${name}" is excluded, but the warehouse may still hold its old values. ` +
      `Remove them with \`kakehi drop --table ${config.name} --column ${name} --yes\`.`,
  );
}
