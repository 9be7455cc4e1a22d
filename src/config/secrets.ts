import { unescape as percentDecode } from "node:querystring";

const IN_USER_INFO = /(:\/\/[^:/\s]*:)(\S+)(?=@)/g;
const IN_QUERY = /([?&](?:ssl[-_]?)?password=)([^&\s]+)/gi;

/** The passwords in a URL, as written. Unlike in running text, they may hold blanks. A user's name may hold an @. */
export function passwordsIn(url: string): string[] {
  const inUserInfo = /^\w+:\/\/[^:/?]*:([^/?]+)@/.exec(url) ?? /^\w+:\/\/[^:/@]*:(.+)@/.exec(url) ?? [];
  const inQuery = url.split(/[?&]/).map((option) => /^(?:ssl[-_]?)?password=(.+)/is.exec(option) ?? []);
  return [inUserInfo, ...inQuery].flatMap(([, password]) => password ?? []);
}

/** Removes secrets from text that is about to be shown or stored. */
export type Redact = (text: string) => string;

export function redactor(secrets: readonly string[]): Redact {
  // Masking a very short secret wherever it occurs would spell it out by the holes that it leaves in words.
  const spellings = secrets.flatMap((secret) => [secret, percentDecode(secret)]).filter((secret) => secret.length > 3);
  return (text) =>
    spellings
      .reduce((rest, secret) => rest.replaceAll(secret, "***"), text)
      .replace(IN_USER_INFO, "$1***")
      .replace(IN_QUERY, "$1***");
}
