import { KakehiError } from "../../errors.ts";
import { textFits } from "../../formats/encode.ts";
import { quoteValue } from "../../formats/misfit.ts";
import { formatType } from "../../model/types.ts";
import { keyInSql } from "../diff/changes.ts";
import type { Suspects } from "../diff/suspects.ts";
import { guardReset } from "../guards.ts";
import type { Merge } from "../merge.ts";
import type { TypeChange } from "../shape.ts";
import type { Staged } from "../unit.ts";
import { type FilePairing, fileColumn } from "./suspects.ts";

/** Refuses the changes of type under which stored rows could not be matched with those of the files. */
export function guardRetype({ job, shape }: FilePairing, partial: boolean): void {
  const { reset, key } = shape;
  guardReset(
    reset.find(({ name }) => key.some((column) => column.name === name)),
    "it is part of the key",
  );
  if (key.length === 0 && job.config.deletes === "ignore")
    guardReset(reset[0], "the rows that their files no longer have would lose their value");
  if (reset[0] && partial) {
    const message = `the type of column "${reset[0].name}" can change only once every file loads. Mend or remove the others.`;
    throw new KakehiError("refused", message);
  }
}

/** A warehouse's own cast rounds, so each value is first held to the rules of a load. */
async function requireFit(pairing: FilePairing, kept: Staged, { name, type, was }: TypeChange): Promise<void> {
  const { unit } = pairing;
  const column = unit.dialect.quote(name);
  const values = await unit.tx.query(
    `SELECT ${unit.dialect.hashing.text(column, was)}, min(${unit.names([fileColumn(pairing)])}) FROM ${kept.sql} WHERE ${column} IS NOT NULL GROUP BY 1`,
  );
  const [value, path] = values.find(([text]) => !textFits(text as string, { ...type, fitted: undefined })) ?? [];
  if (value === undefined) return;
  throw new KakehiError(
    "refused",
    `column "${name}" cannot become ${formatType(type)}: it holds ${quoteValue(value)} from ${path}, which that file no longer gives. Correct the value in the warehouse, or have the file sent again.`,
  );
}

/** Merges. Where a column is emptied for a new type, the rows that no file fills again have their own values converted. */
export async function mergeRetyping(pairing: FilePairing, merge: Merge, suspects: Suspects): Promise<void> {
  const { unit, shape } = pairing;
  const { stored, expected, keepGone, key } = merge.sides;
  if (shape.reset.length === 0) return merge.apply(suspects);
  const unread = (alias: string): string =>
    [
      ...(keepGone ? [] : [`NOT COALESCE(${expected}, FALSE)`]),
      ...(key.length > 0 ? [`NOT ${keyInSql(unit, key, alias, suspects.staged.sql)}`] : []),
    ].join(" AND ");
  const kept = await unit.derive(`SELECT * FROM ${stored} AS t WHERE ${unread("t")}`);
  for (const change of shape.reset) await requireFit(pairing, kept, change);
  await merge.apply(suspects);
  await unit.tx.execute(`DELETE FROM ${stored} WHERE ${unread(unit.dialect.quote(pairing.target.name))}`);
  // A user's own columns go back too.
  const names = (await unit.tx.columnsOf(pairing.target)) ?? [];
  const values = names.map((name) => {
    const change = shape.reset.find((column) => unit.dialect.fold(column.name) === unit.dialect.fold(name));
    if (!change) return unit.dialect.quote(name);
    return `CAST(${unit.dialect.hashing.text(unit.dialect.quote(name), change.was)} AS ${unit.dialect.typeName(change.type)})`;
  });
  await unit.tx.execute(
    `INSERT INTO ${stored} (${names.map(unit.dialect.quote).join(", ")}) SELECT ${values.join(", ")} FROM ${kept.sql}`,
  );
}
