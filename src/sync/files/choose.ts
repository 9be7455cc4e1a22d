import type { IncrementalConfig } from "../../config/tables.ts";
import { FILE_COLUMN, type FileAccess, type ReadOptions, type SourceTable } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { readLoadedFiles } from "../../state/files.ts";
import type { TableState } from "../../state/tables.ts";
import type { Job } from "../job.ts";
import { storedName } from "../selection.ts";
import type { Unit } from "../unit.ts";
import { type Arrivals, findArrivals } from "./arrivals.ts";
import { shrunkFile } from "./guards.ts";
import { stageByPath } from "./suspects.ts";
import { traitsOf } from "./traits.ts";

export interface Chosen {
  arrivals: Arrivals;
  /** The files to read. Undefined where there are none, or none has so much as a header. */
  table: SourceTable | undefined;
}

export interface Choice extends Pick<ReadOptions, "onBadFile"> {
  state: TableState | undefined;
  /** Read every file, not only the new ones. */
  all: boolean;
  /** The files that `onBadFile` has set aside, with their errors. */
  bad?: ReadonlyMap<string, unknown>;
}

async function moveRows({ config }: Job<IncrementalConfig>, unit: Unit, { moved }: Arrivals): Promise<void> {
  if (moved.size === 0) return;
  const { sql } = await stageByPath(unit, [{ name: "kakehi_to", type: FILE_COLUMN.type }], moved);
  const target = unit.object("original");
  const file = unit.dialect.quote(storedName(config, FILE_COLUMN.name));
  await unit.tx.execute(
    `UPDATE ${unit.sql(target)} SET ${file} = kakehi_s.kakehi_to FROM ${sql} AS kakehi_s
     WHERE ${unit.dialect.quote(target.name)}.${file} = kakehi_s.kakehi_path`,
  );
}

/** Picks the files that an incremental table must read, and gives the rows of renamed ones their new `_file`. */
export async function chooseFiles(
  job: Job<IncrementalConfig>,
  unit: Unit,
  access: FileAccess,
  { state, all, onBadFile, bad = new Map() }: Choice,
): Promise<Chosen> {
  const { config } = job;
  if (state && state.mode !== "incremental") {
    throw new KakehiError(
      "refused",
      `the table was loaded in mode ${state.mode}, so its rows do not say which file they came from. Drop it in the warehouse to load it anew.`,
    );
  }
  const loaded = state ? await readLoadedFiles(unit, config.name) : new Map();
  const options = { ...config, traits: traitsOf(state, config), onBadFile };
  for (let everyFile = all; ; ) {
    const known = bad.size;
    const arrivals = await findArrivals({ config, access, options, loaded, bad, all: everyFile });
    const table = arrivals.read.length > 0 ? await access.describeFiles(arrivals.read, options, true) : undefined;
    if (bad.size > known) continue;
    const isBlank = table?.columns.length === 1;
    const emptied = isBlank ? arrivals.read.find(({ path }) => arrivals.resent.includes(path)) : undefined;
    if (emptied && config.deletes !== "ignore") {
      // Its rows are removed by a comparison, which needs the columns of the other files.
      everyFile = !arrivals.all && job.options.allowShrink === true;
      if (everyFile) continue;
      const error = job.options.allowShrink
        ? new KakehiError("data", `${emptied.path} is empty: it has not even a header. Have it sent with one.`)
        : shrunkFile(emptied.path, "empty");
      if (!onBadFile?.(emptied, error)) throw error;
      everyFile = all;
      continue;
    }
    await moveRows(job, unit, arrivals);
    return { arrivals, table: isBlank ? undefined : table };
  }
}
