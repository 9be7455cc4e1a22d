import { durationMs } from "../model/durations.ts";
import { isGlob } from "../model/globs.ts";
import { suggest } from "../model/names.ts";
import { type SlotRetention, TIERS } from "../model/retention.ts";
import type { Calendar } from "../model/slots.ts";
import type { Problem } from "./problems.ts";
import {
  DATABASE_OPTIONS,
  FILE_OPTIONS,
  MODE_OPTIONS,
  type ParsedConfig,
  type RowRetention,
  type TableOptions,
} from "./schema.ts";
import { engineOf } from "./urls.ts";

export type Mode = NonNullable<TableOptions["mode"]>;

type Options = Omit<TableOptions, "mode" | "retention">;

interface Entry extends Options {
  /** The warehouse table's name, or a glob until the source's tables are listed. */
  name: string;
  /** Its key in `tables`. */
  entry: string;
  source: string;
  /** Its source is one of files. */
  files: boolean;
  /** The column names that the table's own entry spells out. Those from `defaults` or a glob need not exist. */
  spelled: string[];
}

export interface ReplaceConfig extends Entry {
  mode: "replace";
  max_shrink: number;
}

export interface IncrementalConfig extends Entry {
  mode: "incremental";
  max_shrink: number;
  reconcile: string;
  deletes: NonNullable<Options["deletes"]>;
  retention?: RowRetention;
}

export interface SnapshotConfig extends Entry {
  mode: "snapshot";
  layout: NonNullable<Options["layout"]>;
  calendar: Calendar;
  retention?: SlotRetention;
  /** Known only from a spooled capture: that is loaded, and nothing is captured or expired. */
  unlisted?: true;
}

/** A table's options, with `defaults` and the built-in defaults applied. */
export type TableConfig = ReplaceConfig | IncrementalConfig | SnapshotConfig;

type Report = (option: string | undefined, message: string) => void;

const SHORTEST_PERIOD_MS = { hour: 3_600_000, day: 86_400_000, month: 28 * 86_400_000 };

/** Why a table of this mode and kind of source does not take an option, if it does not. */
function misplaced(mode: Mode, files: boolean, option: string, value: unknown): string | undefined {
  if (FILE_OPTIONS.includes(option) || (files && DATABASE_OPTIONS.includes(option))) {
    return files === FILE_OPTIONS.includes(option)
      ? undefined
      : `"${option}" is for ${files ? "databases" : "files"}, which this source is not. Remove it.`;
  }
  const fits =
    option === "retention"
      ? mode === ("column" in (value as object) ? "incremental" : "snapshot")
      : option === "mode" || MODE_OPTIONS[mode].includes(option);
  const form = {
    incremental: " in this form. Give { column, for }",
    snapshot: " in this form. Give { daily, monthly }",
    replace: ". Remove it",
  }[option === "retention" ? mode : "replace"];
  return fits ? undefined : `a table in mode ${mode} does not take "${option}"${form}.`;
}

function calendarOf(options: TableOptions, timezone: string, report: Report): Calendar {
  const { every = "day", at = { day: 1, hour: 0, minute: 0 }, label = "current", window } = options;
  if (every === "hour" && at.hour > 0) report("at", 'an hourly snapshot takes minutes only, such as ":15".');
  if (every === "hour" && options.from?.includes("{date}"))
    report("from", "{date} names a day or a month, not an hour.");
  if (every !== "month" && at.day > 1) report("at", "only a monthly snapshot takes a day. Give a time alone.");
  if (window && (window.count === 0 || durationMs(window) > SHORTEST_PERIOD_MS[every])) {
    report("window", `the window must be longer than zero and at most one ${every}.`);
  }
  return { timezone, every, at, label, window };
}

/** The tiers that suit slots of this length. Those of `defaults` that do not suit are left out silently. */
function tiersOf(
  options: TableOptions,
  own: TableOptions,
  calendar: Calendar,
  report: Report,
): SlotRetention | undefined {
  const given = (options.retention ?? {}) as SlotRetention;
  const shortest = TIERS.findIndex(([, period]) => period === calendar.every);
  for (const [tier] of TIERS.slice(0, shortest)) {
    if (given[tier] && own.retention)
      report("retention", `"${tier}" does not suit \`every: ${calendar.every}\`. Remove it.`);
  }
  const tiers = TIERS.slice(shortest).flatMap(([tier]) => (given[tier] ? [[tier, given[tier]]] : []));
  return tiers.length > 0 ? Object.fromEntries(tiers) : undefined;
}

function resolveTable(name: string, own: TableOptions, config: ParsedConfig, report: Report): TableConfig | undefined {
  const mode = own.mode ?? config.defaults?.mode;
  if (!mode) return void report(undefined, "it has no mode. Add `mode: replace`, `incremental` or `snapshot`.");
  const sources = Object.keys(config.sources);
  const source = own.source ?? config.defaults?.source ?? (sources.length === 1 ? sources[0] : undefined);
  if (!source) return void report(undefined, `say which source holds it, with \`source:\`.${suggest(name, sources)}`);
  if (!sources.includes(source)) report("source", `there is no source "${source}".${suggest(source, sources)}`);
  const files = engineOf("source", config.sources[source]?.url[0] ?? "") === "files";

  const given = (options: TableOptions): [string, unknown][] =>
    Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [option, value] of given(own)) {
    const problem = misplaced(mode, files, option, value);
    if (problem) report(option, problem);
  }
  const defaults: TableOptions = Object.fromEntries(
    given(config.defaults ?? {}).filter((pair) => !misplaced(mode, files, ...pair)),
  );
  const options: TableOptions = {
    ...defaults,
    ...own,
    columns: { ...defaults.columns, ...own.columns },
    // A table's own exclusions must not let out a column that `defaults` keeps in.
    exclude_columns: [...(defaults.exclude_columns ?? []), ...(own.exclude_columns ?? [])],
  };
  if (options.from && options.query) report("query", "give `from` or `query`, not both.");
  if (isGlob(name) && (options.from || options.query)) {
    report(undefined, 'a glob takes no `from` or `query`. Put the schema in the glob, as in "sales.mst_*".');
  }

  const names = [...(own.include_columns ?? []), ...(own.exclude_columns ?? []), ...Object.keys(own.columns ?? {})];
  const entry = {
    ...options,
    name,
    entry: name,
    source,
    files,
    spelled: isGlob(name) ? [] : names.filter((each) => !isGlob(each)),
  };
  const max_shrink = options.max_shrink ?? 0.5;
  if (mode === "replace") return { ...entry, mode, max_shrink };
  if (mode === "snapshot") {
    const calendar = calendarOf(options, config.timezone ?? "UTC", report);
    const retention = tiersOf(options, own, calendar, report);
    return { ...entry, mode, layout: options.layout ?? "series", calendar, retention };
  }
  if (!options.cursor && !files) report(undefined, "an incremental table needs `cursor:`, its last-updated column.");
  const deletes = options.deletes ?? (options.append_only && !files ? "ignore" : "archive");
  const retention = options.retention as RowRetention | undefined;
  return { ...entry, mode, max_shrink, reconcile: options.reconcile ?? "auto", deletes, retention };
}

export function resolveTables(config: ParsedConfig, problems: Problem[]): TableConfig[] {
  return Object.entries(config.tables).flatMap(([name, own]) => {
    const report: Report = (option, message) =>
      problems.push({ path: option ? ["tables", name, option] : ["tables", name], message });
    return resolveTable(name, own ?? {}, config, report) ?? [];
  });
}
