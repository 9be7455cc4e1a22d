import type { SnapshotConfig } from "../../config/tables.ts";
import { quoteName } from "../../engines/dialect.ts";
import type { MappedColumn, Scan, SourceDialect } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { addCounts } from "../../events.ts";
import { convertParts, UNCHECKED_TEXT } from "../../formats/convert.ts";
import { Misfit } from "../../formats/misfit.ts";
import type { CaptureFacts } from "../../spool/manifest.ts";
import type { Spool, SpooledCapture } from "../../spool/spool.ts";
import { Feed, type Opened } from "../feed.ts";
import type { Job } from "../job.ts";
import { selectColumns, unknownColumns } from "../selection.ts";
import type { Capture } from "./history.ts";

/**
 * Writes a table to the spool in the source's own names and types, so that it can be loaded under any later config.
 * No value stops a capture: a column that holds one its type cannot is taken again as the source spells it.
 */
export async function spoolTable(
  job: Job<SnapshotConfig>,
  facts: CaptureFacts,
  opened: Opened,
): Promise<SpooledCapture> {
  const { config, operation } = job;
  const { primaryKey, uniqueKeys } = opened.table;
  const selected = selectColumns(config, opened.table);
  const spelled = ({ type, from }: MappedColumn): boolean =>
    type !== from.type && type.kind === "text" && from.type.kind !== "bytes";
  const raw = new Set(selected.filter(spelled).map(({ from }) => from.name));
  for (;;) {
    const columns = selected.map(({ from }) => ({
      name: from.name,
      type: raw.has(from.name) ? { kind: "bytes" as const } : from.type,
      from,
    }));
    const feed = new Feed(opened, columns, [config.where], job.progress);
    try {
      const capture = await operation.spool.write(
        {
          ...facts,
          // The SQL may hold values of variables, and what is left out is not there to be checked for.
          table: { ...config, query: undefined, where: undefined, spelled: [] },
          columns: selected.map(({ from: { name, type } }) =>
            raw.has(name) ? { name, type, raw: true } : { name, type },
          ),
          primaryKey,
          uniqueKeys,
        },
        feed.rows(),
      );
      addCounts(job.result, feed.received);
      job.notify(...unknownColumns(config, opened.table));
      return capture;
    } catch (error) {
      if (!(error instanceof Misfit) || raw.has(error.column.name)) throw error;
      raw.add(error.column.name);
    }
  }
}

function noSql(): never {
  throw new KakehiError("spool", "a spooled capture cannot be queried.");
}

const NO_SQL: SourceDialect = { quote: quoteName, literal: noSql, comparable: noSql };

/** A spooled capture as a source table, so that it loads by the same path as a live one. */
export function reopenCapture(spool: Spool, capture: SpooledCapture): Capture {
  const { manifest } = capture;
  const { primaryKey, uniqueKeys } = manifest;
  const columns = manifest.columns.map(({ name, type }) => {
    return { name, type, sql: name, nullable: !uniqueKeys.flat().includes(name), indexed: false };
  });
  const stored = manifest.columns.map(({ name, type, raw }) => ({ name, type: raw ? UNCHECKED_TEXT : type }));
  const estimatedRows = manifest.parts.reduce((sum, part) => sum + part.rows, 0);
  const read = (scan: Scan) =>
    convertParts(
      spool.read(capture),
      stored,
      scan.columns,
      scan.columns.map(({ from }) => columns.indexOf(from)),
    );
  const table = { label: `the capture of ${manifest.slot}`, sql: "", columns, primaryKey, uniqueKeys, estimatedRows };
  return {
    ...manifest,
    every: manifest.table.calendar.every,
    opened: { table, reader: { read }, dialect: NO_SQL },
    live: false,
  };
}
