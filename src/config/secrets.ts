import { unescape as percentDecode } from "node:querystring";

const IN_USER_INFO = /(:\/\/[^:/@\s]*:)(\S+)(?=@)/g;
const IN_QUERY = /([?&](?:ssl)?password=)([^&\s]+)/gi;

/** The passwords in a URL, as written. */
export function passwordsIn(url: string): string[] {
  return [IN_USER_INFO, IN_QUERY].flatMap((pattern) => [...url.matchAll(pattern)].map((match) => match[2] as string));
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
