import type { TableConfig } from "../config/tables.ts";
import type { MappedColumn, SourceTable } from "../engines/source.ts";
import type { WarehouseDialect } from "../engines/warehouse.ts";
import { castsExactly, formatType, isTextual } from "../model/types.ts";
import type { TableState } from "../state/tables.ts";
import { UNFINISHED_ERASE } from "./erase/holds.ts";
import { heldColumnsError, leftoverColumns } from "./exclusions.ts";
import { Fitting } from "./fitting.ts";
import { guardKeyed, guardMode } from "./guards.ts";
import { horizonOf, retentionColumn } from "./horizon.ts";
import { cursorOf } from "./incremental/cursor.ts";
import { lacksKey, unmatchableKey } from "./key-change.ts";
import type { Operation } from "./operation.ts";
import { placementOf } from "./placement.ts";
import { keyOf, selectColumns, unknownColumns } from "./selection.ts";
import { planShape, type Shape } from "./shape.ts";
import { guardHistory } from "./snapshot/history.ts";

/** The columns that can hold values which their place in the warehouse cannot. */
function tightTypes(columns: readonly MappedColumn[], { maxTextBytes }: WarehouseDialect): string[] {
  const names = (test: (column: MappedColumn) => boolean | undefined): string =>
    columns
      .filter(test)
      .map(({ name }) => `"${name}"`)
      .join(", ");
  const fitted = names(({ type, inferred }) => type.fitted && !inferred);
  const long = names(
    ({ type, from }) =>
      maxTextBytes !== undefined && isTextual(type) && (from.type.length ?? Infinity) * 4 > maxTextBytes,
  );
  const narrowed = columns.filter(
    ({ type, from }) =>
      !from.inferred && !type.fitted && !/^(text|bytes)$/.test(type.kind) && !castsExactly(from.type, type),
  );
  const fails = "A value that does not fit fails the table";
  return [
    fitted &&
      `${fitted} can have more digits than the warehouse's decimals, or be NaN. ${fails}: where that may happen, set text in \`columns\`.`,
    long &&
      `${long} can be longer than the warehouse's ${maxTextBytes} bytes. ${fails}: where that may happen, use \`exclude_columns\`, or cut it in a \`query\`.`,
    ...narrowed.map(
      ({ name, type, from }) =>
        `"${name}" is ${formatType(from.type)} in the source and ${formatType(type)} in the warehouse. ${fails}: check \`columns\`.`,
    ),
  ].filter(Boolean);
}

/** All that a run would refuse before it reads a row, and what it would take but may come to regret. */
export function review(
  operation: Operation,
  config: TableConfig,
  table: SourceTable,
  state: TableState | undefined,
  dialect: WarehouseDialect,
): { problems: string[]; warnings: string[] } {
  const problems: string[] = [];
  const attempt = <T>(step: () => T): T | undefined => {
    try {
      return step();
    } catch (error) {
      return void problems.push(operation.explain(error));
    }
  };
  if (state)
    attempt(() => (config.mode === "snapshot" ? guardHistory(state, config) : guardMode(state, config, false)));
  const key = attempt(() => keyOf(config, selectColumns(config, table), table));
  const input = {
    config: { ...config, key: undefined },
    table,
    stored: state?.columns,
    exclusions: state?.exclusions,
    dialect,
    fitting: new Fitting(),
  };
  const planned = attempt(() => planShape({ ...input, rewriting: config.mode === "replace" }));
  // The other checks go on with the source's own columns where the shape itself is at fault.
  const shape: Pick<Shape, "columns" | "key"> = {
    columns: planned?.columns ?? selectColumns(config, table),
    key: key ?? [],
  };
  if (state?.erasing) problems.push(UNFINISHED_ERASE);
  const held = heldColumnsError(config, planned?.exclusions);
  if (held) problems.push(held.message);
  if (key) attempt(() => guardKeyed(config, shape, table));
  if (state && config.mode === "incremental" && lacksKey(state, shape))
    problems.push(unmatchableKey(state, shape).message);
  const cursor = config.mode === "incremental" ? attempt(() => cursorOf(config, shape, table)) : undefined;
  attempt(() => placementOf(config, shape, table));
  attempt(() => {
    const dated = retentionColumn(config, shape.columns, table);
    return dated && horizonOf(operation.config, config, dated, operation.now());
  });
  const warnings = [
    ...(cursor ?? [])
      .filter(({ from }) => !from.indexed)
      .map(({ name }) => `cursor column "${name}" has no index, so each run scans the table. Add one if it is large.`),
    ...(state ? leftoverColumns(config, state) : []),
    ...(state ? unknownColumns(config, table) : []),
    ...tightTypes(shape.columns, dialect),
    ...(table.inconsistent ? [`${table.label} cannot be read at one point in time: ${table.inconsistent}.`] : []),
  ];
  return { problems, warnings };
}
