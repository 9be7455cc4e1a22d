import picomatch from "picomatch";
import type { SourceEntry, SourceFile } from "../source.ts";
import type { FileStore } from "./store.ts";

const EXTENSION = /\.(csv|tsv|tab|txt|jsonl|ndjson|json|parquet|xlsx)(\.gz)?$/i;

/** Excel's lock files, unfinished transfers, and a warehouse, which must never be opened as a plain file. */
const NEVER = /(^|\/)~\$|\.(duckdb|wal|part|partial|filepart|crdownload|tmp)$|\.duckdb\.parts\//i;

const DATE = /\d{4}-?\d\d(?:-?\d\d)?/;
const DATE_MARK = "{date}";

export function formatOf(path: string): string {
  return EXTENSION.exec(path)?.[1]?.toLowerCase() ?? "csv";
}

const withoutExtension = (path: string): string => path.replace(EXTENSION, "");

/** The files that `from` names, in the order of their names. With no extension, any known one will do. */
export async function matchFiles(store: FileStore, from: string): Promise<SourceFile[]> {
  const pattern = from.replace(/^\.\//, "");
  const steps = pattern.split("/");
  const fixed = steps.slice(0, -1).findIndex((step) => /[*?{[]/.test(step));
  const base = steps.slice(0, fixed < 0 ? -1 : fixed);
  const listed = await store.list(base.join("/"), pattern.includes("**") ? 20 : steps.length - base.length - 1);
  // Parentheses in a file's name are text. The mark is kept out of the glob's way by a text that no name has.
  const glob = pattern.replaceAll(DATE_MARK, "DATE0MARK0").replace(/[()+@!|]/g, "\\$&");
  const source = picomatch
    .makeRe(glob, { nonegate: true })
    .source.replace("DATE0MARK0", `(?<date>${DATE.source})`)
    .replaceAll("DATE0MARK0", DATE.source);
  const matcher = new RegExp(source, "i");
  return listed
    .filter(({ path }) => !NEVER.test(path))
    .flatMap((file) => {
      const match =
        matcher.exec(file.path) ?? (EXTENSION.test(file.path) ? matcher.exec(withoutExtension(file.path)) : null);
      return match || file.path === pattern ? [{ ...file, date: match?.groups?.date }] : [];
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** The tables that a source's files suggest: those whose names differ only in a date or a number make one. */
export async function listTables(store: FileStore): Promise<SourceEntry[]> {
  const files = (await store.list("", 3)).filter(
    ({ path }) => EXTENSION.test(path) && !NEVER.test(path) && !/\.(txt|json)$|(^|\/)node_modules\//i.test(path),
  );
  const groups = new Map<string, string[]>();
  for (const { path } of files.sort((a, b) => (a.path < b.path ? -1 : 1))) {
    const pattern = path
      .replace(/[*?[\]{}]/g, "?")
      .replace(/\d[\d_-]{4,}\d|(?<=[_ -])\d+(?=\.)/g, (digits) => digits.replace(/\d/g, "\0"))
      .replaceAll("\0", "[0-9]");
    groups.set(pattern, [...(groups.get(pattern) ?? []), path]);
  }
  return [...groups].map(([pattern, [first = "", second]]) => {
    const series = second !== undefined || /(\[0-9\].?){6}/.test(pattern);
    const name = withoutExtension(series ? pattern.replaceAll("[0-9]", "") : first)
      .replace(/[\s/_.?-]+/g, "_")
      .replace(/^_|_$/g, "");
    return { name: name || "files", path: series ? pattern : first, visible: true, view: false, series };
  });
}
