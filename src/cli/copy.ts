import { type CopyOptions, copy } from "../copy.ts";
import type { Invocation } from "./invocation.ts";
import { runText } from "./run.ts";

export async function main({ options, print }: Invocation<CopyOptions>): Promise<boolean> {
  const report = await copy(options);
  print(report, () => runText(report));
  return report.ok;
}
