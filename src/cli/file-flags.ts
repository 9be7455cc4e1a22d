import { type Command, InvalidArgumentError } from "commander";

const readWords = (text: string, before: string[] = []): string[] => [
  ...before,
  ...text.split(",").map((word) => word.trim()),
];

const readHeader = (text: string): boolean | string[] =>
  /^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : readWords(text);

function readColumn(text: string, before: Record<string, string> = {}): Record<string, string> {
  const [, name, type] = /^(.+?)\s*[=:]\s*([^=:]+)$/.exec(text) ?? [];
  if (!name || !type) throw new InvalidArgumentError("Write a name and a type, as in zip=text.");
  return { ...before, [name]: type };
}

/** Adds a flag for each of the table options for files. */
export function withFileFlags(command: Command): Command {
  return command
    .option("--encoding <name>", "files: such as shift_jis (default: UTF-8)")
    .option("--delimiter <character>", "files: what separates the fields")
    .option("--skip <lines>", "files: the lines above the header")
    .option("--date-format <format>", "files: such as DD/MM/YYYY")
    .option("--decimal-mark <mark>", "files: . or ,")
    .option("--sheet <name>", "files: which sheet of a workbook")
    .option("--header <names>", "files: false, or names with commas between, where there is no header", readHeader)
    .option("--footer <lines>", "files: auto to leave out totals and notes, or the lines to drop at the end")
    .option("--nulls <words...>", "files: the words that stand for NULL, such as NULL,NA", readWords)
    .option("--quote <character>", "files: what stands around a field, or none")
    .option("--escape <character>", "files: what stands before a special character, or none")
    .option("--format <name>", "files: csv, tsv, jsonl, json, parquet or xlsx")
    .option("--columns <name=type...>", "the types of columns, such as zip=text", readColumn)
    .option("--equal-files <rule>", "files: once or each, for files with the same content");
}
