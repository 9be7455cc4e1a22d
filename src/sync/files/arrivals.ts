import { FILE_OPTIONS } from "../../config/schema.ts";
import type { IncrementalConfig } from "../../config/tables.ts";
import type { FileAccess, ReadOptions, SourceFile } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { copyNotice, EqualFiles, packedTwins, twinsProblem, unrelatedProblem } from "../../model/equal-files.ts";
import { inNameOrder, partitionsOf, withoutPacking } from "../../model/file-names.ts";
import type { LoadedFile } from "../../state/files.ts";

/** What has to be done about a table's files. */
export interface Arrivals {
  read: SourceFile[];
  /** The paths whose stored rows are compared with what is read. */
  compared: string[];
  /** The files being read that have rows in the table from other content. */
  resent: string[];
  /** By the path that its rows have, the new path of a file that has been renamed, moved or packed. */
  moved: Map<string, string>;
  /** Every file that the table knows afterwards, in the order of their names. */
  known: LoadedFile[];
  /** Those whose entry in the state is new or has changed, and the paths of the entries that go. */
  record: LoadedFile[];
  forget: string[];
  /** Every file that is there is being read, and compared with the rows that it gave before. */
  all: boolean;
  /** Some of the compared paths may have rows in the table. */
  rereads: boolean;
  /** Something is new or has changed, so the feed is alive. */
  arrived: boolean;
  notices: string[];
}

export interface Survey {
  config: IncrementalConfig;
  access: FileAccess;
  options: ReadOptions;
  loaded: ReadonlyMap<string, LoadedFile>;
  /** The files that cannot be loaded now. What the table has of them stays as it is. */
  bad: ReadonlyMap<string, unknown>;
  all: boolean;
}

/** The options for files that 0.1.0 had. A later one counts only where it is set, so that an upgrade reads nothing again. */
const FIRST_OPTIONS = ["encoding", "delimiter", "skip", "date_format", "decimal_mark", "sheet"];

/** When this changes, the files that have been loaded may give other rows. */
export function signatureOf(config: IncrementalConfig): string {
  const value = (option: string): unknown => config[option as keyof IncrementalConfig];
  const later = FILE_OPTIONS.filter((option) => !FIRST_OPTIONS.includes(option) && value(option) !== undefined);
  return JSON.stringify([
    ...["key", "include_columns", "exclude_columns", "columns", "retention", ...FIRST_OPTIONS].map(value),
    ...later.map((option) => [option, value(option)]),
  ]);
}

function reject({ options }: Survey, file: SourceFile, error: unknown): void {
  if (!options.onBadFile?.(file, error)) throw error;
}

/** The files that are there with their hashes, and the state's entries with those of 0.1.0 brought up to date. */
async function hashFiles(survey: Survey): Promise<[LoadedFile[], Map<string, LoadedFile>]> {
  const { config, access, loaded, bad } = survey;
  const isPacked = ({ kind, path }: LoadedFile): boolean => kind === "bytes" && /\.gz$/i.test(path);
  const anyPacked = [...loaded.values()].some(isPacked);
  const unpacked = new Map<string, string>();
  const present: LoadedFile[] = [];
  for (const file of await access.match(config.from ?? config.name)) {
    const before = loaded.get(file.path);
    const unchanged = before?.version === file.version ? before : undefined;
    try {
      let sha256 = unchanged?.sha256 ?? before?.sha256;
      if (!bad.has(file.path) && (!unchanged || isPacked(unchanged))) {
        sha256 = (await access.fingerprint(file)).sha256;
        if (anyPacked && /\.gz$/i.test(file.path))
          unpacked.set(unchanged?.sha256 ?? (await access.hashBytes(file)), sha256);
      }
      const version = bad.has(file.path) ? before?.version : file.version;
      if (sha256 && version) present.push({ path: file.path, version, sha256, kind: "content" });
    } catch (error) {
      reject(survey, file, error);
    }
  }
  const current = (entry: LoadedFile): LoadedFile =>
    entry.kind === "bytes" ? { ...entry, kind: "content", sha256: unpacked.get(entry.sha256) ?? entry.sha256 } : entry;
  return [present, new Map([...loaded].map(([path, entry]) => [path, current(entry)]))];
}

/** Whether the files that 0.1.0 loaded give other rows now: it sorted names by their bytes, and read no folder's name. */
function readsOtherwiseNow({ config, loaded }: Survey): boolean {
  const paths = inNameOrder([...loaded.values()].filter(({ kind }) => kind === "bytes")).map(({ path }) => path);
  const reordered = paths.some((path, index) => path < (paths[index - 1] ?? ""));
  return (config.key !== undefined && reordered) || paths.some((path) => partitionsOf(path).length > 0);
}

