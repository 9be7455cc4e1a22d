/** An excluded column, and where it stood among its table's. */
export interface ExcludedColumn {
  name: string;
  place: number;
  /** The column that followed it. */
  next?: string;
  /** What the source knows it by, whatever it is called. */
  id?: string;
}

/** What a table's last read showed of the columns that are kept back. */
export interface Exclusions {
  /** It includes those that have vanished, until a column has taken their place. */
  excluded: ExcludedColumn[];
  /** New columns that are not loaded, as each may be an excluded one under another name. */
  held?: string[];
}
