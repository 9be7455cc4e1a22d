import { styleText } from "node:util";
import stringWidth from "fast-string-width";
import { byError, listed } from "../display/groups.ts";

/** Text from a source, with the control characters that could steer a terminal made visible. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) =>
    character === "\n" ? "\\n" : `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

export type Colour = "green" | "yellow" | "red" | "cyan" | "gray" | "bold";

export function paint(colour: Colour, text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(colour, text) : text;
}

export type Cell = string | { text: string; colour: Colour };

export interface Heading {
  name: string;
  numeric?: boolean;
}

/** Headings from names, where `>` in front marks a column of numbers. */
export const headings = (...names: string[]): Heading[] =>
  names.map((name) => ({ name: name.replace(/^>/, ""), numeric: name[0] === ">" }));

export function table(columns: readonly Heading[], rows: readonly Cell[][]): string {
  const lines = [columns.map(({ name }): Cell => ({ text: name, colour: "bold" })), ...rows].map((row) =>
    row.map((cell) => {
      const text = printable(typeof cell === "string" ? cell : cell.text);
      return { shown: typeof cell === "string" ? text : paint(cell.colour, text), width: stringWidth(text) };
    }),
  );
  const widths = columns.map((_, index) =>
    lines.reduce((widest, line) => Math.max(widest, line[index]?.width ?? 0), 0),
  );
  const pad = ({ shown, width }: { shown: string; width: number }, index: number): string => {
    const space = " ".repeat((widths[index] ?? 0) - width);
    return columns[index]?.numeric ? space + shown : shown + space;
  };
  return lines.map((line) => line.map(pad).join("  ").trimEnd()).join("\n");
}

const MOST_NAMES = 25;

/** Each distinct error once, after the tables that it struck. */
export function failures(results: readonly { table: string; error?: string }[], colour: Colour = "red"): string {
  return byError(results)
    .map(([error, names]) => {
      const who = listed(names, MOST_NAMES);
      return `\n\n${paint(colour, `${printable(who)}:`)} ${printable(error)}`;
    })
    .join("");
}