/** Tells new files from those that have been loaded, sent again, copied or renamed. It changes nothing. */
export async function findArrivals(survey: Survey): Promise<Arrivals> {
  const { config, access, loaded, bad } = survey;
  const [present, before] = await hashFiles(survey);
  const hashes = new Map(present.map(({ path, sha256 }) => [path, sha256]));
  const hasRows = (path: string): boolean => before.get(path)?.kind === "content";
  const isLoaded = ({ path }: LoadedFile): boolean => hasRows(path) && before.get(path)?.sha256 === hashes.get(path);
  for (const twins of packedTwins(present)) {
    if (twins.every(({ sha256 }) => sha256 === twins[0]?.sha256) || twins.every(isLoaded)) continue;
    const error = new KakehiError("data", twinsProblem(twins));
    for (const file of twins) if (!bad.has(file.path)) reject(survey, file, error);
  }
  // With a key, loading both of two equal files doubles nothing.
  const standing = new EqualFiles(config.key ? "each" : config.equal_files);
  const departed = new EqualFiles(config.equal_files);
  const plainName = (path: string): string => withoutPacking(path).toLowerCase();
  const vanished = new Map<string, string>();
  for (const entry of before.values()) {
    if (hasRows(entry.path) && !isLoaded(entry)) departed.add(entry.path, entry.sha256);
    if (hasRows(entry.path) && !hashes.has(entry.path)) vanished.set(plainName(entry.path), entry.path);
  }

  const [moved, notices] = [new Map<string, string>(), [] as string[]];
  const [after, reading, emptied] = [new Map(before), new Set<string>(), [] as string[]];
  // A file that has its rows in the table is the original of any copy.
  for (const file of [...present.filter(isLoaded), ...present.filter((each) => !isLoaded(each))]) {
    const { path, sha256 } = file;
    const entry = before.get(path);
    if (bad.has(path)) continue;
    let original = standing.find(path, sha256);
    if (original?.unrelated) {
      const harmless = isLoaded(file) || (await access.describeFiles([file], survey.options, true)).estimatedRows === 0;
      if (!harmless) reject(survey, file, new KakehiError("data", unrelatedProblem(path, original.path)));
      original = undefined;
    }
    const seenAt = entry?.sha256 === sha256 ? entry.seenAt : undefined;
    after.set(path, { ...file, kind: original ? "copy" : "content", seenAt });
    if (original) {
      if (entry?.kind !== "copy") notices.push(copyNotice(path, original.path));
      if (hasRows(path)) emptied.push(path);
      if (hasRows(path)) reading.add(original.path);
      continue;
    }
    standing.add(path, sha256);
    if (isLoaded(file)) continue;
    const former = departed.find(path, sha256)?.path;
    if (former === undefined || moved.has(former)) reading.add(path);
    else moved.set(former, path);
    if (hasRows(path)) reading.add(path);
  }
  // Other content under the same name, but for its packing and letter case, is the file sent again.
  for (const path of reading) {
    const former = vanished.get(plainName(path));
    if (former !== undefined && !moved.has(former) && !hasRows(path)) moved.set(former, path);
  }
  for (const [from, to] of moved) {
    if (!hashes.has(from)) after.delete(from);
    notices.push(`${from} is now called ${to}.`);
  }

  const targets = new Set(moved.values());
  const isStored = (path: string): boolean => targets.has(path) || (hasRows(path) && !moved.has(path));
  const resent = present.filter((file) => reading.has(file.path) && isStored(file.path) && !isLoaded(file));
  // A key that a file no longer has, or has at another place in the order, falls back to the row of an earlier file.
  const mayUncover = config.key !== undefined && resent.length + moved.size + emptied.length > 0;
  const all = survey.all || mayUncover || readsOtherwiseNow(survey);
  const read = present.filter(
    ({ path }) => !bad.has(path) && after.get(path)?.kind === "content" && (all || reading.has(path)),
  );
  const compared = [...read.map(({ path }) => path), ...emptied];
  const differs = ({ path, version, sha256, kind }: LoadedFile): boolean => {
    const stored = loaded.get(path);
    return stored?.version !== version || stored.sha256 !== sha256 || stored.kind !== kind;
  };
  const record = [...after.values()].filter(differs);
  return {
    read,
    compared,
    resent: resent.map(({ path }) => path),
    moved,
    known: inNameOrder([...after.values()]),
    record,
    forget: [...record.map(({ path }) => path), ...moved.keys()].filter((path) => loaded.has(path)),
    all,
    rereads: compared.some(isStored),
    arrived: reading.size > 0,
    notices,
  };
}
