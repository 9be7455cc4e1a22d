import type { Column } from "./types.ts";

/** The columns on either side of one. Undefined stands for an end of the table. */
export interface Neighbours {
  after?: string;
  before?: string;
}

export const neighboursOf = (names: readonly string[], place: number): Neighbours => ({
  after: names[place - 1],
  before: names[place + 1],
});

/** The place of the one column that stands between these neighbours, or -1. Columns may have been added at the end. */
export function placeBetween({ after, before }: Neighbours, names: readonly string[]): number {
  const place = after === undefined ? 0 : names.indexOf(after) + 1 || names.length;
  return place < names.length && (before === undefined || names[place + 1] === before) ? place : -1;
}

/** The columns that have gone, each with a new one of the same kind that stands just where it stood. */
export function findRenames(earlier: readonly Column[], later: readonly Column[]): [was: string, is: string][] {
  const [were, are] = [earlier, later].map((columns) => columns.map(({ name }) => name)) as [string[], string[]];
  const present = new Set(are);
  return earlier.flatMap(({ name, type }, place) => {
    const other = present.has(name) ? undefined : later[placeBetween(neighboursOf(were, place), are)];
    return other && other.type.kind === type.kind && !were.includes(other.name) ? [[name, other.name]] : [];
  });
}

/** Every name that a column has had. */
export function namesOf(name: string, renames: readonly (readonly string[])[]): Set<string> {
  const names = new Set([name]);
  for (const known of names)
    for (const pair of renames) if (pair.includes(known)) for (const each of pair) names.add(each);
  return names;
}
