import { basename } from "node:path";
import { resolveConfig } from "./config/load.ts";
import { type ConfigInput, FILE_OPTIONS } from "./config/schema.ts";
import { engineOf, sourceUrl } from "./config/urls.ts";
import type { FileAccess, SourceEntry } from "./engines/source.ts";
import { KakehiError } from "./errors.ts";
import type { Report, RunResult } from "./events.ts";
import { open } from "./kakehi.ts";
import { withoutExtension } from "./model/file-names.ts";
import { isGlob } from "./model/globs.ts";
import type { RunOptions } from "./operations/run.ts";
import { Operation, type OperationOptions } from "./sync/operation.ts";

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
  header?: boolean | string[];
  footer?: number | "auto";
  nulls?: string[];
  quote?: string;
  escape?: string;
  format?: "csv" | "tsv" | "jsonl" | "json" | "parquet" | "xlsx";
  equalFiles?: "once" | "each";
  /** A type by column, such as `{ zip: "text" }`. */
  columns?: Record<string, string>;
  /** Default: warehouse.duckdb in the working directory. */
  to?: string;
}

type Tables = ConfigInput["tables"];

const asName = (text: string): string => text.replace(/[\s/.*?{}[\]_-]+/g, "_").replace(/^_|_$/g, "") || "files";

/** The names that a table might have in the warehouse, shortest first. */
function namesFor(from: string, files: boolean): string[] {
  if (!files) return [from.replaceAll('"', "").replace(/^[^.]*\./, ""), from.replaceAll('"', "").replaceAll(".", "_")];
  const [short = ""] = basename(from).split(".");
  const longer = [withoutExtension(basename(from)), withoutExtension(from), from].map(asName);
  return [short.replace(/[\s_-]*[*?{[].*/, "") || "files", ...longer];
}

/** Each gets the shortest name that none of the others could have. */
function namedTables(given: readonly string[], files: boolean): Tables {
  const candidates = given.map((from) => namesFor(from, files));
  const entries = candidates.map((names, index) => {
    const isOwn = (name: string, length: number): boolean =>
      candidates.every(
        (others) =>
          others === names || !others.slice(0, length + 1).some((other) => other.toLowerCase() === name.toLowerCase()),
      );
    const name = names.find(isOwn);
    if (name) return [name, { mode: "replace", from: given[index] }];
    throw new KakehiError(
      "config",
      `${given[index]} and another table would have the same name. Write a config that names each.`,
    );
  });
  return Object.fromEntries(entries);
}

/** Names each file that no table takes. With none left to load, that is an error. */
function leftOutNotices(entries: readonly SourceEntry[]): string[] {
  const notices = entries.flatMap(({ path, leftOut }) => (leftOut ? `${path} is left out: ${leftOut}` : []));
  const fix = "Name a file with --table to read it all the same.";
  if (notices.length < entries.length) return notices.length > 0 ? [...notices, fix] : [];
  const cause = notices.length > 0 ? [...notices, fix].join("\n") : "Check the path after --from.";
  throw new KakehiError("source", `the source has no file that can be read. ${cause}`);
}

/** A one-off replace, with no config file. */
export async function copy(options: CopyOptions): Promise<Report<RunResult>> {
  const source = sourceUrl(options.from);
  const files = engineOf("source", source) === "files";
  if (!options.table && !files) throw new KakehiError("config", "say which tables to copy, with --table.");
  const given = [...new Set([options.table ?? "*"].flat())];
  // A glob of tables gives each its own, and a glob of files makes one table of them all.
  const globs = given.filter((from) => from === "*" || (isGlob(from) && !files));
  const tables: Tables = {
    ...Object.fromEntries(globs.map((glob) => [glob, { mode: "replace" }])),
    ...namedTables(
      given.filter((from) => !globs.includes(from)),
      files,
    ),
  };
  const flag = (option: string): unknown =>
    options[option.replace(/_(\w)/g, (_, letter) => letter.toUpperCase()) as keyof CopyOptions];
  const defaults = Object.fromEntries([...FILE_OPTIONS, "columns"].map((option) => [option, flag(option)]));
  const config = { warehouse: options.to, sources: { from: source }, defaults, tables };
  const notices: string[] = [];
  if (files && globs.length > 0) {
    const resolved = resolveConfig(config, process.cwd());
    await Operation.perform(resolved, { ...options, signals: [options.signal] }, async (operation) => {
      const entries = await operation.sources.attempt("from", ({ source: { files: access } }) =>
        (access as FileAccess).list(undefined, resolved.tables[0]),
      );
      notices.push(...leftOutNotices(entries));
      for (const notice of notices) operation.notify(notice);
      delete tables["*"];
      const named = new Set(Object.keys(tables).map((name) => name.toLowerCase()));
      for (const { name, path, visible } of entries)
        if (visible && !named.has(name.toLowerCase())) tables[name] = { mode: "replace", from: path };
    });
  }
  const report = await (await open(config)).run(options);
  report.tables[0]?.notices.push(...notices);
  return report;
}
