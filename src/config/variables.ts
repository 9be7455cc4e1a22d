import type { ConfigPath, Problem } from "./problems.ts";

export type Environment = Record<string, string | undefined>;

/**
 * Replaces each variable reference in the strings of a parsed config. This comes after parsing, so that a value
 * can never change the file's structure. A doubled dollar sign before the brace leaves the reference as text.
 */
export function expandVariables(value: unknown, env: Environment, problems: Problem[], path: ConfigPath = []): unknown {
  if (typeof value === "string") {
    return value.replace(
      /\$(\$?)\{(\w+)(?::-([^}]*))?\}/g,
      (whole, escaped: string, name: string, fallback?: string) => {
        if (escaped) return whole.slice(1);
        const found = fallback === undefined ? env[name] : env[name] || fallback;
        if (found === undefined) {
          problems.push({ path, message: `the variable ${name} is not set. Set it in the environment or in .env.` });
        }
        return found ?? "";
      },
    );
  }
  if (Array.isArray(value)) return value.map((item, index) => expandVariables(item, env, problems, [...path, index]));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, expandVariables(item, env, problems, [...path, key])]),
  );
}
