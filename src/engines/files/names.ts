import picomatch from "picomatch";
import { KakehiError } from "../../errors.ts";
import { extensionOf, inNameOrder, withoutExtension } from "../../model/file-names.ts";
import type { SourceFile } from "../source.ts";
import type { FileStore } from "./store.ts";

/** Excel's lock files, unfinished transfers, and a warehouse, which must never be opened as a plain file. */
const NEVER =
  /(^|\/)~\$|\.(duckdb|wal|part|partial|filepart|crdownload|tmp)$|\.duckdb\.parts\/|(^|\/)(Thumbs\.db|desktop\.ini)$/i;

/** What Spark, Hadoop and Redshift's UNLOAD write beside the data. */
const WRITERS_OWN =
  /(^|\/)(_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|([^/]*_)?manifest|[^/]*_\$folder\$)$|(^|\/)(_temporary|_spark_metadata|_delta_log|__MACOSX)\//;

/** How deep `**` and a folder's name reach. */
export const MOST_DEPTH = 20;

const PLACEHOLDERS = { date: /\d{4}-?\d\d(?:-?\d\d)?/, number: /\d+/ };

export const isData = ({ path }: SourceFile): boolean => !NEVER.test(path) && !WRITERS_OWN.test(path);

/** The files of a Delta Lake table include those of its earlier versions. */
function refuseDeltaTables(listed: readonly SourceFile[], matched: readonly SourceFile[]): void {
  const roots = new Set(listed.flatMap(({ path }) => /^(.*\/|)_delta_log\//.exec(path)?.[1] ?? []));
  for (const root of roots) {
    if (!matched.some(({ path }) => path.startsWith(root))) continue;
    const problem = `${root || "the source"} is a Delta Lake table, whose files also hold rows that were deleted or changed.`;
    throw new KakehiError("data", `${problem} Have it exported as plain Parquet.`);
  }
}

/**
 * The files that `from` names, in the order of their names. With no extension, any known one will do. Failing that, the
 * name of a folder stands for all that is in it.
 */
export async function matchFiles(store: FileStore, from: string): Promise<SourceFile[]> {
  const pattern = from.replace(/^\.\//, "").replace(/\/$/, "/**");
  const steps = pattern.split("/");
  const fixed = steps.slice(0, -1).findIndex((step) => /[*?{[]/.test(step));
  const base = steps.slice(0, fixed < 0 ? -1 : fixed);
  const listed = await store.list(base.join("/"), pattern.includes("**") ? MOST_DEPTH : steps.length - base.length - 1);
  // Parentheses in a file's name are text. A placeholder is kept out of the glob's way by a text that no name has.
  const glob = pattern.replace(/\{(date|number)\}/g, (_, name) => `MARK0${name}0MARK`).replace(/[()+@!|]/g, "\\$&");
  const source = picomatch
    .makeRe(glob, { nonegate: true })
    .source.replace("MARK0date0MARK", "(?<date>$&)")
    .replace(/MARK0(date|number)0MARK/g, (_, name: keyof typeof PLACEHOLDERS) => PLACEHOLDERS[name].source);
  const matcher = new RegExp(source, "i");
  const matched = listed.flatMap((file) => {
    const { path } = file;
    if (path === pattern && !NEVER.test(path)) return [file];
    const match = isData(file) && (matcher.exec(path) ?? (extensionOf(path) && matcher.exec(withoutExtension(path))));
    return match ? [{ ...file, date: match.groups?.date }] : [];
  });
  if (matched.length === 0 && !/[*?]/.test(pattern) && !extensionOf(pattern) && !store.root.isFile)
    return matchFiles(store, `${pattern}/**`);
  refuseDeltaTables(listed, matched);
  return inNameOrder(matched);
}
