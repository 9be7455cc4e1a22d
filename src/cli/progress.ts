import type { KakehiEvent, RunResult } from "../events.ts";
import { count, duration, printable } from "./text.ts";

export interface Progress {
  onEvent(event: KakehiEvent): void;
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

function progressLine([table, { startMs, rows, totalRows = 0 }]: [string, Active]): string {
  const seconds = (performance.now() - startMs) / 1000;
  const rate = rows / seconds;
  if (rows === 0) return `${printable(table)}: working for ${duration(seconds)}`;
  const left =
    totalRows > rows ? `, ${Math.floor((rows / totalRows) * 100)}%, ${duration((totalRows - rows) / rate)} left` : "";
  return `${printable(table)}: ${count(rows)} rows, ${count(rate)} rows/s${left}`;
}

function resultLine({ table, status, inserted, updated, deleted, seconds }: RunResult): string {
  const counts =
    status === "ok" ? `, ${count(inserted)} inserted, ${count(updated)} updated, ${count(deleted)} deleted` : "";
  return `${table}: ${status}${counts} in ${duration(seconds)}`;
}

/** Shows progress on stderr: lines that update in place on a terminal, and a plain log elsewhere. */
export async function startProgress(): Promise<Progress> {
  const { stderr } = process;
  const live =
    stderr.isTTY && process.env.TERM !== "dumb"
      ? (await import("log-update")).createLogUpdate(stderr, { showCursor: true })
      : undefined;
  const active = new Map<string, Active>();
  const log = (line: string): void => {
    live?.clear();
    stderr.write(`${live ? "" : `${new Date().toISOString()} `}${printable(line)}\n`);
  };
  const draw = (): void => {
    const lines = [...active].slice(0, MOST_LINES).map(progressLine);
    if (!live) lines.forEach(log);
    else if (lines.length > 0) live(lines.join("\n"));
    else live.clear();
  };
  const timer = setInterval(draw, live ? FRAME_MS : LOG_EVERY_MS).unref();
  return {
    onEvent(event) {
      if (event.type === "start") active.set(event.table, { startMs: performance.now(), rows: 0 });
      else if (event.type === "progress")
        Object.assign(active.get(event.table) ?? {}, { rows: event.rows, totalRows: event.totalRows });
      else if (event.type === "notice") log(event.table ? `${event.table}: ${event.message}` : event.message);
      else {
        active.delete(event.table);
        if (!live && event.result) log(resultLine(event.result));
      }
    },
    stop() {
      clearInterval(timer);
      live?.clear();
    },
  };
}
