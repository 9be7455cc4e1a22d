import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { openLab } from "./lab.ts";

const SCENARIOS = ["first-load", "incremental", "verify", "delta", "redshift", "sources"];

const USAGE = `npm run bench -- [${SCENARIOS.join(" | ")} | all] [--rows N] [--days N] [--repeat N] [--warehouse duckdb|postgres] [--only PATTERN] [--key id|token]`;

const text = { type: "string" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rows: text, days: text, repeat: text, warehouse: text, only: text, key: text },
});
const chosen = positionals.includes("all") ? SCENARIOS : positionals.length > 0 ? positionals : SCENARIOS.slice(0, 1);
if (!chosen.every((name) => SCENARIOS.includes(name))) throw new Error(`Usage: ${USAGE}`);

const settings = {
  rows: values.rows && Number(values.rows),
  days: values.days && Number(values.days),
  repeat: Number(values.repeat ?? 3),
  engines: values.warehouse ? [values.warehouse] : ["duckdb", "postgres"],
  keys: values.key ? [values.key] : ["id", "token"],
  wanted: (contenders) => Object.entries(contenders).filter(([name]) => new RegExp(values.only ?? "").test(name)),
};

const lab = await openLab();
process.once("SIGINT", () => lab.close().then(() => process.exit(130)));
try {
  console.log(
    `${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}. Medians of ${settings.repeat} interleaved runs.`,
  );
  for (const name of chosen) await (await import(`./scenarios/${name}.ts`)).default(lab, settings);
} finally {
  await lab.close();
}
