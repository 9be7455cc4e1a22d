import pg from "pg";
import type { Role } from "../../config/urls.ts";
import { codeOf, KakehiError, messageOf } from "../../errors.ts";

const CONNECT_FIXES: [RegExp, string][] = [
  [/^28|SASL|password must be/, "Check the user name and the password in its URL."],
  [/^3D000/, "Check the database name in its URL."],
  [/does not support SSL/, "If the network is one that you trust, add ?sslmode=disable to its URL."],
  [/CERT|certificate/, "Name its certificate authority with ?sslrootcert=FILE in its URL."],
];

/** Why a connection to the server at `address` could not be made. */
export function connectError(error: unknown, role: Role, address: string): KakehiError {
  const fix = CONNECT_FIXES.find(([pattern]) => pattern.test(`${codeOf(error)} ${messageOf(error)}`))?.[1];
  return new KakehiError(
    "unreachable",
    `cannot connect to the ${role} at ${address}: ${messageOf(error)}. ` +
      (fix ?? "Check the host and port in its URL, and that the server is running."),
    { cause: error, transient: !fix, failover: role === "source" },
  );
}

const FIXES: [RegExp, string][] = [
  [/^42501.*row-level security/, "Read it as a role that has BYPASSRLS, or through a `query` on a view of the rows."],
  [/^42501/, "Grant that privilege to the user in the URL."],
  [/^53100/, "Free some disk space on the server."],
  [/^55P03/, "Another session holds a lock on it. Run again when that session has finished."],
  [/^42(601|703|883|P01)/, "Check the SQL and the names that the config or the command gives."],
];

export function statementError(error: unknown, role: Role): unknown {
  if (error instanceof KakehiError) return error;
  const code = codeOf(error);
  if (!(error instanceof pg.DatabaseError) || /^(08|57P0)/.test(code)) {
    const message = `lost the connection to the ${role}: ${messageOf(error)}. Check the server and the network.`;
    return new KakehiError(role, message, { cause: error, transient: true, failover: role === "source" });
  }
  const fix = error.hint ?? FIXES.find(([pattern]) => pattern.test(`${code} ${error.message}`))?.[1] ?? "";
  return new KakehiError(code === "55P03" ? "locked" : role, `the ${role} says: ${error.message}. ${fix}`.trim(), {
    cause: error,
    // A deadlock, or a read that a replica cut short to go on replaying.
    transient: code === "40001" || code === "40P01",
    failover: role === "source" && code === "40001",
  });
}

/** The server's own error behind a translated one. */
export function serverError(error: unknown): pg.DatabaseError | undefined {
  return error instanceof KakehiError && error.cause instanceof pg.DatabaseError ? error.cause : undefined;
}
