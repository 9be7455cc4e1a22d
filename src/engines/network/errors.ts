import type { Role } from "../../config/urls.ts";
import { codeOf, KakehiError, messageOf } from "../../errors.ts";

const FIXES: [RegExp, string][] = [
  [
    /requires a valid client cert|certificate required|TLSV1_ALERT/i,
    "Give it a client certificate that it trusts, with `tls: { cert, key }`.",
  ],
  [/no encryption|SSL off|insecure transport/, "The server wants TLS. Set `tls: verify-full`."],
  [/^28|^ER_(DB)?ACCESS_DENIED|SASL|password must be/, "Check the user name and the password in its URL."],
  [/^3D000|^ER_BAD_DB/, "Check the database name in its URL."],
  [
    /does not support (SSL|secure)/,
    "If the network is one that you trust, set `tls: disable`, or add ?sslmode=disable to its URL.",
  ],
  [
    /ALTNAME|Hostname\/IP/,
    "If that is the right server, give the name in its certificate with `tls: { server_name }`.",
  ],
  [
    /CERT|certificate/,
    "Name its certificate authority with `tls: { ca: FILE }`, or with ?sslrootcert=FILE in its URL.",
  ],
];

/** Why a connection to the server at `address` could not be made. */
export function connectError(error: unknown, role: Role, address: string): KakehiError {
  if (error instanceof KakehiError) return error;
  const fix = FIXES.find(([pattern]) => pattern.test(`${codeOf(error)} ${messageOf(error)}`))?.[1];
  return unreachable(`cannot connect to the ${role} at ${address}: ${messageOf(error)}`, fix, role, error);
}

/** With no `fix`, the cause is taken to be passing. */
export function unreachable(what: string, fix: string | undefined, role: Role, cause?: unknown): KakehiError {
  const message = `${what.replace(/\.?\s*$/, "")}. ${fix ?? "Check the host and port, and that the server is running."}`;
  return new KakehiError("unreachable", message, { cause, transient: !fix, failover: role === "source" });
}

export function lostConnection(cause: unknown, role: Role): KakehiError {
  const message = `lost the connection to the ${role}: ${messageOf(cause).replace(/\.$/, "")}. Check the server and the network.`;
  return new KakehiError(role, message, { cause, transient: true, failover: role === "source" });
}
