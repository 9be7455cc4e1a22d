import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { Document, isMap, type Pair, type Scalar, visit, type YAMLMap } from "yaml";
import { DEFAULT_WAREHOUSE, dotEnvIn, resolveConfig } from "../../config/load.ts";
import { passwordsIn } from "../../config/secrets.ts";
import { isFileUrl, pathIn, sourceUrl } from "../../config/urls.ts";
import type { Source, SourceEntry } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { freeName } from "../../model/free-name.ts";
import { Operation, type OperationOptions } from "../../sync/operation.ts";
import { excludeCredentials } from "./credentials.ts";
import { proposeForFiles } from "./files.ts";
import { type Proposal, propose } from "./propose.ts";

export interface InitOptions extends OperationOptions {
  source: string;
  /** Default: a DuckDB file beside the config. */
  warehouse?: string;
  /** The file to write. Default: kakehi.yaml. */
  config?: string;
}

export interface InitResult {
  ok: true;
  file: string;
  /** Where a password has been put, if there was one. */
  envFile?: string;
  tables: Omit<Proposal, "options">[];
  /** Views, and tables that cannot be read. */
  skipped: { table: string; reason: string }[];
}

/** A warehouse name for each entry: its own where that is free, else with its schema in front. */
function nameEntries(entries: readonly SourceEntry[]): Map<SourceEntry, string> {
  const taken = new Set<string>();
  const names = new Map<SourceEntry, string>();
  for (const entry of entries.toSorted((a, b) => Number(b.visible) - Number(a.visible))) {
    // In a key of `tables`, * and ? would make a glob.
    const [own, long] = [entry.name, entry.path.replace(".", "_")].map((text) => text.replace(/[*?]/g, "_")) as [
      string,
      string,
    ];
    names.set(entry, freeName(own, taken, long));
  }
  return names;
}

interface Findings {
  proposals: Proposal[];
  skipped: InitResult["skipped"];
}

async function inspectFiles(operation: Operation, source: Source): Promise<Findings> {
  const { proposals, skipped }: Findings = { proposals: [], skipped: [] };
  const entries = await source.list();
  const taken = new Set(entries.filter(({ visible }) => visible).map(({ name }) => name.toLowerCase()));
  const add = async (entry: SourceEntry, name: string, sheet?: string): Promise<void> => {
    try {
      const found = await proposeForFiles(source, name, entry, sheet);
      if ("proposal" in found) {
        excludeCredentials(found.proposal, found.table);
        proposals.push(found.proposal);
      } else
        for (const each of found.sheets)
          await add(entry, freeName(`${name}_${each.replace(/[\s.*?-]+/g, "_")}`, taken), each);
    } catch (error) {
      if (error instanceof KakehiError && error.transient) throw error;
      skipped.push({ table: sheet ? `${entry.path}, sheet ${sheet}` : entry.path, reason: operation.explain(error) });
    }
  };
  for (const entry of entries) {
    if (entry.leftOut) skipped.push({ table: entry.path, reason: entry.leftOut });
    else await add(entry, entry.name);
  }
  return { proposals, skipped };
}

async function inspect(operation: Operation, source: Source): Promise<Findings> {
  if (source.files) return inspectFiles(operation, source);
  const listed = await source.list();
  const { schemas } = operation.config;
  const inSchema = (entry: SourceEntry, names: string[]): boolean =>
    names.some((schema) => entry.path.startsWith(`${schema}.`));
  const isWarehouseToo = listed.some((entry) => inSchema(entry, [schemas.state]));
  const entries = listed.filter((entry) => !(isWarehouseToo && inSchema(entry, Object.values(schemas))));
  const skipped = entries
    .filter(({ view }) => view)
    .map(({ path }) => ({ table: path, reason: "it is a view. Add it to copy its rows too." }));
  const named = [...nameEntries(entries.filter(({ view }) => !view))];
  const described = await source.describe(named.map(([{ path }]) => ({ from: path })));
  const proposals: Proposal[] = [];
  for (const [index, [entry, name]] of named.entries()) {
    const table = described[index];
    try {
      if (!table || table instanceof KakehiError) throw table;
      if (table.columns.length === 0) throw new KakehiError("source", "it has no columns.");
      const proposal = await propose(source, name, table);
      if (!entry.visible || name !== entry.name) proposal.options.from = entry.path;
      excludeCredentials(proposal, table);
      proposals.push(proposal);
    } catch (error) {
      if (error instanceof KakehiError && error.transient) throw error;
      skipped.push({ table: entry.path, reason: operation.explain(error) });
    }
  }
  return { proposals, skipped };
}

/** The package's JSON Schema: by a relative path where kakehi is installed in the project, which then holds anywhere. */
function schemaPath(folder: string): string {
  const path = createRequire(import.meta.url).resolve("kakehi/schema.json");
  const project = path.split(`${sep}node_modules${sep}`)[0] as string;
  return (folder + sep).startsWith(project + sep) ? relative(folder, path) : path;
}

