import { relative } from "node:path";
import { type DemoResult, demo } from "../demo/demo.ts";
import type { Invocation } from "./invocation.ts";
import { queryText } from "./query.ts";
import { statusText } from "./status.ts";

function demoText({ tables, stockHistory, folder }: DemoResult): string {
  return `
${statusText(tables)}

The shop holds today's stock and nothing more. The warehouse has its history, in original.stock:

${queryText(stockHistory)}

The project is yours to play with (in a clone of kakehi, put npx before each command):

  cd ${relative(".", folder) || "."}
  kakehi run
  kakehi query "SELECT * FROM original.prices WHERE product_id = 1 ORDER BY _slot"`;
}

export async function main({ options: { signal }, args: [folder], print }: Invocation<object>): Promise<boolean> {
  process.stderr.write("Playing three weeks of a small tea shop, from SQLite into DuckDB.\n\n");
  const result = await demo({ folder, signal, onStory: (day, story) => process.stderr.write(`${day}  ${story}\n`) });
  print(result, () => demoText(result));
  return result.ok;
}
