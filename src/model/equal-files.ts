import { partitionsOf, withoutPacking, withPlainDays } from "./file-names.ts";

/** What `equal_files` says of files with the same content and unrelated names. */
export type EqualFilesRule = "once" | "each" | undefined;

/** The number that a file manager or a sender adds to a copy's name. It is no serial number. */
const COPY_NUMBER = /\(\d{1,2}\)|(?<![a-z])(copy|コピー|v|rev)[ _-]?\d{1,2}(?!\d)/g;

const MONTHS = "january february march april may june july august september october november december";
const PERIODS = new Set(
  `${MONTHS} monday tuesday wednesday thursday friday saturday sunday`
    .split(" ")
    .flatMap((name) => [name, name.slice(0, 3)]),
);

interface Name {
  /** What tells the files of a series apart: dates, numbers, months and weekdays. */
  serial: string[];
  words: string[];
}

function nameOf(path: string): Name {
  const text = withPlainDays(path).normalize("NFKC").toLowerCase().replace(COPY_NUMBER, " ");
  const tokens = text.match(/\d+|\p{L}+/gu) ?? [];
  const isSerial = (token: string): boolean => /^\d/.test(token) || PERIODS.has(token);
  return {
    serial: tokens.filter(isSerial).map((token) => (PERIODS.has(token) ? token.slice(0, 3) : token.replace(/^0+/, ""))),
    words: tokens.filter((token) => !isSerial(token)),
  };
}

/** Each beginning and each end of a list, the empty one and the whole included. */
const endsOf = (serial: readonly string[]): string[][] =>
  [...serial.keys(), serial.length].flatMap((at) => [serial.slice(0, at), serial.slice(at)]);

export interface Original {
  path: string;
  /** Each name has a word that the other lacks, as in `tokyo.csv` and `osaka.csv`, so they may be two files after all. */
  unrelated: boolean;
}

/**
 * Finds, among the files that it has been given, the one that another is a copy of. That takes the same content, and
 * names that do not contradict each other: the files of two days, two serial numbers or two partitions can be equal.
 */
export class EqualFiles {
  private readonly rule: EqualFilesRule;
  /** By content and the whole of a name's serial part, and by content and each of that part's ends. */
  private readonly byWhole = new Map<string, string>();
  private readonly byEnd = new Map<string, string>();

  constructor(rule: EqualFilesRule) {
    this.rule = rule;
  }

  private keyOf(path: string, hash: string): (serial: readonly string[]) => string {
    const start = JSON.stringify([hash, this.rule === "each" ? withoutPacking(path) : partitionsOf(path)]);
    return (serial) => start + JSON.stringify(serial);
  }

  add(path: string, hash: string, serial = nameOf(path).serial): void {
    const key = this.keyOf(path, hash);
    if (!this.byWhole.has(key(serial))) this.byWhole.set(key(serial), path);
    for (const end of endsOf(serial)) if (!this.byEnd.has(key(end))) this.byEnd.set(key(end), path);
  }

  find(path: string, hash: string): Original | undefined {
    const [key, { serial, words }] = [this.keyOf(path, hash), nameOf(path)];
    let original = this.byEnd.get(key(serial));
    for (const end of original ? [] : endsOf(serial)) {
      original = this.byWhole.get(key(end));
      if (!original) continue;
      // `sales.csv` is now known to be the file of this day, so that of another day is no copy of it.
      this.byWhole.delete(key(end));
      this.add(original, hash, serial);
      break;
    }
    if (!original) return undefined;
    const others = nameOf(original).words;
    const within = (some: string[], all: string[]): boolean => some.every((word) => all.includes(word));
    return { path: original, unrelated: !this.rule && !within(words, others) && !within(others, words) };
  }
}

export const copyNotice = (path: string, original: string): string =>
  `${path} has the same content as ${original}, so it is left out.`;

export const unrelatedProblem = (path: string, original: string): string =>
  `${path} has the same content as ${original}. Set \`equal_files: once\` if that is one file sent twice, or \`equal_files: each\` if both count.`;

/** The groups of files whose names differ only in their packing. */
export function packedTwins<T extends { path: string }>(files: readonly T[]): T[][] {
  const groups = new Map<string, T[]>();
  for (const file of files)
    groups.set(withoutPacking(file.path), [...(groups.get(withoutPacking(file.path)) ?? []), file]);
  return [...groups.values()].filter((group) => group.length > 1);
}

export const twinsProblem = (twins: readonly { path: string }[]): string =>
  `${twins.map(({ path }) => path).join(" and ")} are one file by their names, but their content differs. Remove the outdated one.`;
