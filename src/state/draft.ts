type Row = Record<string, unknown>;

const has = (row: Row, match: Row): boolean => Object.entries(match).every(([name, value]) => row[name] === value);

/** The state rows that a plan would have written, so that its later steps see what the earlier ones did. */
export class Draft {
  private readonly written = new Map<string, { match: Row; row: Row }[]>();

  put(table: string, match: Row, values: Row): void {
    const others = this.written.get(table)?.filter(({ row }) => !has(row, match)) ?? [];
    this.written.set(table, [...others, { match, row: { ...match, ...values } }]);
  }

  /** The rows that have `match`, of which the warehouse gave `stored`. */
  over<R extends Row>(table: string, match: Row, stored: R[]): R[] {
    const own = this.written.get(table)?.filter(({ row }) => has(row, match)) ?? [];
    return [...stored.filter((row) => !own.some((each) => has(row, each.match))), ...own.map(({ row }) => row as R)];
  }
}
