import type { TableConfig } from "../config/tables.ts";
import { KakehiError } from "../errors.ts";
import { isGlob, matchesGlob } from "../model/globs.ts";
import { suggest } from "../model/names.ts";
import type { Operation } from "../sync/operation.ts";

export interface Selection {
  /** Table names, globs or `tag:NAME`. Default: every table. */
  select?: string[];
  exclude?: string[];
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
        ? matchesGlob(entry.path, glob.name)
        : entry.visible && matchesGlob(entry.name, glob.name),
    );
    if (found.length === 0) operation.notify(`"${glob.name}" matches no table of source ${glob.source}.`);
    return found.map(({ name, path }) => ({ name, from: path }));
  };
}

/** For work that needs no source. */
export function expandFromNames(names: readonly string[]): Expand {
  return async (glob) =>
    names.filter((name) => matchesGlob(name, glob.name.replace(/^[^.]*\./, ""))).map((name) => ({ name }));
}

function picks(table: TableConfig, pattern: string): boolean {
  return pattern.startsWith("tag:") ? (table.tags ?? []).includes(pattern.slice(4)) : matchesGlob(table.name, pattern);
}

/** The config's tables with its globs expanded, then narrowed by `selection`. `more` adds tables that it lacks. */
export async function selectTables(
  operation: Operation,
  selection: Selection,
  expand: Expand,
  more: readonly TableConfig[] = [],
): Promise<Selected> {
  const entries = operation.config.tables;
  const unexpanded: Selected["unexpanded"] = [];
  const expansions = await Promise.all(
    entries.map(async (entry) => {
      if (!isGlob(entry.name)) return [entry];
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
  const tables = [...all.values(), ...more.filter(({ name, mode }) => all.get(name)?.mode !== mode)];

  const { select = [], exclude = [] } = selection;
  for (const pattern of unexpanded.length === 0 ? [...select, ...exclude] : []) {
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
  return { tables: tables.filter(chosen), unexpanded: allNamed ? [] : unexpanded };
}
