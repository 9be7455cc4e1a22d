import { spawnSync } from "node:child_process";
import { cpus, networkInterfaces } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { openLab } from "./lab.ts";
import { PROGRAMS } from "./programs.ts";

const SCENARIOS = [
  "load",
  "sources",
  "modes",
  "shapes",
  "incremental",
  "upkeep",
  "verify",
  "small",
  "distant",
  "commands",
  "large",
  "delta",
  "growth",
  "redshift",
];
const QUICK = { scenarios: ["load", "incremental"], rows: 300_000 };

const USAGE = `npm run bench -- [${SCENARIOS.join(" | ")} | all] [--rows N] [--days N] [--repeat N] [--warehouse duckdb|postgres] [--only PATTERN] [--case PATTERN]`;

const text = { type: "string" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rows: text, days: text, repeat: text, warehouse: text, only: text, case: text },
});
const quick = positionals.length === 0;
const chosen = quick ? QUICK.scenarios : positionals.includes("all") ? SCENARIOS : positionals;
if (!chosen.every((name) => SCENARIOS.includes(name))) throw new Error(`Usage: ${USAGE}`);

// Sling calls home whatever it is told, so once all is installed, the benchmark moves to a network with loopback alone.
const isolate = ["--net", ...(process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"])];
if (
  Object.keys(networkInterfaces()).some((name) => name !== "lo") &&
  spawnSync("unshare", [...isolate, "true"]).status === 0
) {
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const script = '"$0" link set lo up && exec "$@"';
  process.on("SIGINT", () => {});
  process.exit(
    spawnSync("unshare", [...isolate, "sh", "-c", script, join(PROGRAMS.ip, "ip"), ...again], { stdio: "inherit" })
      .status,
  );
}

const matching = (pattern) => (named) => Object.entries(named).filter(([name]) => new RegExp(pattern ?? "").test(name));
const settings = {
  rows: values.rows ? Number(values.rows) : quick ? QUICK.rows : undefined,
  days: values.days && Number(values.days),
  repeat: Number(values.repeat ?? 3),
  engines: values.warehouse ? [values.warehouse] : ["duckdb", "postgres"],
  wanted: matching(values.only),
  cases: matching(values.case),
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
