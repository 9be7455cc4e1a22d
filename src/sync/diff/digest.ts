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

function buildDigest(
  hashing: Hashing,
  cast: (value: string, type: ColumnType) => string,
  typedValue: (column: MappedColumn) => Typed,
  columns: readonly MappedColumn[],
  identity: readonly MappedColumn[],
  nullable: (column: MappedColumn) => boolean,
): Digest {
  const pieces = (column: MappedColumn): string[] => {
    const [value, type] = typedValue(column);
    if (type.kind === "decimal" && scalesDiffer(column)) return [hashing.trimmedDecimal(value), "'|'"];
    // Engines print a double alike far more often than a single.
    const text =
      column.type.kind === "float32" && type.kind === "float32"
        ? hashing.text(cast(value, DOUBLE), DOUBLE)
        : hashing.text(value, type);
    // A length tells NULL from empty, and keeps a separator inside a text from shifting the columns.
    return isTextual(column.type) ? [hashing.byteLength(text), "':'", text] : [text, "'|'"];
  };
  const hash = (some: readonly MappedColumn[]): string => hashing.hash(hashing.concat(some.flatMap(pieces)));
  const [only, second] = identity;
  const integer = only && !second && isInteger(only.type) && isInteger(only.from.type);
  if (!integer) return { hashing, row: hash(columns), id: hash(identity) };
  return {
    hashing,
    row: hash(columns),
    id: nullable(only) ? `coalesce(${cast(typedValue(only)[0], INT64)}, 0)` : cast(typedValue(only)[0], INT64),
  };
}

export function storedDigest(
  dialect: WarehouseDialect,
  columns: readonly MappedColumn[],
  identity: readonly MappedColumn[],
): Digest {
  const cast = (value: string, type: ColumnType): string => `CAST(${value} AS ${dialect.typeName(type)})`;
  return buildDigest(
    dialect.hashing,
    cast,
    ({ name, type }) => [dialect.quote(name), type],
    columns,
    identity,
    () => true,
  );
}

export function sourceDigest(
  hashing: NonNullable<SourceDialect["hashing"]>,
  columns: readonly MappedColumn[],
  identity: readonly MappedColumn[],
): Digest {
  // A cast that could round might hide a change, so such a column is hashed in the source's own type.
  const typedValue = ({ from, type }: MappedColumn): Typed =>
    sameType(from.type, type) || !castsExactly(from.type, type)
      ? [from.sql, from.type]
      : [hashing.cast(from.sql, type), type];
  // A key that stands bare in the SQL lets the source fetch the rows through its index.
  return buildDigest(hashing, hashing.cast, typedValue, columns, identity, ({ from }) => from.nullable);
}