function configText(
  folder: string,
  source: string,
  warehouse: string,
  proposals: readonly Proposal[],
  skipped: InitResult["skipped"],
): string {
  const document = new Document({
    timezone: "UTC",
    warehouse,
    sources: { main: source },
    defaults: { schedule: "0 * * * *" },
  });
  document.commentBefore = ` yaml-language-server: $schema=${schemaPath(folder)}`;
  (document.getIn(["defaults", "schedule"], true) as Scalar).comment = " For `kakehi serve`: every hour.";
  const tables = document.createNode(new Map(proposals.map(({ table, options }) => [table, options]))) as YAMLMap<
    Scalar,
    YAMLMap
  >;
  visit(tables, {
    Scalar(key, node) {
      if (key !== "key" && typeof node.value === "string") node.value = node.value.replace(/\$(?=\{)/g, "$$$$");
    },
  });
  const comment = (lines: readonly string[]): string =>
    lines.map((line) => ` ${line.replace(/\p{Cc}/gu, " ")}`).join("\n");
  tables.items.forEach(({ key, value }: Pair<Scalar, YAMLMap>, index) => {
    key.commentBefore = comment(proposals[index]?.reasons ?? []);
    if (isMap(value)) value.flow = true;
  });
  document.set("tables", tables);
  (document.get("timezone", true) as Scalar).comment = " Where days begin, for snapshots and retention.";
  if (skipped.length > 0)
    document.comment = comment(skipped.map(({ table, reason }) => `Left out ${table}: ${reason}`));
  return document.toString({ lineWidth: 0 });
}

/** A URL as the config gives it: a file's path relative to the config, and one with a password through `secrets`. */
function urlForConfig(url: string, variable: string, folder: string, secrets: string[]): string {
  if (isFileUrl(url) && !isAbsolute(pathIn(url)) && !url.includes("${")) {
    return `${url.split(":")[0]}:${relative(folder, resolve(pathIn(url))) || "."}`;
  }
  if (passwordsIn(url).every((password) => /^\$\{\w+\}$/.test(password))) return url;
  const taken = { ...dotEnvIn(folder), ...process.env };
  let name = variable;
  for (let number = 2; taken[name] !== undefined; number++) name = `${variable}_${number}`;
  secrets.push(`${name}='${url.replaceAll("'", "%27")}'`);
  return `\${${name}}`;
}

function appendLines(file: string, lines: readonly string[], mode?: number): void {
  const before = existsSync(file) ? readFileSync(file, "utf8") : "";
  const fresh = lines.filter((line) => !before.split(/\r?\n/).includes(line));
  appendFileSync(file, (before && !before.endsWith("\n") ? "\n" : "") + fresh.map((line) => `${line}\n`).join(""), {
    mode,
  });
}

/** Inspects a source and writes a config for it, with a mode for each table and the reason. */
export async function init(options: InitOptions): Promise<InitResult> {
  const file = resolve(options.config ?? "kakehi.yaml");
  if (existsSync(file))
    throw new KakehiError("config", `${file} already exists. Move it away, or name another file with --config.`);
  const config = resolveConfig(
    { warehouse: options.warehouse, sources: { main: sourceUrl(options.source) }, tables: {} },
    process.cwd(),
  );
  const { proposals, skipped } = await Operation.perform(
    config,
    { ...options, signals: [options.signal] },
    (operation) => operation.sources.attempt("main", ({ source }) => inspect(operation, source)),
  );
  if (proposals.length === 0) {
    const reasons = skipped.slice(0, 20).map(({ table, reason }) => `${table}: ${reason}`);
    const why = reasons.join("\n") || "Check the database or the path in its URL.";
    throw new KakehiError("source", `the source has no table that can be read. ${why}`);
  }

  const folder = dirname(file);
  const secrets: string[] = [];
  const source = urlForConfig(sourceUrl(options.source), "SOURCE_URL", folder, secrets);
  const warehouse = options.warehouse
    ? urlForConfig(options.warehouse, "WAREHOUSE_URL", folder, secrets)
    : DEFAULT_WAREHOUSE;
  const envFile = secrets.length > 0 ? join(folder, ".env") : undefined;
  mkdirSync(folder, { recursive: true });
  if (envFile) {
    appendLines(envFile, secrets, 0o600);
    appendLines(join(folder, ".gitignore"), [".env", ".kakehi/"]);
  }
  writeFileSync(file, configText(folder, source, warehouse, proposals, skipped), { flag: "wx" });
  return {
    ok: true,
    file,
    envFile,
    tables: proposals.map(({ table, mode, reasons }) => ({ table, mode, reasons })),
    skipped,
  };
}
