import * as z from "zod";
import { suggest } from "../model/names.ts";
import { configSchema } from "./schema.ts";

export type ConfigPath = readonly PropertyKey[];

/** Something wrong at one place in the config. */
export interface Problem {
  path: ConfigPath;
  message: string;
}

interface JsonSchema {
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  anyOf?: JsonSchema[];
}

/** The JSON Schema of `kakehi.yaml`, for editors. */
export function configJsonSchema(): object {
  return z.toJSONSchema(configSchema, { io: "input", target: "draft-7" });
}

function validKeys(schema: JsonSchema | boolean | undefined, path: ConfigPath): string[] {
  if (typeof schema !== "object") return [];
  if (schema.anyOf) return schema.anyOf.flatMap((option) => validKeys(option, path));
  if (path.length === 0) return Object.keys(schema.properties ?? {});
  return validKeys(schema.properties?.[String(path[0])] ?? schema.additionalProperties, path.slice(1));
}

/** Of the forms that a value may take, the one that the user most likely meant. */
function likeliest(forms: z.core.$ZodIssue[][]): z.core.$ZodIssue[] | undefined {
  const wrongShape = (issue: z.core.$ZodIssue): boolean =>
    issue.path.length === 0 &&
    (issue.code === "invalid_type" || (issue.code === "invalid_union" && !likeliest(issue.errors)));
  const faults = (issues: z.core.$ZodIssue[]): number =>
    issues.reduce((sum, issue) => sum + (issue.code === "unrecognized_keys" ? issue.keys.length * 2 : 1), 0);
  return forms.filter((issues) => !issues.some(wrongShape)).sort((a, b) => faults(a) - faults(b))[0];
}

export function problemsOf(issues: readonly z.core.$ZodIssue[], base: ConfigPath = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...base, ...issue.path];
    if (issue.code === "unrecognized_keys") {
      const valid = validKeys(configJsonSchema(), path);
      return issue.keys.map((key) => ({
        path: [...path, key],
        message: `unknown key "${key}".${suggest(key, valid)}`,
      }));
    }
    const meant = issue.code === "invalid_union" ? likeliest(issue.errors) : undefined;
    if (meant) return problemsOf(meant, path);
    if (issue.input === undefined) return [{ path, message: "this is required. Add it." }];
    if (issue.code === "invalid_type" && ["object", "record"].includes(issue.expected)) {
      return [{ path, message: "expected `key: value` pairs here." }];
    }
    return [{ path, message: `${issue.message}.` }];
  });
}
