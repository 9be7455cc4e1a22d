import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { KakehiError } from "../errors.ts";
import type { Selection } from "../operations/select.ts";
import type { Invocation } from "./invocation.ts";

export async function main({
  open,
  options,
  args: [format],
  print,
}: Invocation<Selection & { output?: string }>): Promise<boolean> {
  if (format !== "dbt") throw new KakehiError("config", `kakehi cannot export "${format}". Run \`kakehi export dbt\`.`);
  const result = await (await open()).exportDbt(options);
  const { yaml, skipped } = result;
  for (const { table, reason } of skipped)
    options.onEvent({ type: "notice", table, message: `left out, as ${reason}` });
  const { output = "sources.yml" } = options;
  if (output !== "-") {
    if (existsSync(output) && !readFileSync(output, "utf8").startsWith(yaml.slice(0, yaml.indexOf("\n"))))
      throw new KakehiError(
        "refused",
        `${output} was not written by kakehi, so it is left alone. Name another file with --output.`,
      );
    mkdirSync(dirname(output), { recursive: true });
    writeFileSync(output, yaml);
  }
  print(result, () => (output === "-" ? yaml.trimEnd() : `Wrote ${output}.`));
  return true;
}
