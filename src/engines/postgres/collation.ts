import type { Collation } from "../../model/collation.ts";
import type { CatalogType } from "./types.ts";

/** SQL for the ICU locale of a nondeterministic collation, else NULL. The catalog's columns differ between versions. */
export const looseLocaleSql = (oid: string): string =>
  `(SELECT coalesce(j->>'colllocale', j->>'colliculocale', j->>'collcollate')
    FROM pg_collation k, to_jsonb(k) AS j WHERE k.oid = ${oid} AND k.oid >= 16384 AND j->>'collisdeterministic' = 'false')`;

/** A locale is written as `und-u-ks-level2`, or as `@colStrength=secondary`. */
function icuCollation(locale: string): Collation {
  const primary = /ks-level1|colStrength=primary/i.test(locale);
  const secondary = /ks-level2|colStrength=secondary/i.test(locale);
  const collation: Collation = {};
  // In Turkish and Azeri, I is not the capital of i.
  if ((primary || secondary) && !/-kc(?!-false)|colCaseLevel=(yes|true|on)|^(tr|az)(?![a-z])/i.test(locale))
    collation.ignoresCase = true;
  // In other languages an accented letter may be a letter of its own.
  if (primary && /^(und|root|en|)(?![a-z])/i.test(locale)) collation.ignoresAccents = true;
  return collation;
}

/** What `=` overlooks in a column of this type, beneath its domains, and this locale from `looseLocaleSql`. */
export function collationOf(type: CatalogType, locale: string | null | undefined): Collation | undefined {
  const collation = typeof locale === "string" ? icuCollation(locale) : {};
  if (type.name === "citext") Object.assign(collation, { ignoresCase: true }, type.asciiOnly && { asciiOnly: true });
  // An address is printed in small letters, and read in either.
  if (type.builtIn && /^(inet|cidr|macaddr8?)$/.test(type.name)) collation.ignoresCase = true;
  if (type.builtIn && type.name === "bpchar") collation.ignoresTrailingBlanks = true;
  return !type.element && Object.keys(collation).length > 0 ? collation : undefined;
}
