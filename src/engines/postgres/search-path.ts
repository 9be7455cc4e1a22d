import { optionIn, parametersOf, SCHEMA_OPTIONS } from "../../config/url-options.ts";
import { foldAscii, quoteName } from "../dialect.ts";

/**
 * The statement that makes names resolve in the schemas that a URL gives, or nothing. A pooler refuses this setting
 * at login, and SET LOCAL holds behind one.
 */
export function searchPathSql(url: string): string {
  const [exact, ...lists] = SCHEMA_OPTIONS;
  const parameters = parametersOf(url);
  const schema = optionIn(parameters, exact);
  const listed = [...(optionIn(parameters, ...lists) ?? "").matchAll(/"((?:[^"]|"")+)"|[^,\s]+/g)].map(
    ([plain, quoted]) => quoted?.replaceAll('""', '"') ?? foldAscii(plain),
  );
  const names = schema ? [schema] : listed;
  return names.length > 0 ? `SET LOCAL search_path = ${names.map(quoteName).join(", ")};` : "";
}
