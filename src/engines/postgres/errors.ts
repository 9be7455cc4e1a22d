import pg from "pg";
import type { Role } from "../../config/urls.ts";
import { codeOf, type ErrorCode, KakehiError } from "../../errors.ts";
import { lostConnection } from "../network/errors.ts";

const FIXES: [RegExp, string][] = [
  [/^42501.*row-level security/, "Read it as a role that has BYPASSRLS, or through a `query` on a view of the rows."],
  [/^23503/, "The table is unchanged. Mend the rows that break that constraint, or drop it, then run again."],
  [/^42501/, "Grant that privilege to the user in the URL."],
  [/^53100/, "Free some disk space on the server."],
  [/^55P03/, "Another session holds a lock on it. Run again when that session has finished."],
  [/^42(601|703|883|P01)/, "Check the SQL and the names that the config or the command gives."],
];

const CODES: Record<string, ErrorCode> = { "55P03": "locked", 23503: "refused" };

export function statementError(error: unknown, role: Role): unknown {
  if (error instanceof KakehiError) return error;
  const code = codeOf(error);
  if (!(error instanceof pg.DatabaseError) || /^(08|57P0)/.test(code)) return lostConnection(error, role);
  const fix = error.hint ?? FIXES.find(([pattern]) => pattern.test(`${code} ${error.message}`))?.[1] ?? "";
  return new KakehiError(
    CODES[code] ?? role,
    `the ${role} says: ${error.message}${code === "XX000" && error.detail ? ` (${error.detail.replace(/-{5,}/g, "").replace(/\s+/g, " ").trim()})` : ""}. ${fix}`.trim(),
    {
      cause: error,
      // A deadlock, a read that a replica cut short to go on replaying, or Redshift's isolation errors.
      transient:
        code === "40001" ||
        code === "40P01" ||
        /^(1023|1018)\b|isolation violation|concurrent transaction/.test(error.message),
      failover: role === "source" && code === "40001",
    },
  );
}

/** The server's own error behind a translated one. */
export function serverError(error: unknown): pg.DatabaseError | undefined {
  return error instanceof KakehiError && error.cause instanceof pg.DatabaseError ? error.cause : undefined;
}
