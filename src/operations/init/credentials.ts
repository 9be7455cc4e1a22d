import type { SourceColumn, SourceTable } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { isTextual } from "../../model/types.ts";
import type { Proposal } from "./propose.ts";

// The name must end with the word, or with a form of it: `token_count` and `password_changed_by` hold no secret.
const CREDENTIAL = new RegExp(
  "((^|_)(pass|pwd|pw|salt|otp|totp|cvv|cvc|jwt)|password|passwd|passphrase|passcode|secret|token|credential|" +
    "(api|private|secret|access|session|encryption|signing|auth|activation)_?key|(recovery|backup)_?code|パスワード|暗証番号|秘密鍵|トークン)" +
    "s?(_?(hash(ed)?|digest|salt|enc(rypted)?|ciphertext|plain|raw|old|new|md5|sha\\d*|bcrypt|ハッシュ|\\d+))*$",
);

function looksLikeCredential({ name, type }: SourceColumn): boolean {
  const words = name
    .normalize("NFKC")
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[\s-]+/g, "_");
  return (isTextual(type) || type.kind === "bytes" || type.kind === "uuid") && CREDENTIAL.test(words.toLowerCase());
}

/** Excludes the columns that look like credentials from a proposal, and says so. */
export function excludeCredentials(proposal: Proposal, table: SourceTable): void {
  const names = table.columns.filter(looksLikeCredential).map(({ name }) => name);
  if (names.length === 0) return;
  if (names.length === table.columns.length)
    throw new KakehiError("refused", "every column of it looks like a credential.");
  const { options, reasons } = proposal;
  options.exclude_columns = names;
  reasons.push(
    `Excluded, as it looks like a credential: ${names.join(", ")}. Take it out of exclude_columns to load it.`,
  );
  // A table of sessions has its token for a key, and rows cannot be merged without that.
  if (options.cursor && table.primaryKey.some((name) => names.includes(name))) {
    proposal.mode = options.mode = "replace";
    options.cursor = undefined;
    proposal.reasons = ["Replace: its key is excluded.", ...reasons.slice(-1)];
  }
}
