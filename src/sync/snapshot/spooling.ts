import type { SnapshotConfig } from "../../config/tables.ts";
import { type MappedColumn, NO_SQL, type Scan, type SourceColumn } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { addCounts } from "../../events.ts";
import { convertParts, UNCHECKED_TEXT } from "../../formats/convert.ts";
import { Misfit } from "../../formats/misfit.ts";
import { whyText } from "../../formats/tabular/inference.ts";
import { type ColumnType, TEXT } from "../../model/types.ts";
import type { CaptureFacts } from "../../spool/manifest.ts";
import type { Spool, SpooledCapture } from "../../spool/spool.ts";
import { screenColumns } from "../exclusions.ts";
import type { Opened } from "../feed.ts";
import { widerGuess } from "../fitting.ts";
import type { Job } from "../job.ts";
import { columnRules, headersOf, selectColumns, storedName, unknownColumns } from "../selection.ts";
import { type Capture, holdsFor } from "./load.ts";
import type { TableMemory } from "./memory.ts";

/**
 * Writes a table to the spool in the source's own names and types, so that it can be loaded under any later config.
 * No value stops a capture: a column that holds one its type cannot is taken again as the source spells it.
 */
export async function spoolTable(
  job: Job<SnapshotConfig>,
  facts: CaptureFacts,
  opened: Opened,
  memory: TableMemory,
): Promise<SpooledCapture> {
  const { config, operation } = job;
  const { primaryKey, uniqueKeys } = opened.table;
  // With no earlier columns to go by, any of these could be the one that was to be kept back.
  const missing = memory.columns
    ? []
    : unknownColumns({ ...config, spelled: config.spelled.filter(columnRules(config).excludes) }, opened.table);
  if (missing.length > 0) throw new KakehiError("refused", missing.join(" "));
  const exclusions = screenColumns(config, opened.table, memory.columns);
  const selected = selectColumns(config, opened.table, exclusions?.held);
  const spelled = ({ type, from }: MappedColumn): boolean =>
    type !== from.type && type.kind === "text" && from.type.kind !== "bytes";
  const raw = new Set(selected.filter(spelled).map(({ from }) => from.name));
  // Holds know a column by its name in the warehouse, and what is taken as it is spelled is a text to them.
  const asStored = (columns: readonly MappedColumn[]): MappedColumn[] =>
    columns.map((column) => ({
      ...column,
      name: storedName(config, column.name),
      type: raw.has(column.name) ? TEXT : column.type,
    }));
  const guesses = new Map<string, ColumnType>();
  const whyTexts = new Map<string, string>();
  for (;;) {
    const own = selected.map(({ from, type, typed }) => ({
      name: from.name,
      // A file's values have no type but the one that they are read as.
      type: from.inferred && typed ? type : (guesses.get(from.name) ?? from.type),
      from,
      inferred: from.inferred && !typed,
    }));
    const columns = own.map((column) =>
      raw.has(column.name) ? { ...column, type: { kind: "bytes" as const }, inferred: false } : column,
    );
    const feed = job.feed(
      opened,
      columns,
      [config.where],
      holdsFor(facts, memory.holds ?? [], true),
      asStored(columns),
    );
    try {
      const capture = await operation.spool.write(
        {
          ...facts,
          // The SQL may hold values of variables, and what is left out is not there to be checked for.
          table: { ...config, query: undefined, where: undefined, after: undefined, spelled: [] },
          columns: own.map(({ name, type, inferred, from }) => ({
            name,
            type,
            collation: from.collation,
            raw: raw.has(name) || undefined,
            inferred: (inferred && !raw.has(name)) || undefined,
          })),
          headers: headersOf(opened.table),
          columnIds: opened.table.columnIds,
          looseNames: opened.table.looseNames,
          primaryKey,
          uniqueKeys,
        },
        feed.rows(),
      );
      addCounts(job.result, feed.received);
      const widened = own.flatMap(({ name, type, inferred, from }) => {
        const why = inferred && type.kind === "text" && (whyTexts.get(name) ?? from.whyText);
        return why ? `column "${name}" is text, as ${why}` : [];
      });
      job.notify(...unknownColumns(config, opened.table), ...widened, ...(opened.table.notices ?? []));
      job.columns = { columns: job.columns?.columns ?? [], exclusions };
      memory.columns = exclusions && { read: own.map(({ name }) => name), exclusions };
      memory.traits = opened.table.traits;
      return capture;
    } catch (error) {
      if (!(error instanceof Misfit) || raw.has(error.column.name)) throw error;
      const wider = widerGuess(error);
      if (wider?.kind === "text" && error.place)
        whyTexts.set(error.column.name, whyText(error.place, error.column.type));
      if (wider) guesses.set(error.column.name, wider);
      else raw.add(error.column.name);
    }
  }
}

/** A spooled capture as a source table, so that it loads by the same path as a live one. */
export function reopenCapture(spool: Spool, capture: SpooledCapture): Capture {
  const { manifest } = capture;
  const { primaryKey, uniqueKeys } = manifest;
  const columns: SourceColumn[] = manifest.columns.map(({ name, type, inferred, collation }) => {
    return { name, type, inferred, collation, sql: name, nullable: !uniqueKeys.flat().includes(name), indexed: false };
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
  const table = {
    label: `the capture of ${manifest.slot}`,
    sql: "",
    columns,
    primaryKey,
    uniqueKeys,
    estimatedRows,
    looseNames: manifest.looseNames,
    columnIds: manifest.columnIds,
    headers: manifest.headers ?? [[...columns.map(({ name }) => name), ...(manifest.table.exclude_columns ?? [])]],
  };
  return {
    ...manifest,
    every: manifest.table.calendar.every,
    opened: { table, reader: { read }, dialect: NO_SQL },
    live: false,
  };
}
