import type { Collation } from "../../model/collation.ts";

/** In a language's own collation an accented letter may be a letter of its own, and so it is in latin1_general_ci. */
const WITHOUT_ACCENTS =
  /^((utf|ucs)[^_]+_)(general|unicode|unicode_520)(_nopad)?_ci$|^([^_]+_)?(0900|uca1400)(_nopad)?_ai_c[is]$/;

/** Here I is not the capital of i. */
const TURKIC = /_(turkish|tr)_/;

/** What a collation overlooks, by its name. */
export function collationNamed(name: string | null | undefined): Collation | undefined {
  if (!name || name === "binary") return undefined;
  const collation: Collation = {};
  if (name.endsWith("_ci") && !TURKIC.test(name)) collation.ignoresCase = true;
  if (WITHOUT_ACCENTS.test(name)) collation.ignoresAccents = true;
  if (!/_(0900|nopad)_/.test(name)) collation.ignoresTrailingBlanks = true;
  return Object.keys(collation).length > 0 ? collation : undefined;
}
