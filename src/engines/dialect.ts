import type { ColumnType } from "../model/types.ts";
import type { MappedColumn } from "./source.ts";

/** How one engine spells the SQL that sources and warehouses share. */
export interface Dialect {
  quote(name: string): string;
  /** A value, from its canonical text. */
  literal(text: string, type: ColumnType): string;
}

/** What the diff needs from an engine. Two engines that agree on `text` compare rows without moving them. */
export interface Hashing {
  /**
   * The engine's texts are limited to 64 kB, and it prints floats in its own way. When such a warehouse takes part,
   * both sides hash long values one by one, and take floats apart by arithmetic.
   */
  limited?: boolean;
  /** A value's canonical text, as `formats/decode.ts` spells it. A deviation costs bytes, never correctness. */
  text(value: string, type: ColumnType): string;
  /** For a source: a condition for the rows in which `text` or `concat` would lose a value. They always count as differing. */
  unhashable?(columns: readonly MappedColumn[]): string | undefined;
  /** The length of a text in UTF-8 bytes. */
  byteLength(text: string): string;
  /** Joins texts and integers, taking NULL as empty. */
  concat(pieces: readonly string[]): string;
  /** Whether `concat` itself prints a value of this type as `text` does, which spares a cast. */
  concatPrints?(type: ColumnType): boolean;
  /** A decimal's text without its trailing fractional zeros. */
  trimmedDecimal(value: string): string;
  /** The first 15 hex digits of a text, as a 64-bit integer. */
  hexInteger(text: string): string;
  /** The exact sum of a group's hashes, modulo 2^60, as a 64-bit integer. */
  sum(hash: string): string;
  /** Whether an integer is one of many. */
  among(value: string, integers: readonly string[]): string;
}

export const HASH_MODULUS = 2n ** 60n;

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function foldAscii(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** For engines in which a backslash is no escape. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** `fn(a, b, …)` for an associative function, nested so that no call has more than 50 arguments. */
export function nestedCall(fn: string, values: readonly string[]): string {
  if (values.length <= 50) return `${fn}(${values.join(", ")})`;
  const half = values.length >> 1;
  return `${fn}(${nestedCall(fn, values.slice(0, half))}, ${nestedCall(fn, values.slice(half))})`;
}

/** Joins with an associative operator as a balanced tree, as engines limit how deep an expression may be. */
export function balanced(operator: string, operands: readonly string[]): string {
  if (operands.length <= 50) return operands.join(operator);
  const half = operands.length >> 1;
  return `(${balanced(operator, operands.slice(0, half))})${operator}(${balanced(operator, operands.slice(half))})`;
}

/** `WHERE (a) AND (b)`, or nothing. The line break ends a comment that a user's filter may close with. */
export function whereClause(filters: readonly (string | undefined)[]): string {
  const given = filters.filter((filter) => filter !== undefined);
  return given.length > 0
    ? ` WHERE ${given.map((filter) => `(${filter}${filter.includes("--") ? "\n" : ""})`).join(" AND ")}`
    : "";
}

/** A user's SELECT as something to select from. */
export function subquery(query: string): string {
  return `(${query.trim().replace(/;+$/, "")}\n) AS q`;
}
