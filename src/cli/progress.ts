import { count, duration } from "../display/amounts.ts";
import type { KakehiEvent, RunResult } from "../events.ts";
import { printable } from "./text.ts";

export interface ProgressOptions {
  logFormat?: "text" | "json";
  /** No summary follows, so each result is logged, with its error. */
  endless?: boolean;
}

export interface Progress {
  onEvent(event: KakehiEvent): void;
  /** The command's last word, where it could not do its work. */
  fail(message: string): void;
  stop(): void;
}

interface Active {
  startMs: number;
  rows: number;
  totalRows?: number;
}

const FRAME_MS = 100;
const LOG_EVERY_MS = 15_000;
const MOST_LINES = 12;

function progressText({ startMs, rows, totalRows = 0 }: Active): string {
  const seconds = (performance.now() - startMs) / 1000;
  const rate = rows / seconds;
  if (rows === 0) return `working for ${duration(seconds)}`;
  const left =
    totalRows > rows ? `, ${Math.floor((rows / totalRows) * 100)}%, ${duration((totalRows - rows) / rate)} left` : "";
  return `${count(rows)} rows, ${count(rate)} rows/s${left}`;
}

function resultText({ status, inserted, updated, deleted, seconds }: RunResult): string {
  const counts =
    status === "ok" ? `, ${count(inserted)} inserted, ${count(updated)} updated, ${count(deleted)} deleted` : "";
  return `${status}${counts} in ${duration(seconds)}`;
}

/** Shows progress on stderr: lines that update in place on a terminal, and a log elsewhere. */
export async function startProgress({ logFormat, endless }: ProgressOptions): Promise<Progress> {
  const { stderr } = process;
  const json = logFormat === "json";
  const live =
    stderr.isTTY && process.env.TERM !== "dumb" && !json
      ? (await import("log-update")).createLogUpdate(stderr, { showCursor: true })
      : undefined;
  const active = new Map<string, Active>();
  const log = (level: string, event: string, table: string | undefined, message: string, fields?: object): void => {
    const time = new Date().toISOString();
    const line = `${live && !endless ? "" : `${time} `}${printable(table ? `${table}: ${message}` : message)}`;
    live?.clear();
    stderr.write(`${json ? JSON.stringify({ time, level, event, table, message, ...fields }) : line}\n`);
  };
  const draw = (): void => {
    const shown = [...active].slice(0, MOST_LINES);
    if (!live)
      for (const [table, each] of shown) log("info", "progress", table, progressText(each), { rows: each.rows });
    else if (shown.length > 0)
      live(shown.map(([table, each]) => `${printable(table)}: ${progressText(each)}`).join("\n"));
    else live.clear();
  };
  const timer = setInterval(draw, live ? FRAME_MS : LOG_EVERY_MS).unref();
  return {
    onEvent(event) {
      if (event.type === "start") active.set(event.table, { startMs: performance.now(), rows: 0 });
      else if (event.type === "progress")
        Object.assign(active.get(event.table) ?? {}, { rows: event.rows, totalRows: event.totalRows });
      else if (event.type === "notice") log("info", "notice", event.table, event.message);
      else {
        const { table, result } = event;
        active.delete(table);
        if (!result || (live && !endless)) return;
        const cause = endless && result.error && !json ? `: ${result.error}` : "";
        log(result.error ? "error" : "info", "result", table, resultText(result) + cause, result);
      }
    },
    fail(message) {
      if (json) log("error", "exit", undefined, message);
      else stderr.write(`kakehi: ${message.split("\n").map(printable).join("\n        ")}\n`);
    },
    stop() {
      clearInterval(timer);
      live?.clear();
    },
  };
}
