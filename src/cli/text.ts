import { styleText } from "node:util";
import stringWidth from "string-width";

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

export function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function bytes(value: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 4);
  return `${(value / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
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

/** Each distinct error once, after the tables that it struck. */
export function failures(results: readonly { table: string; error?: string }[]): string {
  const struck = new Map<string, string[]>();
  for (const { table: name, error } of results) {
    for (const line of error?.split("\n") ?? []) struck.set(line, [...(struck.get(line) ?? []), name]);
  }
  return [...struck]
    .map(([error, names]) => {
      const who = names.length > 3 ? `${names[0]} and ${names.length - 1} other tables` : names.join(", ");
      return `\n\n${paint("red", `${printable(who)}:`)} ${printable(error)}`;
    })
    .join("");
}
