import type { IncrementalConfig } from "../../config/tables.ts";
import { whereClause } from "../../engines/dialect.ts";
import { FILE_COLUMN, type MappedColumn } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { PartWriter } from "../../formats/part-writer.ts";
import { type Column, INT64, TEXT } from "../../model/types.ts";
import { sameKeySql } from "../diff/changes.ts";
import type { Suspects } from "../diff/suspects.ts";
import { guardKeys } from "../guards.ts";
import { Merge } from "../merge.ts";
import type { Pairing } from "../pairing.ts";
import type { Staged, Unit } from "../unit.ts";
import type { Arrivals } from "./arrivals.ts";

export type FilePairing = Pairing<IncrementalConfig>;

export function fileColumn({ shape }: Pairing): MappedColumn {
  const column = shape.columns.find(({ from }) => from === FILE_COLUMN);
  if (column) return column;
  throw new KakehiError(
    "refused",
    "`exclude_columns` leaves out _file, by which the rows of each file are known. Take that pattern out.",
  );
}

/** A filter for the rows of the files at `paths` that `retention` keeps. */
export function ofFilesSql(pairing: Pairing, paths: readonly string[]): string {
  const { unit, retained } = pairing;
  const own = `${unit.names([fileColumn(pairing)])} IN (${paths.map((path) => unit.dialect.literal(path, TEXT)).join(", ")})`;
  return retained ? `${own} AND (${retained})` : own;
}

/** Stages a row for each file, with its path in `kakehi_path`. A join with it stays quick where a CASE would not. */
export function stageByPath(
  unit: Unit,
  columns: readonly Column[],
  rows: Iterable<readonly string[]>,
): Promise<Staged> {
  const all = [{ name: "kakehi_path", type: FILE_COLUMN.type }, ...columns].map(({ name, type }) => ({
    name,
    type: unit.dialect.storedType(type),
  }));
  async function* parts() {
    const writer = new PartWriter(all);
    for (const row of rows) for (const value of row) writer.string(value);
    const part = writer.take();
    if (part) yield part;
  }
  return unit.stage(all, parts());
}

/** A merge in which only the rows of the compared files can be gone: a file that has vanished deletes nothing. */
export function mergeOfFiles(pairing: Pairing, { compared }: Arrivals): Merge {
  const merge = new Merge(pairing, pairing.shape.key.length > 0 ? [] : [fileColumn(pairing)]);
  merge.sides.expected = ofFilesSql(pairing, compared);
  return merge;
}

/** Stages the rows of the files being read. */
export async function stageFiles({ unit, shape, feed, retained }: Pairing): Promise<Staged> {
  const staged = await unit.stage(shape.columns, feed.rows());
  return retained ? unit.derive(`SELECT * FROM ${staged.sql}${whereClause([retained])}`) : staged;
}

/** The staged rows that count. Of those with one key, that is the row of the last file by name. */
export async function suspectFiles(pairing: FilePairing, arrivals: Arrivals, staged: Staged): Promise<Suspects> {
  const { job, unit, shape, feed, target } = pairing;
  const { key } = shape;
  const stored = unit.sql(target);
  if (key.length === 0) return { staged, stored, complete: true };

  await guardKeys(unit, staged.sql, [...key, fileColumn(pairing)], feed.table);
  // A stored row gives way when its own file is read again, unless it is to outlive its place in that file.
  const yielding = new Set(job.config.deletes === "ignore" ? [] : arrivals.compared);
  const places = await stageByPath(
    unit,
    ["kakehi_place", "kakehi_yields"].map((name) => ({ name, type: INT64 })),
    arrivals.known.map(({ path }, place) => [path, String(place), yielding.has(path) ? "1" : "0"]),
  );
  const placed = (rows: string, row: string, file: string): string =>
    `${rows} AS ${row} JOIN ${places.sql} AS ${file} ON ${file}.kakehi_path = ${unit.names([fileColumn(pairing)], row)}`;
  const keys = unit.identities(key, "s");
  const last = `SELECT ${keys.map((value, index) => `${value} AS k${index}`).join(", ")}, max(f.kakehi_place) AS kakehi_place
    FROM ${placed(staged.sql, "s", "f")} GROUP BY ${keys.join(", ")}`;
  const isLast = `l.kakehi_place = f.kakehi_place AND ${keys.map((value, index) => `l.k${index} = ${value}`).join(" AND ")}`;
  const winners = `SELECT s.* FROM ${placed(staged.sql, "s", "f")}${arrivals.read.length > 1 ? ` JOIN (${last}) AS l ON ${isLast}` : ""}
    WHERE NOT EXISTS (SELECT 1 FROM ${placed(stored, "o", "g")}
      WHERE ${sameKeySql(unit, key, "o", "s")} AND g.kakehi_yields = 0 AND g.kakehi_place > f.kakehi_place)`;
  return { staged: await unit.derive(winners), stored, complete: true };
}
