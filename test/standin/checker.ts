import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { providePython } from "../support/programs.ts";
import { Refusal } from "./tokens.ts";

/** sqlglot has no grammar for these statements, so only the stand-in's rules check them. */
const UNKNOWN_TO_SQLGLOT = /^(LOCK|VACUUM) | OWNER TO |^BEGIN READ ONLY$/;

/** Has sqlglot, a parser written by others, read each new shape of statement. Undefined where it cannot be had. */
export function startChecker() {
  const python = providePython("sqlglot", new URL("requirements.txt", import.meta.url));
  if (!python) return undefined;
  const child = spawn(`${python}/python`, [fileURLToPath(new URL("check_sql.py", import.meta.url))], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const waiting = [];
  createInterface(child.stdout).on("line", (line) => waiting.shift()(JSON.parse(line)));
  const verdicts = new Map();
  return {
    async check({ shape, text }) {
      if (UNKNOWN_TO_SQLGLOT.test(shape)) return;
      const key = shape.replace(/-? ?\d+( , -? ?\d+)*/g, "0");
      if (!verdicts.has(key)) {
        verdicts.set(key, new Promise((resolve) => waiting.push(resolve)));
        child.stdin.write(`${JSON.stringify(text)}\n`);
      }
      const problem = await verdicts.get(key);
      if (problem) throw new Refusal(`sqlglot cannot parse this statement, as ${problem}: ${text.slice(0, 300)}`);
    },
    close: () => child.stdin.end(),
  };
}
