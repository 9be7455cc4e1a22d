import type { Command } from "commander";

/** Adds a flag for each of the table options for files. */
export function withFileFlags(command: Command): Command {
  return command
    .option("--encoding <name>", "files: such as shift_jis (default: UTF-8)")
    .option("--delimiter <character>", "files: what separates the fields")
    .option("--skip <lines>", "files: the lines above the header")
    .option("--date-format <format>", "files: such as DD/MM/YYYY")
    .option("--decimal-mark <mark>", "files: . or ,")
    .option("--sheet <name>", "files: which sheet of a workbook");
}
