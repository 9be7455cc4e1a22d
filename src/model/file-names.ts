const PACKING = /\.(gz|zip)$/i;

/** The extensions that tell a format. */
const EXTENSION = /(?:\.(csv|tsv|tab|txt|jsonl|ndjson|json|parquet|xlsx|xlsm)(?:\.gz|\.zip)?|\.zip)$/i;

/** A day, as in `2026-03-01` or `20260301`, and the digits of a time that may follow it. */
const DAY = /(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])((?:\d\d){0,3}|\d{9})(?!\d)/g;

export const withoutPacking = (path: string): string => path.replace(PACKING, "");

export const withoutExtension = (path: string): string => withoutPacking(path.replace(EXTENSION, ""));

/** In lower case. Undefined where the name tells no format. */
export const extensionOf = (path: string): string | undefined => EXTENSION.exec(path)?.[1]?.toLowerCase();

/** A path without its extension, in which each day is one number of eight digits. */
export const withPlainDays = (path: string): string =>
  withoutExtension(path).replace(DAY, (_, year, month, day, time) => `${year}${month}${day}${time && `T${time}`}`);

/** Sorts by name, with each number by its value, so that `sales_9` comes before `sales_10`. */
export function inNameOrder<T extends { path: string }>(files: readonly T[]): T[] {
  const sortKey = (path: string): Buffer =>
    Buffer.from(`${withPlainDays(path).replace(/\d+/g, (digits) => digits.padStart(32, "0"))}\0${path}`);
  return files
    .map((file) => ({ file, key: sortKey(file.path) }))
    .sort((a, b) => a.key.compare(b.key))
    .map(({ file }) => file);
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The values of a path's `key=value` folders, as Hive and Spark write them. Empty stands for NULL. */
export function partitionsOf(path: string): [key: string, value: string][] {
  return [...path.matchAll(/(?<=^|\/)([^/=]+)=([^/]*)(?=\/)/g)].map(([, key = "", value = ""]) => [
    unescaped(key),
    value === "__HIVE_DEFAULT_PARTITION__" ? "" : unescaped(value),
  ]);
}
