import { stringify } from "csv-stringify/sync";
import type { QueryResult, QueryValue } from "../engines/warehouse.ts";
import type { Invocation } from "./invocation.ts";
import { type Cell, table } from "./text.ts";

export function queryText({ columns, rows }: QueryResult): string {
  const cell = (value: QueryValue): Cell => (value === null ? { text: "NULL", colour: "gray" } : String(value));
  return table(
    columns,
    rows.map((row) => row.map(cell)),
  );
}

/** NULL is an empty field and the empty text is `""`. A text that a spreadsheet would run as a formula gets a leading `'`. */
function csvText({ columns, rows }: QueryResult): string {
  return stringify([columns.map(({ name }) => name), ...rows], {
    eof: false,
    quoted_match: /\r/,
    cast: {
      boolean: String,
      string(value, { index, records }) {
        const isNumber = records > 0 && columns[index]?.numeric;
        return { value, escape_formulas: !isNumber, quoted_string: value === "" };
      },
    },
  });
}

/** A name that a result has twice gets a number, so that no value is lost. */
function objects({ columns, rows }: QueryResult): Record<string, QueryValue>[] {
  const names: string[] = [];
  for (const { name } of columns) {
    let free = name;
    for (let number = 2; names.includes(free); number++) free = `${name}_${number}`;
    names.push(free);
  }
  return rows.map((row) => Object.fromEntries(row.map((value, index) => [names[index], value])));
}

export async function main({ open, options, args, print }: Invocation<{ csv?: boolean }>): Promise<boolean> {
  const result = await (await open()).query(args[0] as string, options);
  print(options.json && objects(result), () => (options.csv ? csvText(result) : queryText(result)));
  return true;
}
