import { createHash } from "node:crypto";
import { KakehiError } from "../../errors.ts";
import { BARE, FileProblem } from "../../formats/tabular/cells.ts";
import type { Field } from "../../formats/tabular/fields.ts";
import { inferType, isNumeric, whyText } from "../../formats/tabular/inference.ts";
import { type FileTraits, learn } from "../../formats/tabular/traits.ts";
import { copyNotice, EqualFiles, packedTwins, twinsProblem, unrelatedProblem } from "../../model/equal-files.ts";
import { partitionsOf } from "../../model/file-names.ts";
import { looseName } from "../../model/names.ts";
import { type ColumnType, commonType, TEXT } from "../../model/types.ts";
import { FILE_COLUMN, type ReadOptions, type SourceColumn, type SourceFile, type SourceTable } from "../source.ts";
import { fingerprintOf, inFile, openContent, type Shelf } from "./content.ts";
import { type Inspected, inspect } from "./inspect.ts";

export interface FileTable extends SourceTable {
  inspected: Inspected[];
  options: ReadOptions;
  notices: string[];
}

/** A double and an exact number meet in a decimal, as they do within one file. */
function typeOfBoth(a: ColumnType, b: ColumnType): ColumnType {
  return commonType(a, b) ?? (isNumeric(a) && isNumeric(b) ? { kind: "decimal" } : TEXT);
}

/** The columns of several files together. A column keeps the name that the first file to have it gives it. */
function mergeFields(inspected: readonly Inspected[]): SourceColumn[] {
  const merged = new Map<string, Field & Pick<SourceColumn, "whyText">>();
  for (const { file, fields, partitions = [] } of inspected) {
    for (const field of [...fields, ...partitions].filter((each) => each !== undefined)) {
      const known: Field & Pick<SourceColumn, "whyText"> = merged.get(looseName(field.name)) ?? field;
      const type = known.type && field.type ? typeOfBoth(known.type, field.type) : (known.type ?? field.type);
      const { exception } = field;
      let why = known.whyText ?? (exception && whyText(`${file.path}, line ${exception.line}`, exception.type));
      if (type?.kind === "text" && known.type && field.type && known.type.kind !== field.type.kind)
        why ??= `its values have another type in ${file.path} than in the files before it.`;
      merged.set(looseName(field.name), { ...known, type, declared: known.declared && field.declared, whyText: why });
    }
  }
  return [...merged.values()].map(({ name, type = TEXT, declared, whyText: why }) => ({
    name,
    type,
    sql: name,
    nullable: true,
    indexed: false,
    inferred: !declared,
    whyText: why,
  }));
}

/** The columns that a file's folders give. A column that the file has itself is read from there. */
function partitionFields({ file, fields }: Inspected): Field[] {
  const own = new Set(fields.map((field) => field && looseName(field.name)));
  return [...new Map(fields.length > 0 ? partitionsOf(file.path) : [])]
    .filter(([name]) => !own.has(looseName(name)))
    .map(([name, text]) => ({
      name,
      type: inferType(text ? [{ text, mark: BARE }] : []),
      declared: false,
      spelling: { decimalMark: "." },
      constant: text,
    }));
}

/** The keys of the usual JSON error bodies, in loose spelling. */
const ERROR_NAME = /^(error.*|message|msg|detail|reason|fault|exception)$/;

/** A file that has lost its header, or an error message in its place, has none of the names that the others had. */
function requireKnownColumn({ fields, headerLine, lines, sampled }: Inspected, { header, traits }: ReadOptions): void {
  const isNamed = (name: string): boolean => !/^column\d+$/.test(name);
  const known = new Set(Object.keys(traits?.columns ?? {}).filter(isNamed));
  const names = fields.flatMap((field) => (field ? looseName(field.name) : []));
  if (header !== undefined || known.size === 0 || names.length === 0) return;
  const shared = names.filter((name) => known.has(name)).length;
  const isErrorName = (name: string): boolean => !known.has(name) && ERROR_NAME.test(name);
  if (shared > 0 && shared < known.size && !lines && sampled === 1 && names.some(isErrorName))
    throw new FileProblem(
      undefined,
      "it looks like an error message, not like the table's rows. Have it sent again, or set `header: true` for a run if it is a row.",
    );
  if (shared > 0) return;
  throw new FileProblem(
    headerLine || undefined,
    "it has none of the columns of the table's other files, so its header may be missing. Have it sent again, or set `header: true` for a run if these are new names.",
  );
}

/** The state has a limited size, so only this many files are remembered. */
const MOST_FILLED = 500;

const shortHash = ({ file }: Inspected): string => createHash("sha256").update(file.path).digest("base64").slice(0, 8);

