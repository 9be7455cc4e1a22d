import type { ConfigInput } from "../../config/schema.ts";
import type { Source, SourceColumn, SourceTable } from "../../engines/source.ts";
import { Misfit } from "../../formats/misfit.ts";
import { freeName } from "../../model/free-name.ts";
import { type ColumnType, formatType, isInteger, isTemporal, TEXT } from "../../model/types.ts";

type Options = NonNullable<ConfigInput["tables"][string]>;

export interface Proposal {
  table: string;
  mode: "replace" | "incremental";
  /** Why, and what else is worth knowing: a sentence each. */
  reasons: string[];
  options: Options;
}

// These match whole names, less their separators: `password_updated_at` says nothing about the rest of its row.
const LAST_UPDATED = [
  /^(sys|system|row|record|db|date|time|dt)?(last)?(updated?|upd|modified|modify|modification|mod|changed?|edited)(at|on|date|time|datetime|timestamp|stamp|ts|dt|dttm|utc|ymd|ymdhms)?$/,
  /^(mtime|lastwritetime|(saishuu?)?kou?s[h]?in(bi|nichiji|nitiji|date|time|datetime|dt|ymd)?)$/,
  /^(システム|データ|レコード)?(最終)?(更新|変更|修正)(年月)?(日|日時|日付|時刻|時間|日時刻|タイムスタンプ)$/,
];

const STOCK_LIKE = /stock|inventor|balance|on_?hand|zaiko|zandaka|在庫|残高/i;

const looksLastUpdated = ({ name }: SourceColumn): boolean =>
  LAST_UPDATED.some((pattern) =>
    pattern.test(
      name
        .normalize("NFKC")
        .toLowerCase()
        .replace(/[\s_-]/g, ""),
    ),
  );

/**
 * Reads the table as a run would, and returns the types that it then needs set. It tries `hopes` first. A source
 * that enforces its types is only asked whether the table can be read at all.
 */
async function tryReading(
  source: Source,
  table: SourceTable,
  hopes: Map<string, ColumnType>,
): Promise<Map<string, ColumnType>> {
  const types = new Map(hopes);
  const reader = await source.open([table]);
  try {
    for (;;) {
      const columns = table.columns.map((from) => ({ name: from.name, type: types.get(from.name) ?? from.type, from }));
      try {
        for await (const _ of reader.read({
          table,
          columns,
          filters: [],
          tail: source.looselyTyped ? undefined : "LIMIT 0",
        }));
        return types;
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        const { name, type } = error.column;
        const next: Partial<Record<string, ColumnType>> = {
          timestamp: { kind: "timestamptz" },
          text: { kind: "bytes" },
        };
        const zoned = /(Z|[+-]\d\d:?\d\d)$/.test(error.row[name] ?? "");
        types.set(name, (type.kind !== "timestamp" || zoned ? next[type.kind] : undefined) ?? TEXT);
      }
    }
  } finally {
    await reader.close();
  }
}

/** The `columns` setting that lets a table load, and a reason for each part of it. */
export function columnSettings(
  table: SourceTable,
  types: Map<string, ColumnType>,
  reasons: string[],
): Options["columns"] {
  const settings: Record<string, { type?: string; name?: string }> = {};
  const taken = new Set(["_deleted_at"]);
  for (const { name, type: own } of table.columns) {
    const type = types.get(name) ?? own;
    if (type.kind !== own.kind) {
      settings[name] = { type: formatType(type) };
      reasons.push(`${name} holds values that are ${formatType(type)}, though it is declared as ${formatType(own)}.`);
    }
    const free = freeName(name, taken);
    if (free === name) continue;
    settings[name] = { ...settings[name], name: free };
    reasons.push(`${name} is renamed, as its name would clash with another in the warehouse.`);
  }
  const entries = Object.entries(settings).map(([name, setting]) => [name, setting.name ? setting : setting.type]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export const isStockLike = (name: string, table: SourceTable): boolean =>
  [name, ...table.columns.map((column) => column.name)].some((each) => STOCK_LIKE.test(each) && !/id$/i.test(each));

/** Chooses a mode for a table. Throws where it cannot be read. */
export async function propose(source: Source, name: string, table: SourceTable): Promise<Proposal> {
  const named = table.columns.filter(looksLastUpdated);
  const asText = named.filter(({ type }) => source.looselyTyped && type.kind === "text" && table.primaryKey.length > 0);
  const types = await tryReading(source, table, new Map(asText.map((column) => [column.name, { kind: "timestamp" }])));
  const typeOf = (column: SourceColumn): ColumnType => types.get(column.name) ?? column.type;
  // An integer called `modified` is as likely a flag as a time.
  const cursor = named.filter(
    (column) => isTemporal(typeOf(column)) || (isInteger(typeOf(column)) && /(at|time|stamp|ts)$/i.test(column.name)),
  );
  const keyed = table.primaryKey.length > 0;
  const names = cursor.map((column) => column.name);
  const mode = keyed && cursor.length > 0 ? "incremental" : "replace";

  const reasons: string[] = [];
  if (mode === "incremental") {
    reasons.push(
      `Incremental: it has a key (${table.primaryKey.join(", ")}) and a last-updated column (${names.join(", ")}).`,
    );
    const unindexed = cursor.filter((column) => !column.indexed).map((column) => column.name);
    if (unindexed.length > 0)
      reasons.push(
        `There is no index on ${unindexed.join(", ")}, so each run scans the table. Add one if it is large.`,
      );
  } else {
    const lacks = [!keyed && "no primary key", cursor.length === 0 && "no last-updated column"].filter(Boolean);
    reasons.push(`Replace: it has ${lacks.join(" and ")}.`);
  }
  if (isStockLike(name, table)) {
    reasons.push(
      "It looks like stock or balances, of which the source knows only the present. For a daily history, use `mode: snapshot`.",
    );
  }
  const columns = columnSettings(table, types, reasons);
  return {
    table: name,
    mode,
    reasons,
    options: { mode, cursor: mode === "incremental" ? (names.length > 1 ? names : names[0]) : undefined, columns },
  };
}
