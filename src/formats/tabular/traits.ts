/** What a table's files have proved about how they are written. It is stored as JSON, and holds no value of a row. */
export type FileTraits = Record<string, unknown>;
