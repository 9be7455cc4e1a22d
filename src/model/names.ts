import { createHash } from "node:crypto";
import { closest, distance } from "fastest-levenshtein";

/** A table or view. */
export interface Relation {
  schema: string;
  name: string;
}

export function relationLabel(relation: Relation): string {
  return `${relation.schema}.${relation.name}`;
}

/**
 * `base + suffix` within `maxBytes`. Engines cut long names silently, which makes different names collide,
 * so a shortened name carries a hash of the whole. Stored tables depend on this rule: never change it.
 */
export function fitName(base: string, suffix: string, maxBytes: number): string {
  if (Buffer.byteLength(base + suffix) <= maxBytes) return base + suffix;
  const tail = `_${createHash("sha256").update(base).digest("hex").slice(0, 8)}${suffix}`;
  const letters = [...base];
  while (Buffer.byteLength(letters.join("") + tail) > maxBytes) letters.pop();
  return letters.join("") + tail;
}

/** What the names of one column have in common, as people type them in files: `Order ID`, `order_id`, `ＯｒｄｅｒＩＤ`. */
export function looseName(name: string): string {
  // A leading underscore marks the columns that kakehi adds.
  return name
    .normalize("NFKC")
    .trim()
    .toLowerCase()
    .replace(/(?<=.)[\s_-]+/g, "");
}

/** The item with exactly this name, else the only one that differs from it in letter case alone, or as `fold` says. */
export function findNamed<T>(
  items: readonly T[],
  name: string,
  nameOf: (item: T) => string,
  fold = (text: string): string => text.toLowerCase(),
): T | undefined {
  const exact = items.find((item) => nameOf(item) === name);
  if (exact) return exact;
  const alike = items.filter((item) => fold(nameOf(item)) === fold(name));
  return alike.length === 1 ? alike[0] : undefined;
}

/** A sentence that offers the nearest candidate, or lists them where none is near. Starts with a space. */
export function suggest(name: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return "";
  const lower = candidates.map((candidate) => candidate.toLowerCase());
  const wanted = name.toLowerCase();
  const nearest = closest(wanted, lower);
  const near = distance(wanted, nearest) <= Math.max(2, wanted.length / 3);
  const index = near ? lower.indexOf(nearest) : lower.findIndex((candidate) => candidate.includes(wanted));
  if (index >= 0) return ` Did you mean "${candidates[index]}"?`;
  return ` Choose from: ${candidates.slice(0, 25).join(", ")}${candidates.length > 25 ? ", …" : "."}`;
}
