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
  const archive = archiveTable(unit);
  const dated = state.archive?.find((each) => each.name === column.name && each.type.kind === column.type.kind);
  const archived = dated && (await unit.tx.columnsOf(archive)) ? dated : undefined;
  const archivedRemoved = archived ? await unit.count(`${unit.sql(archive)} WHERE ${expired(archived)}`) : 0;
  const all = archivedRemoved > 0 ? before + (await unit.count(unit.sql(archive))) : before;
  // A clock that is far ahead looks just like a `retention` that has been cut short.
  if (!job.options.allowShrink && (removed > before / 2 || removed + archivedRemoved > all / 2)) {
    const changed = JSON.stringify(state.retention) !== JSON.stringify(config.retention);
    const rows =
      removed > before / 2
        ? `${removed} of the table's ${before} rows`
        : `${removed + archivedRemoved} of the ${all} rows of the table and its archive`;
    throw new KakehiError(
      "refused",
      `${changed ? "the changed " : ""}\`retention\` would remove ${rows}, so none was removed. ` +
        "If that is meant, and this machine's clock is right, run `kakehi compact --allow-shrink`.",
    );
  }
  if (removed > 0) await unit.tx.purge(target, expired(column));
  if (archived && archivedRemoved > 0) await unit.tx.purge(archive, expired(archived));
  const purged = archivedRemoved > 0 ? [archive] : [];
  await writeState(unit, { ...state, rows: before - removed, retention: config.retention });
  return { removed, purged };
}
