export type DecimalMark = "." | ",";
export type DateOrder = "dmy" | "mdy";

/** How values are written. `mixed` stands where both ways have been proved, so that neither can be relied on. */
export interface Conventions {
  decimalMark?: DecimalMark | "mixed";
  dateOrder?: DateOrder | "mixed";
  /** The currency or percent sign of a column's numbers. */
  unit?: string;
  /** Some of its numbers have no such sign. */
  bare?: true;
}

/** What a table's files have proved about how they are written. It is stored as JSON, and holds no value of a row. */
export interface FileTraits {
  /** By loose name, each column that a file with rows has had. */
  columns?: Record<string, Conventions>;
  /** The files write NULL as a word, so that word is no text either. */
  nullWords?: string[];
  /** A file that was said to have no header did start with data. */
  startsWithData?: true;
  /** Whether commas separate the fields of the files that proved a decimal mark. */
  commaSeparated?: boolean[];
  /** Short hashes of the paths of the files that were last read together and had a header. */
  filled?: string[];
}

/** What several proofs come to. */
export function together<T extends string>(...proofs: (T | "mixed" | undefined)[]): T | "mixed" | undefined {
  const distinct = [...new Set(proofs)].filter((proof) => proof !== undefined);
  return distinct.length > 1 ? "mixed" : distinct[0];
}

/** `known` with what one more file has proved. It is the same object where that is nothing new. */
export function learn(known: FileTraits, proved: FileTraits): FileTraits {
  const columns = new Map(Object.entries(known.columns ?? {}));
  for (const [name, now] of Object.entries(proved.columns ?? {})) {
    const before = columns.get(name);
    columns.set(name, {
      decimalMark: together(before?.decimalMark, now.decimalMark),
      dateOrder: together(before?.dateOrder, now.dateOrder),
      unit: before?.unit ?? now.unit,
      bare: before?.bare ?? now.bare,
    });
  }
  const both = <T>(a: T[] = [], b: T[] = []): T[] => [...new Set([...a, ...b])];
  const next = {
    ...known,
    columns: Object.fromEntries(columns),
    nullWords: both(known.nullWords, proved.nullWords),
    commaSeparated: both(known.commaSeparated, proved.commaSeparated),
    startsWithData: known.startsWithData ?? proved.startsWithData,
  };
  return JSON.stringify(next) === JSON.stringify(known) ? known : next;
}
