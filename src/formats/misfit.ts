import { KakehiError } from "../errors.ts";
import { type Column, formatType } from "../model/types.ts";

/** A row as text, by column name. */
export type TextRow = Record<string, string | null>;

export function quoteValue(value: string | null | undefined): string {
  if (value === null || value === undefined) return "NULL";
  return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
}

/** `id = "7", line = "2"` */
export function describeValues(names: readonly string[], row: TextRow): string {
  return names.map((name) => `${name} = ${quoteValue(row[name])}`).join(", ");
}

/** A value that its column's type cannot hold exactly. */
export class Misfit extends KakehiError {
  readonly column: Column;
  readonly row: TextRow;
  /** The type to advise, which holds the value. Null where none does. */
  private readonly advice: string | null;
  private readonly reason: string;
  /** The file and line, where it is from a file. */
  place = "";
  /** The value was turned down for how it is written, not for its size. */
  refused = false;
  /** Its bytes are not UTF-8. */
  garbled = false;

  constructor(column: Column, row: TextRow, reason = "", advice: string | null = "text") {
    super("data", "");
    this.column = column;
    this.row = row;
    this.reason = reason || `does not fit ${formatType(column.type)}`;
    this.advice = advice;
    this.explain([], column.name);
  }

  /** Names the file and line. */
  locate(place: string): this {
    this.place = place;
    return this.explain([], this.column.name);
  }

  /** Words the message with what only the caller knows: the table's key, and the column's name in the source. */
  explain(key: readonly string[], sourceName: string): this {
    const names = key.length > 0 ? key.filter((name) => name in this.row) : Object.keys(this.row).slice(0, 1);
    const place = names.length > 0 && !this.place ? ` in the row with ${describeValues(names, this.row)}` : "";
    const value = this.column.name in this.row ? `the value ${quoteValue(this.row[this.column.name])}` : "a value";
    this.message =
      `${this.place && `${this.place}: `}column "${this.column.name}": ${value}${place} ${this.reason}. Correct it in the source, ` +
      (this.advice
        ? `or set a type that holds it, such as \`columns: { ${sourceName}: ${this.advice} }\`.`
        : "or leave the column out with `exclude_columns`.");
    return this;
  }
}
