import { type ColumnType, TEXT, type TypeKind } from "../../model/types.ts";
import { printed } from "./dialect.ts";

/** A row of `pg_type`. */
export interface CatalogType {
  oid: number;
  name: string;
  builtIn: boolean;
  /** For a domain: the type beneath it, and that type's modifier. */
  base: number;
  modifier: number;
  /** For an array: the type of its elements. */
  element: number;
  /** The database's locale knows the case of A to Z and of no other letter. */
  asciiOnly: boolean;
}

const KINDS: Record<string, TypeKind> = {
  bool: "boolean",
  int2: "int16",
  int4: "int32",
  int8: "int64",
  float4: "float32",
  float8: "float64",
  numeric: "decimal",
  text: "text",
  varchar: "text",
  bytea: "bytes",
  date: "date",
  time: "time",
  timestamp: "timestamp",
  timestamptz: "timestamptz",
  interval: "interval",
  uuid: "uuid",
  json: "json",
  jsonb: "jsonb",
};

/** The other built-in types whose text means the same in every database, so that a PostgreSQL warehouse keeps them. */
const PORTABLE =
  /^(bpchar|varbit|timetz|inet|cidr|macaddr8?|xml|jsonpath|tsvector|tsquery|pg_lsn|point|line|lseg|box|path|polygon|circle|\w+range)$/;

export function beneathDomains(oid: number, modifier: number, types: Map<number, CatalogType>): [CatalogType, number] {
  const type = types.get(oid) as CatalogType;
  return type.base ? beneathDomains(type.base, type.modifier, types) : [type, modifier];
}

/** `bit` alone means bit(1), and a cast to it cuts. */
const portableName = ({ builtIn, name }: CatalogType): string => (!builtIn ? "" : name === "bit" ? "varbit" : name);

function decimalType(modifier: number): ColumnType {
  if (modifier < 4) return { kind: "decimal" };
  const precision = (modifier - 4) >> 16;
  // Since PostgreSQL 15 the scale is an 11-bit signed number, and may pass the precision.
  const scale = (((modifier - 4) & 0x7ff) ^ 1024) - 1024;
  if (scale < 0) return { kind: "decimal", precision: precision - scale, scale: 0 };
  return { kind: "decimal", precision: Math.max(precision, scale), scale };
}

/** A column's type, and the SQL that gives its values in that type's binary form. */
export function mapType(
  column: string,
  oid: number,
  ownModifier: number,
  types: Map<number, CatalogType>,
): { type: ColumnType; sql: string } {
  const [found, modifier] = beneathDomains(oid, ownModifier, types);
  const name = portableName(found);
  const kind = KINDS[name];
  if (name === "varchar" && modifier > 4) return { type: { kind: "text", length: modifier - 4 }, sql: column };
  if (kind) return { type: kind === "decimal" ? decimalType(modifier) : { kind }, sql: column };
  if (name === "money") return { type: { kind: "decimal" }, sql: `CAST(${column} AS numeric)` };
  if (name === "oid") return { type: { kind: "int64" }, sql: `CAST(${column} AS bigint)` };
  let native = PORTABLE.test(name) ? name : undefined;
  if (found.element) {
    const element = portableName(beneathDomains(found.element, -1, types)[0]);
    native = KINDS[element] || PORTABLE.test(element) ? `${element}[]` : "text[]";
  }
  const length = name === "bpchar" && modifier > 4 ? modifier - 4 : undefined;
  return { type: native ? { kind: "text", native, length } : TEXT, sql: printed(column) };
}
