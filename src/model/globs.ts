import picomatch from "picomatch";

export function isGlob(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

/** Matches a table or column name. Case is ignored, so that `card_*` also keeps `Card_No` in the source. */
export function matchesGlob(name: string, pattern: string): boolean {
  if (name.toLowerCase() === pattern.toLowerCase()) return true;
  return isGlob(pattern) && picomatch.isMatch(name, pattern, { nocase: true, dot: true, bash: true, nonegate: true });
}

/** Whether a table may come from a key of `tables`, which as a glob can have a schema in front. */
export function matchesEntry(table: string, entry: string): boolean {
  return isGlob(entry) ? matchesGlob(table, entry.replace(/^[^.]*\./, "")) : table === entry;
}
