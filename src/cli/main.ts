#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { withFileFlags } from "./file-flags.ts";
import type { Invocation } from "./invocation.ts";

// This file loads nothing else until a command is chosen, which keeps --help as quick as Node itself.
type Handler<Flags> = (invocation: Invocation<Flags>) => Promise<boolean>;

const program = new Command("kakehi")
  .description("Keeps a data warehouse in step with source databases.")
  .version(createRequire(import.meta.url)("kakehi/package.json").version)
  .option("-c, --config <file>", "the config file", "kakehi.yaml")
  .option("--json", "print the result as JSON")
  .addOption(
    new Option("--log-format <format>", "of what goes to standard error")
      .choices(["text", "json"])
      .env("KAKEHI_LOG_FORMAT"),
  )
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("Run `kakehi --help` for the commands, or `kakehi COMMAND --help` for one command's options.")
  .exitOverride();

function command<Flags>(usage: string, description: string, load: () => Promise<{ main: Handler<Flags> }>): Command {
  return program
    .command(usage)
    .description(description)
    .action(async function (this: Command) {
      const [{ invoke }, { main }] = await Promise.all([import("./invocation.ts"), load()]);
      process.exitCode = await invoke(main, this.optsWithGlobals(), this.args);
    });
}

const commaList = (value: string, before: string[] = []): string[] => [
  ...before,
  ...value.split(",").map((item) => item.trim()),
];

/** For a flag of which a second use would silently take the place of the first. */
function once(value: string, before: string | undefined): string {
  if (before === undefined) return value;
  throw new InvalidArgumentError("It takes one value at a time.");
}

function selecting(base: Command): Command {
  return base
    .option("-s, --select <tables...>", "only these tables: names, globs or tag:NAME", commaList)
    .option("--exclude <tables...>", "all but these tables", commaList);
}

const ALLOW_SHRINK = ["--allow-shrink", "go ahead even where most of a table's rows or slots would go"] as const;

command("demo [dir]", "play three weeks of a small shop through all three modes", () => import("./demo.ts"));

command("init", "inspect a source and write a config for it", () => import("./init.ts"))
  .requiredOption("--source <url>", "postgres://…, mysql://…, sqlite:FILE, s3://…, or a file or folder")
  .option("--warehouse <url>", "duckdb:FILE, postgres://… or redshift://… (default: duckdb:warehouse.duckdb)");

selecting(command("check", "find what would stop a run, every problem at once", () => import("./check.ts")));

function running(base: Command): Command {
  return selecting(base)
    .option("--full-refresh", "read incremental tables whole, and take the source's column types")
    .option(...ALLOW_SHRINK)
    .option("--adopt", "take over the tables that the warehouse already has, also from another source")
    .option("--retake", "capture the slot again, in place of its first capture")
    .option("--backfill <slot>", "file the source as it stands under a past slot, such as 2026-03-01");
}

running(command("plan", "show what run would do, and write nothing", () => import("./plan.ts"))).option(
  "--no-sql",
  "leave the statements out",
);

running(command("run", "sync once", () => import("./run.ts")));

selecting(command("serve", "keep running: schedules, alerts, a status page and metrics", () => import("./serve.ts")))
  .option("--host <address>", "any but loopback needs KAKEHI_TOKEN", "127.0.0.1")
  .option("--port <number>", "of the status page", "7070")
  .setOptionValue("endless", true);

withFileFlags(command("copy", "replace tables once, with no config file", () => import("./copy.ts")))
  .requiredOption("--from <url>", "the source's URL, or a file or folder")
  .option("--table <tables...>", "names or globs (default for files: all)", commaList)
  .option("--to <url>", "the warehouse (default: duckdb:warehouse.duckdb)")
  .option("--adopt", "take over a table that another source or program has filled")
  .option(...ALLOW_SHRINK);

selecting(command("verify", "compare the warehouse's values with the source's", () => import("./verify.ts")))
  .option("--repair", "mend the differences")
  .option(...ALLOW_SHRINK);

selecting(command("compact", "apply retention now and give space back", () => import("./compact.ts"))).option(
  ...ALLOW_SHRINK,
);

command("erase", "remove one key from a table, its archive, every slot and the spool", () => import("./erase.ts"))
  .requiredOption("--table <tables>", "names, globs or tag:NAME", commaList)
  .option("--key <values...>", "the key's values, or COLUMN=VALUE")
  .option("--yes", "erase the rows; without it they are only counted")
  .option("--history-only", "leave the table's current row, and go on loading it")
  .option("--release", "erase nothing, and let the key's rows load again");

command(
  "drop",
  "remove an excluded column from a table, its archive, every slot and the spool",
  () => import("./drop.ts"),
)
  .requiredOption("--table <tables>", "names, globs or tag:NAME", commaList)
  .requiredOption("--column <column>", "a column that is excluded, or has left the source", once)
  .option("--yes", "drop it; without this, the places that have it are only counted");

selecting(command("export <format>", "dbt: write a sources.yml, with freshness", () => import("./export.ts"))).option(
  "-o, --output <file>",
  "or - for standard output (default: sources.yml)",
);

selecting(command("status", "show freshness, last results and the snapshot calendar", () => import("./status.ts")));

command("query <sql>", "read the warehouse", () => import("./query.ts")).option("--csv", "print the result as CSV");

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

await program.parseAsync().catch((error) => {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? 0 : 2;
});
