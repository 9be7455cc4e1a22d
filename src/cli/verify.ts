import { bytes, count } from "../display/amounts.ts";
import { describeValues } from "../formats/misfit.ts";
import { isEqual, type VerifyOptions, type VerifyResult } from "../operations/verify.ts";
import type { Invocation } from "./invocation.ts";
import { type Cell, failures, headings, table } from "./text.ts";

function verdict(result: VerifyResult): Cell {
  if (!isEqual(result)) return { text: result.error ? "failed" : "differs", colour: "red" };
  return { text: result.repaired > 0 ? "repaired" : "equal", colour: "green" };
}

function verifyText(tables: readonly VerifyResult[]): string {
  const rows = tables.map((result) => [
    result.table,
    verdict(result),
    ...[result.missing, result.extra, result.changed, result.repaired].map(count),
    bytes(result.bytes),
  ]);
  const samples = tables.flatMap((result) =>
    result.samples.map(({ kind, key, columns = [] }) => [
      result.table,
      kind,
      describeValues(Object.keys(key), key),
      columns.join(", "),
    ]),
  );
  return [
    table(headings("table", "result", ">missing", ">extra", ">changed", ">repaired", ">received"), rows),
    samples.length > 0 && table(headings("table", "sample", "key", "columns that differ"), samples),
    tables.some((result) => !result.error && !isEqual(result)) && "Run `kakehi verify --repair` to mend them.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

export async function main({ open, options, print }: Invocation<VerifyOptions>): Promise<boolean> {
  const report = await (await open()).verify(options);
  print(report, () => verifyText(report.tables) + failures(report.tables));
  return report.ok;
}
