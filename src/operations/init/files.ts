import type { FileOptions } from "../../config/schema.ts";
import {
  type FileAccess,
  requireColumns,
  type Source,
  type SourceEntry,
  type SourceTable,
} from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { Misfit } from "../../formats/misfit.ts";
import { FileProblem, type Remedy } from "../../formats/tabular/cells.ts";
import { Fitting } from "../../sync/fitting.ts";
import { columnSettings, isStockLike, type Proposal } from "./propose.ts";

/** The options under which a table's files load, and why each is needed. */
interface Settings {
  options: FileOptions;
  texts: string[];
  reasons: string[];
}

/** Reads every row, as a run would. */
async function tryReading(source: Source, from: string, { options, texts }: Settings): Promise<SourceTable> {
  const access = source.files as FileAccess;
  const table = requireColumns(await access.describeFiles(await access.match(from), options, false));
  const [reader, fitting] = [await source.open([table]), new Fitting()];
  try {
    await fitting.until(async () => {
      const columns = table.columns.map((column) => ({
        name: column.name,
        from: column,
        type: texts.includes(column.name)
          ? { kind: "text" as const }
          : (fitting.widened.get(column.name) ?? column.type),
        inferred: column.inferred && !texts.includes(column.name),
      }));
      for await (const _ of reader.read({ table, columns, filters: [] }));
    });
  } finally {
    await reader.close();
  }
  return table;
}

/** `settings` with what a failure calls for. Undefined where no option mends it without a guess. */
function remedied({ options, texts, reasons }: Settings, error: KakehiError): Settings | undefined {
  const remedy: Remedy | undefined =
    error instanceof Misfit ? { text: error.column.name } : error instanceof FileProblem ? error.remedy : undefined;
  const withOption = (more: FileOptions, reason: string): Settings => ({
    options: { ...options, ...more },
    texts,
    reasons: [...reasons.filter((each) => each !== reason), reason],
  });
  if (remedy?.header === false)
    return withOption({ header: false }, "It has no header. List its columns' names under header.");
  if (remedy?.header)
    return withOption(
      { header: remedy.header, skip: remedy.skip },
      "Its header has two lines, of which header has the first.",
    );
  if (remedy?.skip !== undefined)
    return withOption({ skip: remedy.skip }, "It has lines above its header, which skip leaves out.");
  if (remedy?.footer) return withOption({ footer: "auto" }, "It has a total or a note, which footer leaves out.");
  if (remedy?.text === undefined || texts.includes(remedy.text)) return undefined;
  return {
    options,
    texts: [...texts, remedy.text],
    reasons: [...reasons, `${remedy.text} is kept as text: ${error.message}`],
  };
}

function proposalOf(name: string, { series, path }: SourceEntry, table: SourceTable, settings: Settings): Proposal {
  const mode = series ? "incremental" : "replace";
  const single = table.files?.length === 1 ? "it is a single file" : "its files are the pieces of one table";
  const reasons = [
    series ? "Incremental: its files are dated or numbered, so each is loaded once." : `Replace: ${single}.`,
    ...settings.reasons,
  ];
  if (isStockLike(name, table))
    reasons.push(
      "It looks like stock or balances. For a history, use `mode: snapshot`, with {date} in `from` where the names have one.",
    );
  const all = {
    ...columnSettings(table, new Map(), reasons),
    ...Object.fromEntries(settings.texts.map((each) => [each, "text"])),
  };
  const columns = Object.keys(all).length > 0 ? all : undefined;
  return { table: name, mode, reasons, options: { mode, from: path, ...settings.options, columns } };
}

/** The table of a file or a series of files, with the options that it needs. A workbook may give its sheets instead. */
export async function proposeForFiles(
  source: Source,
  name: string,
  entry: SourceEntry,
  sheet?: string,
): Promise<{ proposal: Proposal; table: SourceTable } | { sheets: string[] }> {
  let settings: Settings = { options: sheet === undefined ? {} : { sheet }, texts: [], reasons: [] };
  for (let last = ""; ; ) {
    try {
      const table = await tryReading(source, entry.path, settings);
      return { proposal: proposalOf(name, entry, table, settings), table };
    } catch (error) {
      if (!(error instanceof KakehiError) || error.transient) throw error;
      if (error instanceof FileProblem && error.remedy?.sheets) return { sheets: error.remedy.sheets };
      // The same failure again means that the option did not mend it.
      const next = error.message === last ? undefined : remedied(settings, error);
      if (!next) throw error;
      [settings, last] = [next, error.message];
    }
  }
}
