import type { TableConfig } from "../config/tables.ts";
import type { SourceTable } from "../engines/source.ts";
import type { WarehouseDialect } from "../engines/warehouse.ts";
import type { Report, TableOutcome } from "../events.ts";
import { readStates, type TableState } from "../state/tables.ts";
import { Fitting } from "../sync/fitting.ts";
import { guardKeyed, guardMode } from "../sync/guards.ts";
import { horizonOf, retentionColumn } from "../sync/horizon.ts";
import { cursorOf } from "../sync/incremental/cursor.ts";
import type { Operation } from "../sync/operation.ts";
import { placementOf } from "../sync/placement.ts";
import { selectColumns } from "../sync/selection.ts";
import { planShape } from "../sync/shape.ts";
import { guardHistory } from "../sync/snapshot/history.ts";
import { eachTable } from "./each.ts";
import { expandFromSource, type Selection, selectTables } from "./select.ts";

export interface CheckResult extends TableOutcome {
  /** What will work, but may be slow or not what was meant. */
  warnings: string[];
}

export interface CheckReport extends Report<CheckResult> {
  /** These two are about the warehouse as a whole. */
  error?: string;
  warnings: string[];
}

/** The table as the source has it, once it has been seen that it may be read. Undefined where files have yet to come. */
function describe(operation: Operation, config: TableConfig): Promise<SourceTable | undefined> {
  return operation.sources.attempt(config.source, async (endpoint) => {
    const { source } = endpoint;
    if (source.files && config.mode !== "replace") {
      const newest = (await source.files.match(config.from ?? config.name)).slice(-1);
      return newest.length > 0 ? source.files.describeFiles(newest, config, config.mode === "incremental") : undefined;
    }
    const table = await endpoint.describe(config);
    if (source.files) return table;
    const reader = await source.open([table]);
    try {
      for await (const _ of reader.read({
        table,
        columns: selectColumns(config, table),
        filters: [config.where],
        tail: "LIMIT 0",
      }));
    } finally {
      await reader.close();
    }
    return table;
  });
}

/** Throws what a run would refuse before it reads a row, and returns the warnings. */
function review(
  operation: Operation,
  config: TableConfig,
  table: SourceTable,
  state: TableState | undefined,
  dialect: WarehouseDialect,
): string[] {
  if (state && config.mode === "snapshot") guardHistory(state, config);
  else if (state) guardMode(state, config, false);
  const shape = planShape({
    config,
    table,
    stored: state?.columns,
    dialect,
    fitting: new Fitting(),
    rewriting: config.mode === "replace",
  });
  placementOf(config, shape, table);
  guardKeyed(config, shape, table);
  const dated = retentionColumn(config, shape.columns, table);
  if (dated) horizonOf(operation.config, config, dated, operation.now());
  const cursor = config.mode === "incremental" ? cursorOf(config, shape, table) : [];
  return [
    ...cursor
      .filter(({ from }) => !from.indexed)
      .map(
        ({ name }) => `cursor column "${name}" has no index, so each run scans ${table.label}. Add one if it is large.`,
      ),
    ...(table.inconsistent ? [`${table.label} cannot be read at one point in time: ${table.inconsistent}.`] : []),
  ];
}

/** Finds every table's problem at once. It reads no rows and writes nothing. */
export async function check(operation: Operation, options: Selection): Promise<CheckReport> {
  const { tables, unexpanded } = await selectTables(operation, options, expandFromSource(operation));
  operation.sources.expected.push(...tables);
  const warehouse = await operation.warehouse();
  const report: CheckReport = { ok: true, warnings: [], tables: [] };
  let states: TableState[] = [];
  try {
    states = (await operation.peek(readStates)) ?? [];
    report.warnings = (await warehouse.warnings?.()) ?? [];
  } catch (error) {
    report.error = operation.explain(error);
  }
  report.tables = await eachTable(operation, tables, async (config): Promise<CheckResult> => {
    const result = { table: config.name, mode: config.mode };
    try {
      const table = await describe(operation, config);
      const state = states.find(({ name }) => name === config.name);
      return {
        ...result,
        warnings: table
          ? review(operation, config, table, state, warehouse.dialect)
          : [`no file matches "${config.from ?? config.name}" yet.`],
      };
    } catch (error) {
      return { ...result, warnings: [], error: operation.explain(error) };
    }
  });
  for (const { glob, error } of unexpanded)
    report.tables.push({ table: glob.name, mode: glob.mode, warnings: [], error: operation.explain(error) });
  return { ...report, ok: !report.error && report.tables.every(({ error }) => !error) };
}
