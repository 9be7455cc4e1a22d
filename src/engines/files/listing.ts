import { basename } from "node:path/posix";
import { KakehiError } from "../../errors.ts";
import { extensionOf, inNameOrder, withoutExtension, withoutPacking } from "../../model/file-names.ts";
import { freeName } from "../../model/free-name.ts";
import type { ReadOptions, SourceEntry, SourceFile } from "../source.ts";
import { inFile, type Shelf } from "./content.ts";
import { inspect } from "./inspect.ts";
import { isData, MOST_DEPTH } from "./names.ts";

/** The names that Spark, Hive and Redshift's UNLOAD give to the pieces of a table, each with a glob for them. */
const PIECES: [name: RegExp, glob: string][] = [
  [/^()part-(?:[mr]-)?\d/, "part-*"],
  [/^()0\d{5}_\d+(?:\.|$)/, "0{number}_*"],
  [/^(.*?)\d{4}_part_\d+(?:\.|$)/, "{number}_part_*"],
];

/** What kakehi and npm keep in a project's folder, which is no data that someone could miss. */
const PROJECT = /(^|\/)(node_modules\/|kakehi\.yaml$|package(-lock)?\.json$)/;

/** Under these extensions a file may be a table or anything else. */
const UNSURE = /\.(txt|json|dat|psv)(\.gz|\.zip)?$|\.(zip|gz)$/i;

/** How many folders down a table's files or its own folder may lie. */
const DEPTH = 3;

interface Group {
  /** A glob, less the packing. */
  pattern: string;
  files: SourceFile[];
  /** For the pieces or partitions of one table: their folder, and any start that their names share. */
  stem?: string;
}

const literal = (path: string): string => path.replace(/[*?[\]{}]/g, "?");

/** A glob for the paths that differ from this one only in a date or a serial number. */
const seriesOf = (path: string): string =>
  literal(path)
    .replace(/\d[\d_-]{4,}\d/g, (digits) => digits.replace(/\d/g, "\0"))
    .replace(/(?<=[_ -])\d+(?=\.)/g, "{number}")
    .replaceAll("\0", "[0-9]");

/** The files of a series make one table, and so do the pieces or partitions in one folder. */
function groupOf(path: string): Omit<Group, "files"> {
  const name = basename(path);
  const extension = extensionOf(name)?.replace(/^/, ".") ?? "";
  const above = /^(.*?)(?<=^|\/)[^/=]+=[^/]*\//.exec(path)?.[1];
  if (above !== undefined) return { pattern: `${literal(above)}*=*/**/*${extension}`, stem: above };
  for (const [piece, glob] of PIECES) {
    const start = piece.exec(name)?.[1];
    if (start === undefined) continue;
    const stem = seriesOf(path.slice(0, -name.length) + start);
    return { pattern: stem + glob + extension, stem };
  }
  return { pattern: seriesOf(withoutPacking(path)) };
}

const asName = (text: string): string => text.replace(/[\s/_.?-]+/g, "_").replace(/^_|_$/g, "");

function entryOf({ pattern, files, stem }: Group, root: string): SourceEntry {
  const first = (files[0] as SourceFile).path;
  const several = new Set(files.map(({ path }) => withoutPacking(path))).size > 1;
  const series = stem === undefined && (several || /(\[0-9\].?){6}/.test(pattern));
  const isGlob = series || stem !== undefined;
  const packings = [...new Set(files.map(({ path }) => path.slice(withoutPacking(path).length)))];
  const packing = packings.length > 1 ? `{${packings.join()}}` : packings.join();
  const named = (stem === undefined ? withoutExtension(series ? pattern : first) : stem).replace(
    /\[0-9\]|\{number\}/g,
    "",
  );
  return {
    name: asName(named.replace(/\.(dat|psv|xls)$/i, "")) || (stem !== undefined && asName(root)) || "files",
    path: isGlob ? pattern + packing : packings.length > 1 ? literal(withoutPacking(first)) + packing : first,
    visible: true,
    view: false,
    // A writer replaces all of a table's pieces under new names, so they are no series.
    series,
  };
}

/** Why a group of files is taken for no table, if it is not. */
async function whyLeftOut(shelf: Shelf, { files, stem }: Group, options: ReadOptions): Promise<string | undefined> {
  const file = files[0] as SourceFile;
  const extension = extensionOf(file.path);
  if (shelf.store.root.isFile || (extension ? !/^(txt|json)$/.test(extension) : stem !== undefined)) return undefined;
  if (!UNSURE.test(file.path) && !/\.xls$/i.test(file.path)) return "its extension is that of no table format.";
  try {
    const { fields, sampled, lines } = await inspect(shelf, file, options);
    // A lone JSON object is more likely settings, which may hold a password.
    return fields.length > 1 && sampled > (lines ? 0 : 1) ? undefined : "it does not look like a table.";
  } catch (cause) {
    const error = inFile(file, cause);
    if (!(error instanceof KakehiError) || error.transient || error.failover) throw error;
    return error.message.replace(`${file.path}: `, "").replace(`${file.path}, `, "");
  }
}

/** The tables that a source's files suggest, and the files that are taken for none. */
export async function listTables(shelf: Shelf, options: ReadOptions): Promise<SourceEntry[]> {
  const { store } = shelf;
  const groups = new Map<string, Group>();
  for (const file of inNameOrder(await store.list("", MOST_DEPTH, (folder) => !PROJECT.test(`${folder}/`)))) {
    if (!isData(file) || (PROJECT.test(file.path) && !store.root.isFile)) continue;
    const found = store.root.isFile ? { pattern: literal(file.path) } : groupOf(file.path);
    const group = groups.get(found.pattern) ?? { ...found, files: [] };
    groups.set(found.pattern, group);
    group.files.push(file);
  }
  const entries: SourceEntry[] = [];
  const taken = new Set<string>();
  for (const group of groups.values()) {
    const entry = entryOf(group, store.root.name);
    const isDeep = store.localPath && (group.stem ?? entry.path).split("/").length > DEPTH + 1;
    const leftOut = isDeep ? `it lies more than ${DEPTH} folders down.` : await whyLeftOut(shelf, group, options);
    const long = `${entry.name}_${extensionOf((group.files[0] as SourceFile).path) ?? "files"}`;
    const name = leftOut ? entry.name : freeName(entry.name, taken, long);
    entries.push({ ...entry, name, visible: !leftOut, leftOut });
  }
  return entries;
}
