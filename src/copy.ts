import { basename } from "node:path";
import { engineOf, sourceUrl } from "./config/urls.ts";
import { KakehiError } from "./errors.ts";
import type { Report, RunResult } from "./events.ts";
import { open } from "./kakehi.ts";
import { isGlob } from "./model/globs.ts";
import type { RunOptions } from "./operations/run.ts";
import type { OperationOptions } from "./sync/operation.ts";

export interface CopyOptions extends OperationOptions, Pick<RunOptions, "allowShrink" | "adopt"> {
  from: string;
  /** Source tables or files, by name or glob. For files the default is all. */
  table?: string | string[];
  /** These are the table options for files. */
  encoding?: string;
  delimiter?: string;
  skip?: number;
  dateFormat?: string;
  decimalMark?: "." | ",";
  sheet?: string;
  /** Default: warehouse.duckdb in the working directory. */
  to?: string;
}

/** A one-off replace, with no config file. */
export async function copy(options: CopyOptions): Promise<Report<RunResult>> {
  const source = sourceUrl(options.from);
  const files = engineOf("source", source) === "files";
  const entry = (from: string) => {
    // A glob of tables gives each its own, and a glob of files makes one table of them all.
    if (from === "*" || (isGlob(from) && !files)) return [from, { mode: "replace" }];
    const name = files
      ? basename(from)
          .split(".")[0]
          ?.replace(/[\s_-]*[*?{[].*/, "") || "files"
      : from.replaceAll('"', "").replace(/^[^.]*\./, "");
    return [name, { mode: "replace", from }];
  };
  if (!options.table && !files) throw new KakehiError("config", "say which tables to copy, with --table.");
  const tables = Object.fromEntries([options.table ?? "*"].flat().map(entry));
  const { encoding, delimiter, skip, dateFormat, decimalMark, sheet } = options;
  const defaults = { encoding, delimiter, skip, sheet, date_format: dateFormat, decimal_mark: decimalMark };
  const kakehi = await open({ warehouse: options.to, sources: { from: source }, defaults, tables });
  return kakehi.run(options);
}
