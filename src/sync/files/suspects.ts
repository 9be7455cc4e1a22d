import { whereClause } from "../../engines/dialect.ts";
import { FILE_COLUMN, type MappedColumn, type SourceFile } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { TEXT } from "../../model/types.ts";
import { sameKeySql } from "../diff/changes.ts";
import type { Suspects } from "../diff/suspects.ts";
import { guardKeys } from "../guards.ts";
import { Merge } from "../merge.ts";
import type { Pairing } from "../pairing.ts";

function fileColumn({ shape }: Pairing): MappedColumn {
  const column = shape.columns.find(({ from }) => from === FILE_COLUMN);
  if (column) return column;
  throw new KakehiError(
    "refused",
    "`exclude_columns` leaves out _file, by which the rows of each file are known. Take that pattern out.",
  );
}

/** A merge in which only the rows of `files` can be gone: a file that has vanished deletes nothing. */
export function mergeOfFiles(pairing: Pairing, files: readonly SourceFile[]): Merge {
  const { unit, retained } = pairing;
  const own = `${unit.names([fileColumn(pairing)])} IN (${files.map(({ path }) => unit.dialect.literal(path, TEXT)).join(", ")})`;
  const merge = new Merge(pairing, pairing.shape.key.length > 0 ? [] : [fileColumn(pairing)]);
  Object.assign(merge.sides, { expected: retained ? `${own} AND (${retained})` : own, keepGone: false });
  return merge;
}

/** Stages the rows of the files being read. Of those with one key, only the row of the last file by name counts. */
export async function suspectFiles(pairing: Pairing, files: readonly SourceFile[]): Promise<Suspects> {
  const { unit, shape, feed, target, retained } = pairing;
  const { key, columns } = shape;
  const file = unit.names([fileColumn(pairing)]);
  let staged = await unit.stage(columns, feed.rows());
  if (retained) staged = await unit.derive(`SELECT * FROM ${staged.sql}${whereClause([retained])}`);
  const stored = unit.sql(target);
  if (key.length === 0) return { staged, stored, complete: true };

  await guardKeys(unit, staged.sql, [...key, fileColumn(pairing)], feed.table);
  const read = files.map(({ path }) => unit.dialect.literal(path, TEXT)).join(", ");
  const later = (rows: string, also = ""): string =>
    `NOT EXISTS (SELECT 1 FROM ${rows} AS o WHERE ${sameKeySql(unit, key, "o", "s")} AND ${unit.dialect.inByteOrder(`o.${file}`)} > s.${file}${also})`;
  const winners = `SELECT s.* FROM ${staged.sql} AS s WHERE ${later(staged.sql)} AND ${later(stored, ` AND o.${file} NOT IN (${read})`)}`;
  return { staged: await unit.derive(winners), stored, complete: true };
}
