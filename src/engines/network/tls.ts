import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import type { TlsOptions } from "../../config/schema.ts";
import { optionIn } from "../../config/url-options.ts";
import { KakehiError } from "../../errors.ts";
import { readNamedFile } from "./files.ts";

type Mode = NonNullable<TlsOptions["mode"]>;

/** The words of PostgreSQL, MySQL and their drivers. One that would allow falling back to plain text still requires TLS. */
const MODES: [RegExp, Mode][] = [
  [/^(disabled?|false|0)$/, "disable"],
  [/^(allow|prefer(red)?|required?|no-verify|skip-verify|\{"rejectunauthorized": ?false\})$/, "require"],
  [/^verify[-_]ca$/, "verify-ca"],
  [/^(verify[-_](full|identity)|true|1|\{"rejectunauthorized": ?true\})$/, "verify-full"],
];

/** The TLS settings in a URL's query, under any of their usual names. */
function fromUrl(parameters: URLSearchParams): TlsOptions {
  const option = (...names: string[]): string | undefined => optionIn(parameters, ...names);
  const lower = (...names: string[]): string | undefined => option(...names)?.toLowerCase();
  const required = /^(true|1)$/.test(lower("requireSSL") ?? "") ? "true" : undefined;
  const word = option("sslmode", "ssl", "tls") ?? required ?? option("useSSL");
  const named = MODES.find(([pattern]) => pattern.test(word?.toLowerCase() ?? ""))?.[1];
  if (word && !named)
    throw new KakehiError("config", `"${word}" is no TLS mode. Use verify-full, verify-ca, require or disable.`);
  const ca = option("sslrootcert", "sslca");
  const check = lower("sslaccept", "verifyServerCertificate");
  // All ask for proof of who the server is. The driver would go on without channel binding if the server offered none.
  const proven = ca === "system" || lower("channel_binding") === "require" || check === "strict" || check === "true";
  const unchecked = check !== undefined && !/^verify/i.test(word ?? "");
  return {
    mode: named === "disable" ? named : proven ? "verify-full" : unchecked ? "require" : named,
    ca: ca === "system" ? undefined : ca,
    cert: option("sslcert"),
    key: option("sslkey"),
  };
}

/** TLS as the config, or else the URL, asks for it. With no word on it, a remote host must prove who it is. */
export function tlsFor(
  given: TlsOptions | undefined,
  parameters: URLSearchParams,
  host: string,
  folder: string,
): { tls: ConnectionOptions | false; verifiedName?: string } {
  const options = { ...fromUrl(parameters), ...given };
  // A client's certificate is of no use without its key. In Prisma's URLs, `sslcert` alone names the authority.
  if (options.cert && !given?.cert && !options.key && !options.ca)
    [options.ca, options.cert] = [options.cert, undefined];
  const local = host.startsWith("/") || isLoopback(host);
  const asked = options.mode ?? (local && !given && !options.ca && !options.cert ? "disable" : "verify-full");
  // Anyone can have a certificate from a public authority, so only its name proves anything.
  const mode = asked === "verify-ca" && !options.ca ? "verify-full" : asked;
  if (mode === "disable") return { tls: false };
  const [ca, cert, key] = (["ca", "cert", "key"] as const).map(
    (name) => options[name] && readNamedFile(`tls.${name}`, options[name], folder),
  );
  const name = options.server_name ?? host;
  const tls: ConnectionOptions = {
    ca,
    cert,
    key,
    passphrase: optionIn(parameters, "sslpassword"),
    servername: isIP(name) ? undefined : name,
    // As in libpq, `require` checks the chain once an authority is named.
    rejectUnauthorized: mode !== "require" || ca !== undefined,
    // The address that is dialled may be a tunnel's, so the name to check is given outright.
    checkServerIdentity: (_, certificate) =>
      mode === "verify-full" ? checkServerIdentity(name, certificate) : undefined,
  };
  return { tls, verifiedName: mode === "verify-full" ? name : undefined };
}

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d+){3}|::1)$/i.test(host);
