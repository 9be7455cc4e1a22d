import { resolve } from "node:path";
import type { TableConfig } from "../config/tables.ts";
import type { SourceTable } from "../engines/source.ts";
import type { Report, TableOutcome } from "../events.ts";
import { Misfit } from "../formats/misfit.ts";
import { readStates, type TableState } from "../state/tables.ts";
import { archiveTable } from "../sync/archive.ts";
import { earlierColumns, screenColumns } from "../sync/exclusions.ts";
import { traitsOf } from "../sync/files/traits.ts";
import { concealRow } from "../sync/guards.ts";
import { guardSource, sightingOf } from "../sync/identity.ts";
import type { Operation } from "../sync/operation.ts";
import { review } from "../sync/review.ts";
import { selectColumns } from "../sync/selection.ts";
import { versionsTable } from "../sync/snapshot/delta.ts";
import { Unit } from "../sync/unit.ts";
import { fleetingStorage, whyUnwritable } from "../system/disk.ts";
import { eachTable } from "./each.ts";
import { expandFromSource, type Selection, selectTables } from "./select.ts";

export interface CheckResult extends TableOutcome {
  /** What will work, but may be slow or not what was meant. */
  warnings: string[];
}

export interface CheckReport extends Report<CheckResult> {
  /** These two are about the warehouse and the spool. Here and for a table, `error` has a line for each problem. */
  error?: string;
  warnings: string[];
}

/** How many rows are tried against the types that the config sets. */
const TRIED_ROWS = 10_000;

const lines = (problems: readonly string[]): string | undefined => [...new Set(problems)].join("\n") || undefined;

/** The table as the source has it, and what reading it met. Undefined where files have yet to come. */
function describe(
  operation: Operation,
  config: TableConfig,
  state: TableState | undefined,
  problems: string[],
): Promise<SourceTable | undefined> {
  return operation.sources.attempt(config.source, async (endpoint) => {
    const { source } = endpoint;
    const traits = traitsOf(state, config);
    const table = source.files ? undefined : await endpoint.describe(config);
    const reader = await source.open(table ? [table] : []);
    try {
      guardSource(state, sightingOf({ operation, config }, endpoint, reader, table), false);
      if (table) {
        const columns = selectColumns(
          config,
          table,
          screenColumns(config, table, state && earlierColumns(state))?.held,
        );
        const tail = `LIMIT ${source.looselyTyped || columns.some(({ typed }) => typed) ? TRIED_ROWS : 0}`;
        for await (const _ of reader.read({ table, columns, filters: [config.where], tail }));
      }
    } catch (error) {
      // The row that does not fit may be one that has been erased.
      if (error instanceof Misfit && state?.erased) concealRow(error);
      problems.push(operation.explain(error));
    } finally {
      await reader.close();
    }
    if (!source.files) return table;
    if (config.mode === "replace") return endpoint.describe(config, traits);
    const newest = (await source.files.match(config.from ?? config.name)).slice(-1);
    if (newest.length === 0) return undefined;
    return source.files.describeFiles(newest, { ...config, traits }, config.mode === "incremental");
  });
}

/** A warning for each view that would block a change of type in the table. */
async function blockedViews(unit: Unit, mode: TableConfig["mode"]): Promise<string[]> {
  const beside = {
    replace: [],
    incremental: [archiveTable(unit)],
    snapshot: [unit.object("original", "__latest"), versionsTable(unit)],
  };
  const obstacles = new Set<string>();
  for (const relation of [unit.object("original"), ...beside[mode]])
    for (const obstacle of (await unit.tx.viewObstacles?.(relation)) ?? []) obstacles.add(obstacle);
  return [...obstacles].map((obstacle) => `a change of a column's type would be blocked, as ${obstacle}`);
}

async function checkSpool(operation: Operation, problems: string[], warnings: string[]): Promise<void> {
  const { spool, folder } = operation.config;
  await operation.spool.list().then(
    ({ unreadable }) => problems.push(...unreadable.map(({ error }) => error.message)),
    (error) => problems.push(operation.explain(error)),
  );
  if (spool.startsWith("s3://")) return;
  const path = resolve(folder, spool);
  const [problem, place] = [whyUnwritable(path), fleetingStorage(path)];
  if (problem) problems.push(`cannot write the spool at ${path}: ${problem}. Point \`spool\` elsewhere.`);
  if (place)
    warnings.push(
      `the spool ${path} lies ${place}, so a capture that waits there can be lost. Point \`spool\` at a volume, or at s3://….`,
    );
}

/** Finds every problem at once. It writes nothing. */
export async function check(operation: Operation, options: Selection): Promise<CheckReport> {
  const { tables, unexpanded } = await selectTables(operation, options, expandFromSource(operation));
  operation.sources.expected.push(...tables);
  const warehouse = await operation.warehouse();
  const { dialect } = warehouse;
  const { schemas } = operation.config;
  const [problems, warnings]: [string[], string[]] = [[], []];
  const states = new Map<string, TableState>();
  const blocked = new Map<string, string[]>();
  const taken = new Map<string, string>();
  try {
    problems.push(...(await warehouse.obstacles()));
    for (const state of (await operation.peek(readStates)) ?? []) states.set(state.name, state);
    await warehouse.transaction(async (tx) => {
      for (const { name, mode } of tables) {
        const unit = new Unit({ tx, dialect, schemas }, name);
        if (states.has(name)) blocked.set(name, await blockedViews(unit, mode));
        else await unit.claim(unit.object("original")).catch((error) => taken.set(name, operation.explain(error)));
      }
    });
    warnings.push(...((await warehouse.warnings?.()) ?? []));
  } catch (error) {
    problems.push(operation.explain(error));
  }
  if (tables.some(({ mode }) => mode === "snapshot")) await checkSpool(operation, problems, warnings);

  const results = await eachTable(operation, tables, async (config): Promise<CheckResult> => {
    const own = [taken.get(config.name) ?? []].flat();
    let noted: string[] = [];
    try {
      const table = await describe(operation, config, states.get(config.name), own);
      const found = table && review(operation, config, table, states.get(config.name), dialect);
      own.push(...(found?.problems ?? []));
      noted = found?.warnings ?? [`no file matches "${config.from ?? config.name}" yet.`];
    } catch (error) {
      own.push(operation.explain(error));
    }
    return {
      table: config.name,
      mode: config.mode,
      warnings: [...noted, ...(blocked.get(config.name) ?? [])],
      error: lines(own),
    };
  });
  for (const { glob, error } of unexpanded)
    results.push({ table: glob.name, mode: glob.mode, warnings: [], error: operation.explain(error) });
  return {
    ok: problems.length === 0 && results.every(({ error }) => !error),
    error: lines(problems),
    warnings,
    tables: results,
  };
}
