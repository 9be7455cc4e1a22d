import type { Hashing } from "../../engines/dialect.ts";
import type { MappedColumn, SourceDialect } from "../../engines/source.ts";
import type { WarehouseDialect } from "../../engines/warehouse.ts";
import { type ColumnType, castsExactly, INT64, isInteger, isTextual, sameType } from "../../model/types.ts";

/** The SQL with which one side sums up its rows. Equal rows give equal numbers on both sides. */
export interface Digest {
  hashing: Hashing;
  /** A hash of all of a row's values. */
  row: string;
  /** An integer that the rows with the same identity share. */
  id: string;
}

type Typed = [value: string, type: ColumnType];

const DOUBLE: ColumnType = { kind: "float64" };

/** Whether the two sides may print the same number with different counts of trailing zeros. */
function scalesDiffer({ from, type }: MappedColumn): boolean {
  const numeric = type.kind === "decimal" || isInteger(type);
  return numeric && !sameType(from.type, type) && (type.kind === "decimal" || from.type.kind === "decimal");
}

/** How one side gets at a column. */
interface Side {
  hashing: Hashing;
  cast(value: string, type: ColumnType): string;
  typedValue(column: MappedColumn): Typed;
  nullable(column: MappedColumn): boolean;
}

/** The pieces of one text that a limited engine can build: each is at most 256 bytes. */
const LIMITED = { pieces: 200, characters: 64, sliceBytes: 32_000, slices: 32 };

/** A double's power of two and its digits in base two, which are exact whatever the engine's logarithm rounds to. */
function floatPieces({ hashing, cast }: Side, value: string): string[] {
  const ordinary = `abs(${value}) > 1e-280 AND abs(${value}) < 1e280`;
  const exponent = `floor(ln(abs(${value})) * ${cast("1.442695", DOUBLE)})`;
  const digits = `${value} * power(${cast("2", DOUBLE)}, 56 - ${exponent})`;
  const integer = (number: string): string => `CASE WHEN ${ordinary} THEN ${cast(number, INT64)} END`;
  return [
    integer(exponent),
    "':'",
    integer(digits),
    `CASE WHEN NOT (${ordinary}) THEN ${hashing.text(value, DOUBLE)} END`,
    "'|'",
  ];
}

const printed = (hashing: Hashing, value: string, type: ColumnType): string =>
  hashing.concatPrints?.(type) ? value : hashing.text(value, type);

/** The texts that, joined, stand for a column's value and for no other. */
function piecesOf(side: Side, column: MappedColumn, limited: boolean): string[] {
  const { hashing, cast } = side;
  const [value, type] = side.typedValue(column);
  if (type.kind === "decimal" && scalesDiffer(column)) return [hashing.trimmedDecimal(value), "'|'"];
  if (type.kind.startsWith("float") && type.kind === column.type.kind) {
    // Engines print a double alike far more often than a single.
    const double = type.kind === "float32" ? cast(value, DOUBLE) : value;
    return limited ? floatPieces(side, double) : [printed(hashing, double, DOUBLE), "'|'"];
  }
  if (limited && type.kind === "bytes" && column.type.kind === "bytes") {
    return Array.from({ length: LIMITED.slices }, (_, index) => {
      const slice = `substring(${value}, ${index * LIMITED.sliceBytes + 1}, ${LIMITED.sliceBytes})`;
      return `CASE WHEN ${hashing.byteLength(value)} >= ${index * LIMITED.sliceBytes} THEN md5(${hashing.text(slice, type)}) END`;
    }).concat("'|'");
  }
  if (!isTextual(column.type)) return [printed(hashing, value, type), "'|'"];
  const text = hashing.text(value, type);
  // A length tells NULL from empty, and keeps a separator inside a text from shifting the columns.
  const long = limited && (column.type.length ?? Infinity) > LIMITED.characters;
  return [hashing.byteLength(text), "':'", long ? `md5(${text})` : text];
}

function buildDigest(
  side: Side,
  columns: readonly MappedColumn[],
  identity: readonly MappedColumn[],
  limited = false,
): Digest {
  const { hashing } = side;
  const hashOfTexts = (some: readonly MappedColumn[]): string => {
    const pieces = some.flatMap((column) => piecesOf(side, column, limited));
    if (!limited || pieces.length <= LIMITED.pieces) return hashing.hexInteger(`md5(${hashing.concat(pieces)})`);
    const groups: string[] = [];
    while (pieces.length > 0) groups.push(`md5(${hashing.concat(pieces.splice(0, LIMITED.pieces))})`);
    return hashing.hexInteger(`md5(${hashing.concat(groups)})`);
  };
  const hash = (some: readonly MappedColumn[]): string => {
    const unhashable = hashing.unhashable?.(some);
    return unhashable ? `CASE WHEN ${unhashable} THEN 1 ELSE ${hashOfTexts(some)} END` : hashOfTexts(some);
  };
  const [only, second] = identity;
  const single = (kind: (type: ColumnType) => boolean): boolean =>
    !second && only !== undefined && kind(only.type) && kind(only.from.type);
  if (!only || !(single(isInteger) || single(({ kind }) => kind === "uuid")))
    return { hashing, row: hash(columns), id: hash(identity) };
  // Such a key is its own id, which spares hashing it. Every kind of UUID varies at one of its two ends.
  const [value, type] = side.typedValue(only);
  const text = hashing.text(value, type);
  const id = isInteger(type)
    ? side.cast(value, INT64)
    : hashing.hexInteger(hashing.concat([`left(${text}, 8)`, `right(${text}, 7)`]));
  return {
    hashing,
    row: hash(columns),
    id: side.nullable(only) ? `CASE WHEN ${value} IS NULL THEN 0 ELSE ${id} END` : id,
  };
}

export function storedDigest(
  dialect: WarehouseDialect,
  columns: readonly MappedColumn[],
  identity: readonly MappedColumn[],
): Digest {
  const side: Side = {
    hashing: dialect.hashing,
    cast: (value, type) => `CAST(${value} AS ${dialect.typeName(type)})`,
    typedValue: ({ name, type }) => [dialect.quote(name), type],
    nullable: () => true,
  };
  return buildDigest(side, columns, identity, dialect.hashing.limited);
}

export function sourceDigest(
  hashing: NonNullable<SourceDialect["hashing"]>,
  warehouse: WarehouseDialect,
  columns: readonly MappedColumn[],
  identity: readonly MappedColumn[],
): Digest {
  const side: Side = {
    hashing,
    cast: hashing.cast,
    // A cast that could round might hide a change, so such a column is hashed in the source's own type.
    typedValue: ({ from, type }) =>
      from.type.kind === type.kind || !castsExactly(from.type, type)
        ? [from.sql, from.type]
        : [hashing.cast(from.sql, type), type],
    // A key that stands bare in the SQL lets the source fetch the rows through its index.
    nullable: ({ from }) => from.nullable,
  };
  return buildDigest(side, columns, identity, warehouse.hashing.limited);
}
