import type { CheckReport } from "../operations/check.ts";
import type { Selection } from "../operations/select.ts";
import type { Invocation } from "./invocation.ts";
import { failures } from "./text.ts";

function checkText({ error, warnings, tables }: CheckReport): string {
  const all = [{ table: "the warehouse and spool", error, warnings }, ...tables];
  const noted = all.map((each) => ({ table: each.table, error: each.warnings.join("\n") || undefined }));
  const [problems, notes] = [all, noted].map(
    (some) => some.flatMap((each) => each.error?.split("\n") ?? []).length || "none",
  );
  return `Checked ${tables.length} tables. Problems: ${problems}. Warnings: ${notes}.${failures(all)}${failures(noted, "yellow")}`;
}

export async function main({ open, options, print }: Invocation<Selection>): Promise<boolean> {
  const report = await (await open()).check(options);
  print(report, () => checkText(report));
  return report.ok;
}
