import type { IncrementalConfig } from "../../config/tables.ts";
import { KakehiError } from "../../errors.ts";
import { findNamed, type Relation } from "../../model/names.ts";
import type { Column } from "../../model/types.ts";
import type { Store } from "../../state/store.ts";
import { type TableState, writeState } from "../../state/tables.ts";
import { archiveTable } from "../archive.ts";
import { horizonOf, storedOperand, withinRetention } from "../horizon.ts";
import type { Job } from "../job.ts";
import { storedName } from "../selection.ts";
import type { Unit } from "../unit.ts";

/** The stored column that `retention` names, and a filter for the rows that are past it. */
export function expiry(
  { operation, config }: Pick<Job<IncrementalConfig>, "operation" | "config">,
  { dialect }: Store,
  state: TableState,
) {
  const given = config.retention?.column ?? "";
  const column = findNamed(state.columns, storedName(config, given), (each) => each.name);
  if (!column)
    throw new KakehiError(
      "refused",
      `retention column "${given}" is not in the table. Check its name, then run \`kakehi run\`.`,
    );
  const horizon = horizonOf(operation.config, config, column, operation.now());
  return {
    column,
    horizon,
    expired: (dated: Column): string => `NOT (${withinRetention(storedOperand(dialect, dated), horizon)})`,
  };
}

/** Removes the rows past `retention` from the table and from its archive. `purged` is the archive, if it lost any. */
export async function expireRows(
  job: Job<IncrementalConfig>,
  unit: Unit,
  state: TableState,
): Promise<{ removed: number; purged: Relation[] }> {
  const { config } = job;
  const target = unit.object("original");
  if (!config.retention) {
    await writeState(unit, { ...state, retention: undefined });
    return { removed: 0, purged: [] };
  }
  const { column, expired } = expiry(job, unit, state);
  const before = await unit.count(unit.sql(target));
  const removed = await unit.count(`${unit.sql(target)} WHERE ${expired(column)}`);
  const changed = JSON.stringify(state.retention) !== JSON.stringify(config.retention);
  // Emptying a table under an unchanged retention is what a wrong clock would do.
  if (!job.options.allowShrink && removed > 0 && (changed ? removed > before / 2 : removed === before)) {
    const cause = changed ? "the changed `retention`" : "`retention`";
    const message = `${cause} would remove ${removed} of the table's ${before} rows, so none was removed.`;
    throw new KakehiError("refused", `${message} If that is meant, run \`kakehi compact --allow-shrink\`.`);
  }
  const purged: Relation[] = [];
  if (removed > 0) await unit.tx.purge(target, expired(column));
  const archived = state.archive?.find((each) => each.name === column.name && each.type.kind === column.type.kind);
  const archive = archiveTable(unit);
  if (
    archived &&
    (await unit.tx.columnsOf(archive)) &&
    (await unit.count(`${unit.sql(archive)} WHERE ${expired(archived)}`)) > 0
  ) {
    await unit.tx.purge(archive, expired(archived));
    purged.push(archive);
  }
  await writeState(unit, { ...state, rows: before - removed, retention: config.retention });
  return { removed, purged };
}
