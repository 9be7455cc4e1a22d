import type { TableConfig } from "../config/tables.ts";
import type { MappedColumn, SourceTable } from "../engines/source.ts";
import { KakehiError } from "../errors.ts";
import { describeValues, Misfit } from "../formats/misfit.ts";
import { type Column, castsExactly, formatType } from "../model/types.ts";
import type { TableState } from "../state/tables.ts";
import type { Feed } from "./feed.ts";
import type { Shape } from "./shape.ts";
import type { Unit } from "./unit.ts";

/** In a table this small, losing most rows is ordinary. */
const FEW_ROWS = 100;

export function guardShrink(before: number, removed: number, after: number, maxShrink: number): void {
  const tooMany = before < FEW_ROWS ? after === 0 && maxShrink < 1 : removed > before * maxShrink;
  if (removed <= 0 || !tooMany) return;
  const rekeyed = after >= before ? " The source has as many rows under other keys, so its key may have changed." : "";
  throw new KakehiError(
    "refused",
    `this load would remove ${removed} of the table's ${before} rows, more than max_shrink (${+(maxShrink * 100).toFixed(4)}%) ` +
      `allows, so the table is unchanged.${rekeyed} If the source is right, run with --allow-shrink.`,
  );
}

export function guardMode(state: TableState, config: TableConfig, fullRefresh: boolean | undefined): void {
  if (state.mode === config.mode) return;
  if (state.mode === "snapshot" || config.mode === "snapshot") {
    const fix =
      "Set the mode back, or give the new mode a table of its own: another name, with `from:` naming the source table.";
    throw new KakehiError(
      "refused",
      `the table was loaded in mode ${state.mode}, and cannot change to ${config.mode}. ${fix}`,
    );
  }
  if (state.keepsDeleted && !fullRefresh) {
    const message = "the table keeps rows that have left its source, and mode replace would remove them.";
    throw new KakehiError("refused", `${message} If that is meant, run with --full-refresh.`);
  }
}

export function guardKeyed(config: TableConfig, { key }: Pick<Shape, "key">, { label }: SourceTable): void {
  const delta = config.mode === "snapshot" && config.layout === "delta";
  if (key.length > 0 || !(delta || (config.mode === "incremental" && !config.append_only && !config.files))) return;
  const problem = `${delta ? "the delta layout" : "an incremental table"} needs a key, and ${label} has no primary key among the loaded columns.`;
  const otherwise = delta ? "" : ", or `append_only: true` if rows never change, or use mode replace";
  throw new KakehiError("refused", `${problem} Set \`key\` to the columns that identify a row${otherwise}.`);
}

/** Refuses to empty `column` for a change of its type, if there is such a column. */
export function guardReset(column: Column | undefined, why: string): void {
  if (!column) return;
  const fix = `Keep every value with \`columns: { ${column.name}: text }\`, or rename the table in the warehouse to load it anew.`;
  throw new KakehiError("refused", `the type of column "${column.name}" cannot change in place, as ${why}. ${fix}`);
}

/** The key's values, in a select list whose row `describeKey` reads. */
export function keyTextSql(unit: Unit, key: readonly Column[], alias = ""): string {
  return key.map(({ name, type }) => unit.dialect.hashing.text(alias + unit.dialect.quote(name), type)).join(", ");
}

export function keyRow(key: readonly Column[], values: readonly (string | null)[]): Record<string, string | null> {
  return Object.fromEntries(key.map(({ name }, index) => [name, values[index] ?? null]));
}

/** Refuses rows with a NULL or repeated key, unless the source itself rules those out. */
export async function guardKeys(
  unit: Unit,
  rows: string,
  key: readonly MappedColumn[],
  table: SourceTable,
): Promise<void> {
  const unchanged = (name: string): boolean =>
    key.some(({ from, type }) => from.name === name && castsExactly(from.type, type));
  if (
    key.length === 0 ||
    (key.every(({ from }) => !from.nullable) && table.uniqueKeys.some((names) => names.every(unchanged)))
  )
    return;
  const anyNull = key.map(({ name }) => `${unit.dialect.quote(name)} IS NULL`).join(" OR ");
  const [sample] = await unit.tx.query(
    `SELECT count(*), ${keyTextSql(unit, key)} FROM ${rows} GROUP BY ${unit.identities(key).join(", ")} HAVING count(*) > 1 OR ${anyNull} LIMIT 1`,
  );
  if (!sample) return;
  const [count, ...values] = sample;
  const described = describeValues(
    key.map(({ name }) => name),
    keyRow(key, values),
  );
  const problem = values.includes(null)
    ? `has a NULL key (${described})`
    : `has a duplicate key: ${count} rows with ${described}`;
  const fix =
    "Correct the rows in the source, leave them out with `where`, or set `key` to columns that are unique and never NULL.";
  throw new KakehiError("data", `${table.label} ${problem}. ${fix}`);
}

/** An erased row cannot be held back before it has been read, so the failure to read one must not quote it. */
export function concealRow(error: Misfit): void {
  error.message =
    `column "${error.column.name}" has a value that does not fit ${formatType(error.column.type)}, in a row that ` +
    "may have been erased. Delete that row in the source, or set a type that holds it under `columns`.";
}

/** Runs a load, and has a value that does not fit name its row by the table's key. */
export async function namingRows<T>({ key, columns }: Shape, feed: Feed, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    const { name } = error.column;
    const inSource = columns.find((column) => column.name === name)?.from.name ?? name;
    error.explain(
      key.map((column) => column.name),
      inSource,
    );
    const { erased } = feed;
    if (erased && (erased.needed.some((column) => !(column.name in error.row)) || erased.matchesText(error.row)))
      concealRow(error);
    throw error;
  }
}
