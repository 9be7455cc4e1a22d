import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { PASSWORD } from "../support/servers.ts";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const PRELOAD = new URL("preload.js", import.meta.url).href;
const HANG_MS = 150_000;

export const noonOf = (day) => Date.UTC(2026, 0, 1 + day, 12);

/**
 * Runs the command on the world's day. Where `trap` springs, the process stands still while `strike` runs. No output
 * may hold a secret, and the process must end.
 */
export async function runCommand(world, args, { trap, strike, fileBlocks = "unlimited" } = {}) {
  const env = {
    ...process.env,
    ...world.warehouse.s3?.env,
    TMPDIR: join(world.folder, "tmp"),
    KAKEHI_TRAP: JSON.stringify({ nowMs: noonOf(world.day), duckdb: world.engine === "duckdb", ...trap }),
  };
  const command = [process.execPath, "--import", PRELOAD, CLI, ...args, "--json", "--log-format", "json"];
  const child = spawn("sh", ["-c", `ulimit -f ${fileBlocks}; exec "$@"`, "sh", ...command], {
    cwd: world.folder,
    env,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  let [said, striking] = ["", undefined];
  child.stdio[3].setEncoding("utf8").on("data", (more) => {
    said += more;
    if (!more.includes("!")) return;
    // It stops itself a moment after it has said so, so it is woken until it has ended.
    striking = (async () => {
      await strike?.(child);
      while (child.exitCode === null && child.signalCode === null && child.kill("SIGCONT")) await sleep(20);
    })();
  });
  const hang = setTimeout(() => child.kill("SIGABRT"), HANG_MS);
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  clearTimeout(hang);
  await striking;
  expect(signal, `it hung or crashed: ${stderr}`).toBeOneOf([null, "SIGKILL", "SIGTERM"]);
  for (const secret of [PASSWORD, "writer-s3cret"]) expect(stdout + stderr).not.toContain(secret);
  // Anything but the log, such as a stack trace, would be no JSON.
  const log = stderr
    .split("\n")
    .slice(0, -1)
    .map((line) => (line.startsWith("{") ? JSON.parse(line) : expect.unreachable(stderr)));
  return {
    code,
    stdout,
    sprung: striking !== undefined,
    counts: said.endsWith("}") ? JSON.parse(said.replaceAll("!", "")) : undefined,
    results: log.filter(({ event }) => event === "result"),
  };
}