/** Leaves out each file that is a copy of another. Only files that start alike are read for that. */
async function withoutCopies(
  shelf: Shelf,
  all: readonly Inspected[],
  options: ReadOptions,
  notices: string[],
): Promise<Inspected[]> {
  const byStart = new EqualFiles(options.equal_files === "each" ? "each" : "once");
  const alike = new Set<string>();
  for (const { file, headHash, sampled } of all) {
    if (sampled > 0 && byStart.find(file.path, headHash)) alike.add(headHash);
    byStart.add(file.path, headHash);
  }
  const originals = new EqualFiles(options.equal_files);
  const kept: Inspected[] = [];
  for (const each of all) {
    const { file } = each;
    if (alike.has(each.headHash)) {
      const { sha256 } = await contentFingerprint(shelf, file);
      const original = originals.find(file.path, sha256);
      if (original?.unrelated) throw new KakehiError("data", unrelatedProblem(file.path, original.path));
      if (original) notices.push(copyNotice(file.path, original.path));
      if (original) continue;
      originals.add(file.path, sha256);
    }
    kept.push(each);
  }
  const [twins] = packedTwins(kept.filter(({ sampled }) => sampled > 0).map(({ file }) => file));
  if (twins) throw new KakehiError("data", twinsProblem(twins));
  return kept;
}

export function contentFingerprint(shelf: Shelf, file: SourceFile, limit?: number): ReturnType<typeof fingerprintOf> {
  return openContent(shelf, file)
    .then(({ whole, head, bytes }) => fingerprintOf(whole ? [head] : bytes(), limit))
    .catch((error) => Promise.reject(inFile(file, error)));
}

/** Looks into each file, with what those before it have proved. One that depends on a later file's proof gets that too. */
async function inspectAll(
  shelf: Shelf,
  files: readonly SourceFile[],
  options: ReadOptions,
  signal: AbortSignal,
): Promise<{ inspected: Inspected[]; traits: FileTraits }> {
  let traits = learn(options.traits ?? {}, {});
  const seen = new Map<SourceFile, { inspected: Inspected; traits: FileTraits }>();
  const look = async (file: SourceFile): Promise<void> => {
    signal.throwIfAborted();
    try {
      const inspected = await inspect(shelf, file, { ...options, traits });
      requireKnownColumn(inspected, { ...options, traits });
      if (inspected.sampled > 0) traits = learn(traits, inspected.proved);
      seen.set(file, { inspected: { ...inspected, partitions: partitionFields(inspected) }, traits });
    } catch (cause) {
      const error = inFile(file, cause);
      if (!options.onBadFile?.(file, error)) throw error;
    }
  };
  for (const file of files) await look(file);
  for (const [file, before] of [...seen]) if (before.inspected.dependent && before.traits !== traits) await look(file);
  return { inspected: [...seen.values()].map(({ inspected }) => inspected), traits };
}

function headersOf(inspected: readonly Inspected[], withPath: boolean): string[][] {
  const all = inspected
    .filter(({ fields }) => fields.length > 0)
    .map(({ fields, partitions = [] }) =>
      [...fields, ...partitions, withPath ? FILE_COLUMN : undefined].flatMap((field) => field?.name ?? []),
    );
  return all.filter((names, index) => names.join("\0") !== all[index - 1]?.join("\0"));
}

export async function describeFiles(
  shelf: Shelf,
  given: readonly SourceFile[],
  options: ReadOptions,
  withPath: boolean,
  signal: AbortSignal,
): Promise<FileTable> {
  const notices: string[] = [];
  let { inspected, traits } = await inspectAll(shelf, given, options, signal);
  if (!withPath) {
    // Its rows would vanish among those of the other files, too few for `max_shrink` to see.
    const emptied = inspected.find((each) => each.fields.length === 0 && traits.filled?.includes(shortHash(each)));
    if (emptied && given.length > 1) {
      const message = `${emptied.file.path} is empty now: it has not even a header. Have it sent again, or remove it.`;
      throw new KakehiError("data", message);
    }
    const filled = inspected.filter(({ fields }) => fields.length > 0).slice(-MOST_FILLED);
    traits = { ...traits, filled: filled.map(shortHash) };
    inspected = await withoutCopies(shelf, inspected, options, notices);
  }
  const files = inspected.map(({ file }) => file);
  const columns = mergeFields(inspected);
  return {
    label: files.length === 1 ? (files[0]?.path as string) : `${files[0]?.path} to ${files.at(-1)?.path}`,
    sql: "",
    columns: withPath ? [...columns, FILE_COLUMN] : columns,
    primaryKey: [],
    uniqueKeys: [],
    estimatedRows: inspected.every(({ sampled }) => sampled === 0) ? 0 : undefined,
    looseNames: true,
    files,
    headers: headersOf(inspected, withPath),
    notices,
    traits,
    inspected,
    options,
  };
}
