import type { ReadOptions, SourceFile } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { guardShrink } from "../guards.ts";
import type { Staged } from "../unit.ts";
import type { Arrivals } from "./arrivals.ts";
import { type FilePairing, fileColumn, ofFilesSql } from "./suspects.ts";

/** Without a key, a row that no file can claim would stand beside its twin from a file for good. */
export async function guardUnclaimedRows(pairing: FilePairing, { all }: Pick<Arrivals, "all">): Promise<void> {
  const { unit, target, state, shape } = pairing;
  const file = fileColumn(pairing);
  const isNew = shape.added.some(({ name }) => name === file.name);
  if (!state || shape.key.length > 0 || !(all || isNew)) return;
  const rows = await unit.count(unit.sql(target) + (isNew ? "" : ` WHERE ${unit.names([file])} IS NULL`));
  if (rows === 0) return;
  throw new KakehiError(
    "refused",
    `${rows} of the table's rows do not say which file they came from, so they would be loaded twice. Set \`key\`, or delete those rows in the warehouse, or give the files a table of their own.`,
  );
}

export const shrunkFile = (path: string, what: string): KakehiError =>
  new KakehiError(
    "refused",
    `${path} has been sent again ${what}, so its rows are unchanged. If the file is right, run with --allow-shrink.`,
  );

/** Holds each file that is sent again to `max_shrink`, as one file is seldom a large share of its table. */
export async function guardResent(
  pairing: FilePairing,
  { read, resent }: Arrivals,
  staged: Staged,
  onBadFile: ReadOptions["onBadFile"],
): Promise<void> {
  const { job, unit, target } = pairing;
  if (resent.length === 0 || job.options.allowShrink || job.script || job.config.deletes === "ignore") return;
  const file = unit.names([fileColumn(pairing)]);
  const countsIn = async (rows: string): Promise<Map<unknown, number>> => {
    const sql = `SELECT ${file}, count(*) FROM ${rows} WHERE ${ofFilesSql(pairing, resent)} GROUP BY ${file}`;
    return new Map((await unit.tx.query(sql)).map(([path, count]) => [path, Number(count)]));
  };
  const [stored, sent] = [await countsIn(unit.sql(target)), await countsIn(staged.sql)];
  const refusals = read.flatMap((each): [SourceFile, KakehiError][] => {
    const [before, after] = [stored.get(each.path) ?? 0, sent.get(each.path) ?? 0];
    try {
      guardShrink(before, before - after, after, job.config.max_shrink);
      return [];
    } catch {
      return [[each, shrunkFile(each.path, `with ${after} rows in place of ${before}, fewer than max_shrink allows`)]];
    }
  });
  for (const refusal of refusals) onBadFile?.(...refusal);
  if (refusals[0]) throw refusals[0][1];
}

/** Under `deletes: ignore`, a keyless row that a file lacks stays, unless the file's new rows may be its correction. */
export function guardCorrections(
  { job, shape }: FilePairing,
  { read, resent }: Arrivals,
  deleted: number,
  onBadFile: ReadOptions["onBadFile"],
): void {
  const { config, options } = job;
  if (config.deletes !== "ignore" || shape.key.length > 0 || options.allowShrink || job.script) return;
  if (deleted === 0 || resent.length === 0) return;
  const error = new KakehiError(
    "refused",
    `${resent.join(", ")} has been sent again with other rows, and under \`deletes: ignore\` nothing tells a corrected row from one that has left. Set \`key\` or \`deletes: archive\`, or run with --allow-shrink to replace its rows.`,
  );
  const paths = new Set(resent);
  for (const file of read) if (paths.has(file.path)) onBadFile?.(file, error);
  throw error;
}
