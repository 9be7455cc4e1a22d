/** Each distinct line of the errors once, with the tables that it struck. */
export function byError(results: readonly { table: string; error?: string }[]): [error: string, tables: string[]][] {
  const struck = new Map<string, string[]>();
  for (const { table, error } of results) {
    for (const line of error?.split("\n") ?? []) struck.get(line)?.push(table) ?? struck.set(line, [table]);
  }
  return [...struck];
}

/** The first `most` names, and how many are left out. */
export function listed(names: readonly string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
