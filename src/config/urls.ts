import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { optionIn, optionProblem, parametersOf, SCHEMA_OPTIONS } from "./url-options.ts";

/** The engine behind each URL scheme, by the role that it can play. */
const SCHEMES = {
  source: {
    postgres: "postgres",
    postgresql: "postgres",
    mysql: "mysql",
    mariadb: "mysql",
    sqlite: "sqlite",
    file: "files",
    s3: "files",
  },
  warehouse: { postgres: "postgres", postgresql: "postgres", duckdb: "duckdb", redshift: "redshift" },
} as const;

export type Role = keyof typeof SCHEMES;
export type EngineName<R extends Role> = (typeof SCHEMES)[R][keyof (typeof SCHEMES)[R]];

const EXAMPLES: Record<Role, string> = {
  source: "postgres://user:password@host/database, mysql://…, sqlite:shop.db, file:./folder or s3://bucket/prefix",
  warehouse:
    "duckdb:warehouse.duckdb, postgres://user:password@host/database or redshift://user:password@host/database",
};

const FILE_ENGINES: readonly unknown[] = ["sqlite", "duckdb", "files"];

export function engineOf<R extends Role>(role: R, url: string): EngineName<R> | undefined {
  const scheme = /^(\w+):/.exec(url)?.[1]?.toLowerCase();
  return Object.entries(SCHEMES[role]).find(([name]) => name === scheme)?.[1] as EngineName<R> | undefined;
}

export function isFileUrl(url: string): boolean {
  return !url.startsWith("s3:") && FILE_ENGINES.includes(engineOf("source", url) ?? engineOf("warehouse", url));
}

/** On the command line, a path with no scheme is a file or a folder. */
export function sourceUrl(given: string): string {
  return /^\w{2,}:|\$\{|@/.test(given) ? given : `file:${given}`;
}

/** The path in `sqlite:shop.db`, `sqlite:/data/shop.db` or `sqlite:///data/shop.db`. */
export function pathIn(url: string): string {
  return url.replace(/^\w+:(\/\/)?/, "");
}

/** A ? is part of a path, unless what follows reads as an option and no file has that name. */
function pathProblem(url: string, folder: string): string | undefined {
  const option = /\?([\w-]+)=/.exec(url)?.[1];
  if (!option || (isFileUrl(url) && existsSync(resolve(folder, pathIn(url))))) return undefined;
  const fix = isFileUrl(url)
    ? "Leave it out."
    : "Use AWS's environment variables, or for a source set `region` beside `url`.";
  return `"${option}" is no option of this URL, which takes no options. ${fix}`;
}

/** What is wrong with a URL, in words that never repeat it: it may hold a password. Paths are relative to `folder`. */
export function urlProblem(role: Role, url: string, folder = "."): string | undefined {
  const engine: string | undefined = engineOf(role, url);
  if (!engine || !pathIn(url)) return `this is not a ${role} URL that kakehi knows. Write ${EXAMPLES[role]}.`;
  if (isFileUrl(url)) return pathProblem(url, folder);
  if (/^([^/?]*@)?[^/?@]*,[^/?@]*([/?]|$)|[?&](hostaddr|service)=/.test(pathIn(url)))
    return "a URL names one host, by itself. Leave out `hostaddr` and `service`, and give several hosts as a list of URLs.";
  // An unescaped #, ? or / in a password can leave a valid URL that names a piece of the password as its host.
  if (
    /^\w+:\/\/[^#]*$/.test(url) &&
    !/^[^/?]*(\/[^?]*|\?.*)@/.test(pathIn(url)) &&
    URL.canParse(url.replace("@/", "@host/"))
  ) {
    if (engine === "files") return pathProblem(url, folder);
    // Prisma writes schema=public into every URL.
    const misplaced = (name: string): boolean => (optionIn(parametersOf(url), name) ?? "public") !== "public";
    const schema = role === "warehouse" && SCHEMA_OPTIONS.find(misplaced);
    return schema
      ? `"${schema}" does not say where a warehouse's tables go. Leave it out, and set \`schemas\` beside \`url\`.`
      : optionProblem(engine, url);
  }
  return "this URL cannot be read. Check its port, and percent-encode / ? and # in the password (%2F, %3F, %23).";
}
