import type { TableConfig } from "../config/tables.ts";
import type { MappedColumn, SourceTable } from "../engines/source.ts";
import type { Placement } from "../engines/warehouse.ts";
import { columnFor } from "./selection.ts";
import type { Shape } from "./shape.ts";

/**
 * Rows are spread by their key, which is even and keeps a merge's join on each node. The first column of a longer
 * key may have few values, so such a table is left to the warehouse. They are sorted by what queries filter on.
 */
export function placementOf(
  config: TableConfig,
  { columns, key }: Pick<Shape, "columns" | "key">,
  table: SourceTable,
): Placement {
  const named = (option: string, names: readonly string[]): MappedColumn[] =>
    names.map((name) => columnFor(option, name, columns, table));
  const usable = (some: readonly MappedColumn[]): string[] =>
    some.filter(({ type }) => type.kind !== "bytes").map(({ name }) => name);
  const merged = config.mode === "incremental" || (config.mode === "snapshot" && config.layout === "delta");
  const [distkey] = usable(config.distkey ? named("distkey", [config.distkey]) : merged && key.length === 1 ? key : []);
  if (config.sortkey) return { distkey, sortkey: usable(named("sortkey", config.sortkey)) };
  if (config.mode === "incremental" && config.cursor)
    return { distkey, sortkey: usable(named("cursor", config.cursor.slice(0, 1))) };
  return { distkey, sortkey: merged ? ["_valid_to", "_valid_from"] : usable(key) };
}
