import type { TableConfig } from "../../config/tables.ts";
import type { MappedColumn } from "../../engines/source.ts";
import type { Parts } from "../../formats/part.ts";
import { TEXT } from "../../model/types.ts";
import type { Manifest } from "../../spool/manifest.ts";
import type { SpooledCapture } from "../../spool/spool.ts";
import type { Hold } from "../../state/holds.ts";
import type { Job } from "../job.ts";
import { storedName } from "../selection.ts";
import { HoldFilter, placeOf } from "./holds.ts";

/** A capture's columns, under the names that the config gives them in the warehouse. */
export function capturedColumns(config: TableConfig, { columns }: Manifest): MappedColumn[] {
  return columns.map(({ name, type, raw, collation }) => ({
    name: storedName(config, name),
    type: raw ? TEXT : type,
    from: { name, type, collation, sql: name, nullable: true, indexed: false },
  }));
}

/** Counts the rows of a spooled capture that `hold` knows and, where `really`, writes it afresh without them. */
export async function eraseSpooled(job: Job, capture: SpooledCapture, hold: Hold, really: boolean): Promise<number> {
  const { spool } = job.operation;
  const columns = capturedColumns(job.config, capture.manifest);
  if (hold.columns.some((column) => placeOf(column, columns) < 0)) return 0;
  const filter = new HoldFilter([hold], columns);
  let erased = 0;
  async function* others(): Parts {
    erased = 0;
    for await (const part of spool.read(capture)) {
      const kept = filter.apply(part);
      erased += part.rows - kept.rows;
      if (kept.rows > 0) yield kept;
    }
  }
  for await (const _ of others());
  if (really && erased > 0) await spool.rewrite(capture, capture.manifest, others());
  return erased;
}
