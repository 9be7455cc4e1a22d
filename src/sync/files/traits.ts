import type { TableConfig } from "../../config/tables.ts";
import { FILE_COLUMN } from "../../engines/source.ts";
import type { FileTraits } from "../../formats/tabular/traits.ts";
import { looseName } from "../../model/names.ts";
import type { TableState } from "../../state/tables.ts";

/** What a table's earlier files have proved. Of those that 0.1.0 loaded, only the names of their columns are known. */
export function traitsOf(state: TableState | undefined, config: TableConfig): FileTraits | undefined {
  if (!state || state.files?.traits) return state?.files?.traits;
  const names = [...state.columns.map(({ name }) => name), ...Object.keys(config.columns ?? {})];
  return {
    columns: Object.fromEntries(names.filter((name) => name !== FILE_COLUMN.name).map((name) => [looseName(name), {}])),
  };
}
