/**
 * - `config`: the config file or the options are wrong; nothing was tried.
 * - `unreachable`: a server or file could not be opened.
 * - `locked`: another process holds the table or the warehouse file.
 * - `data`: a value or a key in the source cannot be loaded as it is.
 * - `refused`: the work would lose data, or touch what kakehi did not make.
 * - `source`, `warehouse`, `spool`: any other failure on that side, such as a connection that broke.
 * - `storage`: a call to S3 failed.
 */
export type ErrorCode =
  "config" | "unreachable" | "locked" | "data" | "refused" | "source" | "warehouse" | "spool" | "storage";

export interface ErrorDetails {
  cause?: unknown;
  /** The same work may succeed when it is tried again from the start. */
  transient?: boolean;
  /** The fault lies with this one of a source's URLs, so the next may do. */
  failover?: boolean;
}

/** A failure that a user can act on. The message names the cause and the fix. */
export class KakehiError extends Error {
  override readonly name: string = "KakehiError";
  readonly code: ErrorCode;
  readonly transient: boolean;
  readonly failover: boolean;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, { cause: details.cause });
    this.code = code;
    this.transient = details.transient ?? false;
    this.failover = details.failover ?? false;
  }
}

export function messageOf(error: unknown): string {
  // A host with several addresses fails with an AggregateError that has no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or driver error, such as `ENOENT` or an SQLSTATE. */
export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? "");
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is KakehiError {
  return error instanceof KakehiError && codes.includes(error.code);
}
