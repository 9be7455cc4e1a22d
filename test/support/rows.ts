/** Rows in an order that depends on their values alone. */
export const sorted = (rows) =>
  rows
    .map((row) => JSON.stringify(row))
    .sort()
    .map((row) => JSON.parse(row));
