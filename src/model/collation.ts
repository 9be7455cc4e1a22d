/** The differences between two texts that a source overlooks when it compares them. */
export interface Collation {
  ignoresCase?: true;
  /** It knows the case of A to Z and of no other letter. */
  asciiOnly?: true;
  /** On Latin letters. */
  ignoresAccents?: true;
  ignoresTrailingBlanks?: true;
}

/** One character for all those that `collation` takes to be equal. */
function foldCharacter(character: string, { ignoresCase, asciiOnly, ignoresAccents }: Collation): string {
  const [base = ""] = character.normalize("NFD");
  const plain = ignoresAccents && /[a-z]/i.test(base) ? base : character;
  const lower = ignoresCase && (!asciiOnly || plain <= "z") ? plain.toLowerCase() : plain;
  return lower.length === plain.length ? lower : plain;
}

/** One text for all those that `collation` takes to be equal. */
export function foldText(text: string, collation: Collation | undefined): string {
  if (!collation) return text;
  const kept = collation.ignoresTrailingBlanks ? text.slice(0, text.search(/(?<! ) *$/)) : text;
  if (/^[ -~]*$/.test(kept)) return collation.ignoresCase ? kept.toLowerCase() : kept;
  return Array.from(kept, (character) => foldCharacter(character, collation)).join("");
}

/** The arguments of SQL's TRANSLATE that turn each text which equals `folded` into it. */
export function translationTo(folded: string, collation: Collation): [from: string, to: string] {
  const wanted = new Set(folded);
  const pairs = Array.from({ length: 0x1_ffff }, (_, code) => String.fromCodePoint(code + 1))
    .map((character) => [character, foldCharacter(character, collation)] as const)
    .filter(([character, target]) => character !== target && wanted.has(target));
  return [pairs.map(([character]) => character).join(""), pairs.map(([, target]) => target).join("")];
}
