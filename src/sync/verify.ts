import { KakehiError } from "../errors.ts";
import type { TextRow } from "../formats/misfit.ts";
import { recordFiles } from "../state/files.ts";
import { writeState } from "../state/tables.ts";
import { differsSql, type Fresh, IS_NEW, sameKeySql } from "./diff/changes.ts";
import { findSuspects, type Sides, type Suspects } from "./diff/suspects.ts";
import { UNFINISHED_ERASE } from "./erase/holds.ts";
import type { Arrivals } from "./files/arrivals.ts";
import { guardResent, guardUnclaimedRows } from "./files/guards.ts";
import { type FilePairing, mergeOfFiles, stageFiles, suspectFiles } from "./files/suspects.ts";
import { keyRow, keyTextSql } from "./guards.ts";
import { cursorOf } from "./incremental/cursor.ts";
import { RECONCILE_BUCKET_ROWS } from "./incremental/sync.ts";
import { Merge } from "./merge.ts";
import type { Pairing } from "./pairing.ts";
import { isReshaped } from "./shape.ts";

export interface Sample {
  kind: "missing" | "extra" | "changed";
  /** The row's key, or its first columns where it has none. */
  key: TextRow;
  /** For a changed row: the columns that differ. */
  columns?: string[];
}

export interface Differences {
  /** In the source and not in the warehouse. */
  missing: number;
  /** In the warehouse and not in the source. */
  extra: number;
  changed: number;
  repaired: number;
  samples: Sample[];
}

export const noDifferences = (): Differences => ({ missing: 0, extra: 0, changed: 0, repaired: 0, samples: [] });

const SAMPLES_PER_KIND = 5;

async function sampleRows({ unit, key, feed }: Sides, kind: Sample["kind"], rows: string): Promise<Sample[]> {
  const shown = key.length > 0 ? key : feed.columns.slice(0, 3);
  const order = key.length > 0 ? unit.names(key, "s") : "1";
  const found = await unit.tx.query(
    `SELECT ${keyTextSql(unit, shown, "s.")} FROM ${rows} ORDER BY ${order} LIMIT ${SAMPLES_PER_KIND}`,
  );
  return found.map((values) => ({ kind, key: keyRow(shown, values) }));
}

async function sampleChanged({ unit, key, feed }: Sides, { stored }: Suspects, fresh: Fresh): Promise<Sample[]> {
  const flags = feed.columns.map((column) => `CASE WHEN ${differsSql(unit.dialect, column)} THEN 1 ELSE 0 END`);
  const found = await unit.tx.query(
    `SELECT ${unit.dialect.hashing.concat(flags)}, ${keyTextSql(unit, key, "s.")}
     FROM ${fresh.sql} AS s JOIN ${stored} AS t ON ${sameKeySql(unit, key, "s", "t")} WHERE ${IS_NEW} = 0
     ORDER BY ${unit.names(key, "s")} LIMIT ${SAMPLES_PER_KIND}`,
  );
  return found.map(([differs, ...values]) => ({
    kind: "changed",
    key: keyRow(key, values),
    columns: feed.columns.filter((_, index) => differs?.[index] === "1").map(({ name }) => name),
  }));
}

export const notLoaded = (): KakehiError =>
  new KakehiError("refused", "the table has not been loaded yet. Run `kakehi run` first.");

async function filesToCompare(pairing: FilePairing, arrivals: Arrivals, repair: boolean): Promise<Suspects> {
  await guardUnclaimedRows(pairing, arrivals);
  const staged = await stageFiles(pairing);
  if (repair) await guardResent(pairing, arrivals, staged, undefined);
  return suspectFiles(pairing, arrivals, staged);
}

/** Compares a table's values with its source's, and with `repair` mends what differs. */
export async function verifyTable(pairing: Pairing, repair: boolean, files?: Arrivals): Promise<Differences> {
  const { job, unit, target, state, shape } = pairing;
  if (!state && job.config.files && !repair) {
    let missing = 0;
    for await (const { rows } of pairing.feed.rows()) missing += rows;
    if (missing > 0) return { ...noDifferences(), missing };
  }
  if (!state || state.loading) throw notLoaded();
  if (state.erasing) throw new KakehiError("refused", UNFINISHED_ERASE);
  if (isReshaped(shape)) {
    throw new KakehiError("refused", "the table's columns are no longer those of its source. Run `kakehi run` first.");
  }
  const cursor = job.config.mode === "incremental" ? cursorOf(job.config, shape, pairing.feed.table) : [];
  const merge = files ? mergeOfFiles(pairing, files) : new Merge(pairing, cursor);
  const { sides } = merge;
  const suspects = await (files
    ? filesToCompare(pairing as FilePairing, files, repair)
    : findSuspects(sides, { rows: state.rows, bucketRows: RECONCILE_BUCKET_ROWS }));
  const found = noDifferences();
  if (suspects) {
    const { gone, fresh, mend } = await merge.compare(suspects);
    found.missing = (fresh?.inserted ?? 0) - (gone?.doubled ?? 0);
    found.extra = (gone?.rows ?? 0) - (gone?.doubled ?? 0);
    found.changed = fresh?.updated ?? 0;
    if (fresh && found.missing > 0)
      found.samples.push(...(await sampleRows(sides, "missing", `${fresh.sql} AS s WHERE ${IS_NEW} = 1`)));
    if (gone && found.extra > 0) found.samples.push(...(await sampleRows(sides, "extra", `${gone.sql} AS s`)));
    if (fresh && found.changed > 0) found.samples.push(...(await sampleChanged(sides, suspects, fresh)));
    if (repair) {
      await mend();
      found.repaired = found.missing + found.extra + found.changed;
    }
  }
  if (repair) {
    const { archive, reader, now } = pairing;
    const rows = await unit.count(unit.sql(target));
    if (files) await recordFiles(unit, job.config.name, files.record, now, files.forget);
    const seen = state.files && { ...state.files, traits: pairing.feed.table.traits };
    await writeState(unit, { ...state, files: seen, archive, rows, reconciledAt: now, position: reader.position });
  }
  return found;
}
