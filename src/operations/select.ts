import type { SnapshotConfig, TableConfig } from "../config/tables.ts";
import { KakehiError } from "../errors.ts";
import { isGlob, matchesEntry, matchesGlob } from "../model/globs.ts";
import { suggest } from "../model/names.ts";
import type { SpoolListing } from "../spool/spool.ts";
import type { Operation } from "../sync/operation.ts";

export interface Selection {
  /** Table names, globs or `tag:NAME`. Default: every table. */
  select?: string[];
  exclude?: string[];
}

/** A narrower choice than users can spell. */
export interface Choice {
  /** Keys of `tables`. A glob that is not among them is not asked of its source, unless it could win over one that is. */
  entries?: ReadonlySet<string>;
  /** A pattern that matches nothing is no error, as a glob may yet bring its table. */
  lenient?: boolean;
  /** Has the last word on the tables, once they are known. */
  claim?(tables: TableConfig[]): TableConfig[];
}

/** The tables that the spool holds captures of, each with the options of its newest. */
export function spooledTables({ captures }: SpoolListing): SnapshotConfig[] {
  return [
    ...new Map(captures.map(({ manifest: { table } }) => [table.name, { ...table, unlisted: true as const }])).values(),
  ];
}

/** The tables that a glob in `tables` stands for. */
export type Expand = (glob: TableConfig) => Promise<Pick<TableConfig, "name" | "from">[]>;

export interface Selected {
  tables: TableConfig[];
  /** The globs whose source could not be asked for its tables. */
  unexpanded: { glob: TableConfig; error: unknown }[];
}

export function expandFromSource(operation: Operation): Expand {
  return async (glob) => {
    const entries = await operation.sources.attempt(glob.source, ({ source }) => source.list(glob.name));
    const found = entries.filter((entry) =>
      glob.name.includes(".")
        ? !entry.leftOut && matchesGlob(entry.path, glob.name)
        : entry.visible && matchesGlob(entry.name, glob.name),
    );
    for (const { name, path, leftOut } of entries)
      if (leftOut && matchesGlob(name, glob.name)) operation.notify(`${path} is left out: ${leftOut}`);
    if (found.length === 0) operation.notify(`"${glob.name}" matches no table of source ${glob.source}.`);
    return found.map(({ name, path }) => ({ name, from: path }));
  };
}

/** For work that needs no source. */
export function expandFromNames(names: readonly string[]): Expand {
  return async (glob) => names.filter((name) => matchesEntry(name, glob.name)).map((name) => ({ name }));
}

function picks(table: TableConfig, pattern: string): boolean {
  return pattern.startsWith("tag:") ? (table.tags ?? []).includes(pattern.slice(4)) : matchesGlob(table.name, pattern);
}

/** The entry that wins a table must not let out a column which a glob of the same table keeps in. */
function withExclusionsOf(entries: readonly TableConfig[], table: TableConfig): TableConfig {
  const names = [table.name, ...(table.from && !table.files ? [table.from.replaceAll(/["`]|^[^.]*\./g, "")] : [])];
  const globs = entries.filter(
    ({ name, source }) =>
      isGlob(name) && name !== table.entry && source === table.source && names.some((own) => matchesEntry(own, name)),
  );
  const more = globs.flatMap(({ exclude_columns = [] }) => exclude_columns);
  const own = table.exclude_columns ?? [];
  return {
    ...table,
    exclude_columns: [...own, ...new Set(more.filter((pattern) => !own.includes(pattern)))],
    include_columns: table.include_columns ?? globs.find((glob) => glob.include_columns)?.include_columns,
  };
}

/** The config's tables with its globs expanded, then narrowed by `selection`. `more` adds tables that it lacks. */
export async function selectTables(
  operation: Operation,
  selection: Selection & Choice,
  expand: Expand,
  more: readonly TableConfig[] = [],
): Promise<Selected> {
  const entries = operation.config.tables;
  const unexpanded: Selected["unexpanded"] = [];
  const wanted = (table: TableConfig): boolean => selection.entries?.has(table.entry) ?? true;
  const expansions = await Promise.all(
    entries.map(async (entry, index) => {
      if (!isGlob(entry.name)) return [entry];
      if (!entries.slice(index).some((later) => later.source === entry.source && isGlob(later.name) && wanted(later)))
        return [];
      const found = await expand(entry).catch((error) => void unexpanded.push({ glob: entry, error }));
      return found?.map((table) => ({ ...entry, ...table })) ?? [];
    }),
  );
  // An exact name wins over any glob, and an earlier glob over a later one.
  const exact = new Set(entries.map(({ name }) => name.toLowerCase()));
  const all = new Map<string, TableConfig>();
  for (const table of expansions.flat()) {
    const other = all.get(table.name);
    if (entries.includes(table) || !(exact.has(table.name.toLowerCase()) || other)) all.set(table.name, table);
    else if (other && !entries.includes(other) && (other.source !== table.source || other.from !== table.from)) {
      const both = [other, table].map(({ source, from }) => `${from} of source ${source}`).join(" and ");
      throw new KakehiError(
        "config",
        `globs make two tables called "${table.name}": ${both}. Give each an entry with its own name.`,
      );
    }
  }
  const own = [...all.values()].map((table) => withExclusionsOf(entries, table));
  const tables = [...own, ...more.filter(({ name, mode }) => all.get(name)?.mode !== mode)];

  const { select = [], exclude = [] } = selection;
  for (const pattern of unexpanded.length === 0 && !selection.lenient ? [...select, ...exclude] : []) {
    if (tables.some((table) => picks(table, pattern))) continue;
    const known = tables.flatMap(({ name, tags = [] }) => [name, ...tags.map((tag) => `tag:${tag}`)]);
    throw new KakehiError(
      "config",
      `"${pattern}" matches no table in the config.${suggest(pattern, [...new Set(known)])}`,
    );
  }
  const chosen = (table: TableConfig): boolean =>
    (select.length === 0 || select.some((pattern) => picks(table, pattern))) &&
    !exclude.some((pattern) => picks(table, pattern));
  const allNamed =
    select.length > 0 && select.every((pattern) => entries.some(({ name }) => name === pattern && !isGlob(name)));
  // A capture whose entry has left the config is loaded by whichever run comes first.
  const picked = tables.filter(
    (table) => chosen(table) && (wanted(table) || !entries.some(({ entry }) => entry === table.entry)),
  );
  return {
    tables: selection.claim?.(picked) ?? picked,
    unexpanded: allNamed ? [] : unexpanded.filter(({ glob }) => wanted(glob)),
  };
}
