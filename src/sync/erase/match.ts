import { KakehiError } from "../../errors.ts";
import { plainTextOf } from "../../formats/filter.ts";
import { quoteValue } from "../../formats/misfit.ts";
import { foldText, translationTo } from "../../model/collation.ts";
import { findNamed, suggest } from "../../model/names.ts";
import type { Neighbours } from "../../model/renames.ts";
import { type Column, formatType, isTextual, TEXT } from "../../model/types.ts";
import type { StoredColumn } from "../../state/tables.ts";
import type { RowFilter } from "../snapshot/layout.ts";
import type { Unit } from "../unit.ts";

/** The rows to erase: for each of some columns, the value that they have in it, as plain text. */
export type Match = {
  column: ErasableColumn;
  text: string;
  /** A column in which they have no value. */
  without?: string;
}[];

export interface ErasableColumn extends StoredColumn, Neighbours {
  /** Every name that it has had, its own first. */
  names: string[];
}

/** `name=value`. A text that only ends in equals signs, as Base64 does, is a value. */
const NAMED = /^([\p{L}_][\p{L}\p{N}_ .$-]*)=(?!=*$)/u;

/** Reads `42`, `7,2` or `customer_id=42` against a table's columns and key. */
export function readMatch(given: readonly string[], columns: readonly ErasableColumn[], key: readonly string[]): Match {
  const columnOf = (name: string): ErasableColumn | undefined =>
    findNamed(columns, name, (column) => column.name) ??
    findNamed(columns, name, ({ from = "" }) => from) ??
    columns.find(({ names }) => findNamed(names, name, String));
  const isNamed = (item: string): boolean =>
    NAMED.test(item) || (item.includes("=") && !!columnOf(item.split("=")[0] as string));
  const split = given.length === 1 ? (given[0] as string).split(",") : given;
  const named = [split, given].find((items) => items.every(isNamed));
  const values = key.length > 1 ? split : given;
  if (!named && (values.length !== key.length || values.some(isNamed))) {
    const form =
      key.length > 0 ? `The table's key is ${key.join(", ")}: give a value for each, or` : "The table has no key:";
    throw new KakehiError(
      "refused",
      `--key does not fit the table. ${form} name every column, as in --key customer_id=42.`,
    );
  }
  const pairs = named?.map((item) => item.split(/=(.*)/s)) ?? key.map((name, index) => [name, values[index]]);
  return (pairs as [string, string][]).map(([name, value]) => {
    const column = columnOf(name);
    if (!column) {
      const hint = suggest(
        name,
        columns.map((each) => each.name),
      );
      const fix = "If the = is part of a value, put the name of its column and another = in front.";
      throw new KakehiError("refused", `--key names column "${name}", which is not in the table.${hint} ${fix}`);
    }
    const text = plainTextOf(value, column.type);
    if (text !== undefined) return { column, text };
    const problem = `is ${formatType(column.type)}, which ${quoteValue(value)} is not`;
    throw new KakehiError("refused", `key column "${name}" ${problem}. Check --key.`);
  });
}

/** Whether a text equals `text` by the source's collation. It does not depend on the warehouse's locale. */
function sameTextSql(
  { dialect }: Unit,
  { column: { collation = {} }, text }: Match[number],
): (value: string) => string {
  const folded = foldText(text, collation);
  const [from, to] = translationTo(folded, collation).map(
    (characters) => characters && dialect.literal(characters, TEXT),
  );
  return (value) => {
    const trimmed = collation.ignoresTrailingBlanks ? `rtrim(${value}, ' ')` : value;
    return sameSql(dialect, from ? `translate(${trimmed}, ${from}, ${to})` : trimmed, folded, TEXT);
  };
}

function sameSql(dialect: Unit["dialect"], value: string, text: string, type: Column["type"]): string {
  const others = dialect.identity(dialect.literal(text, type), type);
  return dialect
    .identity(value, type)
    .map((each, index) => `${each} = ${others[index]}`)
    .join(" AND ");
}

/** Finds the rows in a table that has `columns`. They may have other types than the table's own, as an archive's do. */
export function filterFor(unit: Unit, match: Match, columns: readonly Column[]): RowFilter {
  const testOf = (wanted: Match[number], { name, type }: Column): RowFilter => {
    const text = plainTextOf(wanted.text, type);
    if (text === undefined) return () => "1 = 0";
    if (!isTextual(type) || !wanted.column.collation) return (value) => sameSql(unit.dialect, value(name), text, type);
    const same = sameTextSql(unit, wanted);
    return (value) => same(unit.dialect.hashing.text(value(name), type));
  };
  // A column that the source has renamed has its older values under its older names.
  const tests = match.map((wanted) =>
    columns.filter(({ name }) => wanted.column.names.includes(name)).map((column) => testOf(wanted, column)),
  );
  const empty = columns.filter(({ name }) => match.some(({ without }) => without === name));
  return (value) =>
    [
      ...tests.map((any) => `(${any.map((test) => test(value)).join(" OR ") || "1 = 0"})`),
      ...empty.map(({ name }) => `${value(name)} IS NULL`),
    ].join(" AND ");
}
