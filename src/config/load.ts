import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parse as parseEnv } from "dotenv";
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import { codeOf, KakehiError, messageOf } from "../errors.ts";
import { encodingOf } from "../formats/tabular/text.ts";
import { type ConfigPath, type Problem, problemsOf } from "./problems.ts";
import { configSchema, type ParsedConfig, type SourceBlock, type SshOptions, type WarehouseBlock } from "./schema.ts";
import { passwordsIn, type Redact, redactor } from "./secrets.ts";
import { resolveTables, type TableConfig } from "./tables.ts";
import { engineOf, urlProblem } from "./urls.ts";
import { type Environment, expandVariables } from "./variables.ts";

export const DEFAULT_WAREHOUSE = "duckdb:warehouse.duckdb";

export interface Schemas {
  original: string;
  history: string;
  staging: string;
  state: string;
}

/** A config that has passed every check that needs no connection. */
export interface Config {
  /** The folder that paths are relative to. */
  folder: string;
  /** The name of its file there, where it was read from one. */
  file?: string;
  timezone: string;
  warehouse: WarehouseBlock;
  schemas: Schemas;
  spool: string;
  webhook?: string;
  sources: Record<string, SourceBlock>;
  tables: TableConfig[];
  redact: Redact;
}

/** The text of a file that a user wrote. */
function readText(file: string): string {
  const bytes = readFileSync(file);
  return new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, "\n");
}

export function dotEnvIn(folder: string): Environment {
  const file = join(folder, ".env");
  return existsSync(file) ? parseEnv(readText(file)) : {};
}

function bastionSecrets({ ssh }: SourceBlock | WarehouseBlock): string[] {
  const { password, passphrase }: SshOptions = ssh ?? { host: "" };
  return [password, passphrase].filter((secret) => secret !== undefined);
}

function complete(parsed: ParsedConfig, folder: string, problems: Problem[]): Config {
  const warehouse = parsed.warehouse ?? { url: DEFAULT_WAREHOUSE };
  const urls = [
    { role: "warehouse" as const, url: warehouse.url, path: ["warehouse"] },
    ...Object.entries(parsed.sources).flatMap(([name, source]) =>
      source.url.map((url) => ({ role: "source" as const, url, path: ["sources", name] })),
    ),
  ];
  for (const { role, url, path } of urls) {
    const message = urlProblem(role, url, folder);
    if (message) problems.push({ path, message });
  }
  const spoolProblem = parsed.spool?.startsWith("s3:") && urlProblem("source", parsed.spool);
  if (spoolProblem) problems.push({ path: ["spool"], message: spoolProblem });
  if (engineOf("warehouse", warehouse.url) === "redshift" && !warehouse.s3 && !/[?&]s3=/.test(warehouse.url)) {
    problems.push({
      path: ["warehouse"],
      message: "Redshift loads through S3. Add `s3: s3://bucket/prefix` beside `url`, or ?s3=… to the URL.",
    });
  }
  const webhook = parsed.alerts?.webhook;
  const original = warehouse.schemas?.original ?? "original";
  const schemas = { history: `${original}_history`, staging: "kakehi_staging", state: "kakehi_state" };
  return {
    folder,
    timezone: parsed.timezone ?? "UTC",
    warehouse,
    schemas: { original, ...schemas, ...warehouse.schemas },
    spool: parsed.spool ?? ".kakehi/spool",
    webhook,
    sources: parsed.sources,
    tables: resolveTables(parsed, problems),
    redact: redactor([
      ...urls.flatMap(({ url }) => passwordsIn(url)),
      ...[warehouse, ...Object.values(parsed.sources)].flatMap(bastionSecrets),
      // Whoever has the URL can post to the channel.
      ...(webhook ? [webhook] : []),
    ]),
  };
}

/** Checks a config given as a value. `locate` words the place of a problem. */
export function resolveConfig(input: unknown, folder: string, locate = (_path: ConfigPath): string => ""): Config {
  const problems: Problem[] = [];
  const expanded = expandVariables(input, { ...dotEnvIn(folder), ...process.env }, problems);
  if (problems.length === 0) {
    const parsed = configSchema.safeParse(expanded, { reportInput: true });
    const config = parsed.success ? complete(parsed.data, folder, problems) : undefined;
    if (config && problems.length === 0) return config;
    problems.push(...problemsOf(parsed.error?.issues ?? []));
  }
  const lines = problems.map(({ path, message }) => `${locate(path)}${path.join(".") || "config"}: ${message}`);
  throw new KakehiError("config", redactor([])(lines.join("\n")));
}

/** Where the deepest key along `path` stands in the file. */
function offsetOf(node: unknown, path: ConfigPath, offset = 0): number {
  const [step, ...rest] = path;
  const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
  const item = isSeq(node) ? node.items[step as number] : undefined;
  const found = pair?.key ?? item;
  return isNode(found) ? offsetOf(pair?.value ?? item, rest, found.range?.[0]) : offset;
}

/** What text copied from a web page brings along, and the parser's own message does not name. */
const PASTED: [RegExp, string][] = [
  [/^```/m, "this line is a Markdown fence, not YAML. Remove it."],
  [/^[ \w-]*:?[\u00a0\u3000]/m, "this line has a no-break or full-width space. Replace it with a plain one."],
];

export function loadConfig(file: string): Config {
  let text: string;
  try {
    text = readText(file);
  } catch (error) {
    const fix = "Run `kakehi init --source URL` to write one, or name yours with --config.";
    const cause = codeOf(error) === "ENOENT" ? "there is no such file" : messageOf(error);
    throw new KakehiError("config", `Cannot read ${file}: ${cause}. ${fix}`, { cause: error });
  }
  const lineCounter = new LineCounter();
  const place = (offset: number): string =>
    `${basename(file)}, line ${Math.max(lineCounter.linePos(offset).line, 1)}: `;
  if (/[\0\uFFFD]/.test(text)) throw new KakehiError("config", `${basename(file)} is not UTF-8. Save it as UTF-8.`);
  // Pretty errors quote the line, which may hold a password.
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const [error] = document.errors;
  const fix = "Check the indentation, and put quotes around a value that starts with * or holds { } : or #.";
  if (error) {
    const [pattern, cause] = PASTED.find(([each]) => each.test(text)) ?? [];
    const problem = pattern ? place(text.search(pattern)) + cause : `${place(error.pos[0])}${error.message}. ${fix}`;
    throw new KakehiError("config", redactor([])(problem));
  }
  let input: unknown;
  try {
    input = document.toJS() ?? {};
  } catch (cause) {
    throw new KakehiError("config", `${basename(file)}: ${messageOf(cause)}. ${fix}`, { cause });
  }
  const config = resolveConfig(input, dirname(resolve(file)), (path) => place(offsetOf(document.contents, path)));
  return { ...config, file: basename(file) };
}
