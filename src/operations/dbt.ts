import { Document } from "yaml";
import type { TableConfig } from "../config/tables.ts";
import { nextTick } from "../model/cron.ts";
import { durationMs } from "../model/durations.ts";
import { allowedAgeMs } from "../model/freshness.ts";
import { fitName } from "../model/names.ts";
import type { Store } from "../state/store.ts";
import { readStates, TABLES, type TableState } from "../state/tables.ts";
import type { Operation } from "../sync/operation.ts";
import { expandFromNames, type Selection, selectTables } from "./select.ts";

export interface DbtExport {
  ok: true;
  /** The text of a `sources.yml`, for dbt 1.10 and later. */
  yaml: string;
  /** The tables that it leaves out, and why. */
  skipped: { table: string; reason: string }[];
}

/** dbt renders names as Jinja, and quotes them without escaping. */
const isPlain = (name: string): boolean => !/\{[{%#]|"/.test(name);

function entriesOf(operation: Operation, store: Store, config: TableConfig, state: TableState): object[] {
  const { dialect } = store;
  const { timezone } = operation.config;
  // Counted from a tick, so that the figure does not depend on the time of the export.
  const tick =
    config.schedule && config.schedule !== "never" ? nextTick(config.schedule, operation.now(), timezone) : undefined;
  const allowedMs = config.fresh_within
    ? durationMs(config.fresh_within)
    : allowedAgeMs(config, tick ?? operation.now(), timezone);
  const after = (ms: number): object => ({ count: Math.ceil(ms / 60_000), period: "minute" });
  const own = config.mode === "snapshot" ? ["_slot", "_captured_at"].map((name) => ({ name })) : [];
  const columns = state.columns
    .filter(({ name }) => isPlain(name))
    .map(({ name, type }) => ({ name, data_type: dialect.typeName(type).toLowerCase() }));
  const arrived = `'"arrivedAt":"'`;
  // As in `status`, a feed under `fresh_within` is as old as its last file.
  const loadedAt =
    config.files && config.fresh_within
      ? `CASE WHEN strpos(details, ${arrived}) > 0 THEN CAST(substring(details, strpos(details, ${arrived}) + 13, 24) AS TIMESTAMPTZ) ELSE synced_at END`
      : "synced_at";
  const entry = (suffix: string, description: string): object => ({
    name: dialect.fold(fitName(config.name, suffix, dialect.maxIdentifierBytes)),
    description,
    config: {
      tags: config.tags?.filter(isPlain),
      // No column of the table says when it was last seen to equal its source.
      loaded_at_query: `SELECT max(${loadedAt}) FROM ${TABLES.sql(store)}${TABLES.where(store, { table_name: config.name })}`,
      freshness: { warn_after: after(allowedMs), error_after: after(allowedMs * 2) },
    },
    columns: [...own, ...columns],
  });
  if (config.mode !== "snapshot") return [entry("", `Kept in step by kakehi, in mode ${config.mode}.`)];
  return [entry("", `A snapshot each ${state.every}, by _slot.`), entry("__latest", "The newest snapshot.")];
}

/** Describes the tables that have been loaded. It reads the warehouse alone. */
export async function exportDbt(operation: Operation, options: Selection): Promise<DbtExport> {
  const { original } = operation.config.schemas;
  const known = await operation.peek(async (store) => ({ store, states: await readStates(store) }));
  const states = new Map(known?.states.filter(({ loading }) => !loading).map((state) => [state.name, state]));
  const { tables } = await selectTables(operation, options, expandFromNames([...states.keys()]));
  const skipped: DbtExport["skipped"] = [];
  const entries = tables.flatMap((config) => {
    const state = states.get(config.name);
    if (known && state && isPlain(config.name)) return entriesOf(operation, known.store, config, state);
    skipped.push({
      table: config.name,
      reason: state ? "dbt cannot quote its name." : "it has not been loaded. Run `kakehi run` first.",
    });
    return [];
  });
  const schema = known?.store.dialect.fold(original) ?? original;
  const sources = [
    { name: schema, schema, loader: "kakehi", quoting: { schema: true, identifier: true }, tables: entries },
  ];
  // dbt reads YAML 1.1, in which a column called `on` or `no` is a boolean unless it is quoted.
  const document = new Document({ version: 2, sources }, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  document.commentBefore = " Written by `kakehi export dbt`.";
  return { ok: true, yaml: document.toString({ lineWidth: 0 }), skipped };
}
