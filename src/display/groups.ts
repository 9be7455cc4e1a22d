/** Each distinct line of the errors once, with the tables that it struck. */
export function byError(results: readonly { table: string; error?: string }[]): [error: string, tables: string[]][] {
  const struck = new Map<string, string[]>();
  for (const { table, error } of results) {
    for (const line of error?.split("\n") ?? []) struck.get(line)?.push(table) ?? struck.set(line, [table]);
  }
  return [...struck];
}
