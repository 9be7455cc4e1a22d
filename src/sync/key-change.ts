import { KakehiError } from "../errors.ts";
import type { Counts } from "../events.ts";
import type { TableState } from "../state/tables.ts";
import type { Pairing } from "./pairing.ts";
import type { Shape } from "./shape.ts";

const spelled = (key: readonly string[]): string => (key.length > 0 ? `(${key.join(", ")})` : "none");

/** A sentence that names the change of a table's key, if it has changed. */
export function describeKeyChange(state: TableState | undefined, { key }: Pick<Shape, "key">): string | undefined {
  const names = key.map(({ name }) => name);
  if (!state?.key || spelled(state.key.toSorted()) === spelled(names.toSorted())) return undefined;
  return `the key has changed from ${spelled(state.key)} to ${spelled(names)}`;
}

/** The columns of the key that the stored rows have no current values in. */
const unfilledKey = ({ columns }: TableState, { key }: Pick<Shape, "key">): Shape["key"] =>
  key.filter(({ name }) => !columns.some((column) => column.name === name && !column.dropped));

/** Whether the stored rows cannot be matched with the source's by the new key, so that all would seem to have gone. */
export async function isUnmatchable({ unit, target, state, shape }: Pairing): Promise<boolean> {
  if (!state || state.loading || shape.key.length === 0 || !describeKeyChange(state, shape)) return false;
  if (unfilledKey(state, shape).length > 0) return lacksKey(state, shape);
  const anyNull = shape.key.map((column) => `${unit.names([column])} IS NULL`).join(" OR ");
  return (await unit.count(`${unit.sql(target)} WHERE ${anyNull}`)) > state.rows / 2;
}

/** As `isUnmatchable`, as far as the state alone shows it. */
export const lacksKey = (state: TableState, shape: Pick<Shape, "key">): boolean =>
  !state.loading &&
  state.rows > 0 &&
  describeKeyChange(state, shape) !== undefined &&
  unfilledKey(state, shape).length > 0;

export function unmatchableKey(known: TableState, shape: Pick<Shape, "key" | "columns">): KakehiError {
  const [renamed] = unfilledKey(known, shape);
  const former = known.key?.find((name) => shape.columns.every((column) => column.name !== name));
  const fixes = [
    renamed &&
      former &&
      `If "${former}" has been renamed, say so with \`columns: { ${renamed.from.name}: { name: ${former} } }\`.`,
    known.keepsDeleted
      ? "To load the table anew, rename it in the warehouse: it keeps rows that its source may no longer have."
      : "To load every row afresh under the new key, run with --full-refresh.",
  ];
  return new KakehiError(
    "refused",
    `${describeKeyChange(known, shape)}, and the stored rows have no values to be matched by. ${fixes.filter(Boolean).join(" ")}`,
  );
}

/** The counts of a load in which rows could not be matched. As many as there are on both sides count as updated. */
export function rekeyedCounts(before: number, after: number): Pick<Counts, "inserted" | "updated" | "deleted"> {
  const updated = Math.min(before, after);
  return { inserted: after - updated, updated, deleted: before - updated };
}
