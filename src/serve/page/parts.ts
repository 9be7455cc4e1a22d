import { html, raw } from "hono/html";
import { DateTime } from "luxon";
import { count, duration } from "../../display/amounts.ts";
import type { RunStatus } from "../../events.ts";
import type { SlotStatus } from "../../operations/status.ts";
import type { RecordedRun } from "../../state/runs.ts";
import type { View, WatchedTable } from "../monitor.ts";
import { STYLE } from "./style.ts";

/** Markup. `html` escapes every value that is not markup itself. */
export type Html = ReturnType<typeof html>;

export type State = RunStatus | SlotStatus["state"] | "fresh" | "stale" | "waiting" | "unknown" | "down";

/** A tone and a sign for each state, so that colour never carries the meaning alone. */
const LOOKS: Record<State, [tone: string, sign: string]> = {
  ok: ["good", "✓"],
  fresh: ["good", "✓"],
  loaded: ["good", "✓"],
  up_to_date: ["idle", "–"],
  expired: ["idle", "·"],
  waiting: ["idle", "…"],
  unknown: ["idle", "?"],
  backfilled: ["info", "B"],
  spooled: ["warn", "S"],
  locked: ["warn", "L"],
  stale: ["warn", "!"],
  missed: ["bad", "✕"],
  failed: ["bad", "✕"],
  down: ["bad", "✕"],
};

const wordFor = (state: State): string => state.replaceAll("_", " ");

export const badge = (state: State): Html =>
  html`<span class="badge ${LOOKS[state][0]}">${LOOKS[state][1]} ${wordFor(state)}</span>`;

export const mark = (state: State, title = ""): Html =>
  html`<i class="${LOOKS[state][0]}" title="${title} ${wordFor(state)}">${LOOKS[state][1]}</i>`;

export const legend = (...states: State[]): Html =>
  html`<p class="legend soft">${states.map((state) => html`<span>${mark(state)} ${wordFor(state)}</span> `)}</p>`;

export const slotMark = ({ slot, state, rows }: SlotStatus): Html =>
  mark(state, `${slot}${rows === null ? "" : `, ${count(rows)} rows`}:`);

export const link = (table: string): Html => html`<a href="table?${new URLSearchParams({ name: table })}">${table}</a>`;

export const ago = ({ now }: View, time: string | Date | null | undefined): string =>
  time ? `${duration(Math.max(+now - +new Date(time), 0) / 1000)} ago` : "never";

export const clock = ({ timezone }: View, time: string | Date): string =>
  DateTime.fromMillis(+new Date(time), { zone: timezone, locale: "en-US" }).toFormat("yyyy-MM-dd HH:mm:ss");

export function stateOf({ knownAt }: View, { last_run, error, stale, synced_at, snapshots }: WatchedTable): State {
  if (last_run?.error) return last_run.status;
  if (error) return "failed";
  if (snapshots.some(({ state }) => state === "spooled")) return "spooled";
  if (!synced_at) return knownAt ? "waiting" : "unknown";
  if (snapshots.findLast(({ future }) => !future)?.state === "missed") return "missed";
  return stale ? "stale" : "fresh";
}

export const isTrouble = (state: State): boolean => /bad|warn/.test(LOOKS[state][0]);

/** The table's size over time: by slot for a snapshot, else by run. */
export function sizes({ mode, snapshots, runs }: WatchedTable): { label: string; rows: number }[] {
  const points =
    mode === "snapshot"
      ? snapshots.map(({ slot, rows }) => [slot, rows])
      : runs.map(({ started_at, rows }: RecordedRun) => [started_at, rows]);
  return (points as [string, number | null][]).flatMap(([label, rows]) => (rows === null ? [] : [{ label, rows }]));
}

export function line(values: readonly number[], kind: "spark" | "chart"): Html | "" {
  if (values.length < 2) return "";
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const points = values.map(
    (value, index) => `${index},${high > low ? Math.round(((high - value) / (high - low)) * 100) : 50}`,
  );
  const label = `Rows went from ${count(values[0] as number)} to ${count(values.at(-1) as number)}`;
  return html`<svg class="${kind}" viewBox="0 0 ${values.length - 1} 100" preserveAspectRatio="none" role="img" aria-label="${label}"><polyline points="${points.join(" ")}"/></svg>`;
}

export function frame(view: View, title: string, body: Html): Html {
  return html`<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="60"><link rel="icon" href="data:,"><title>${title} · kakehi</title><style>${raw(STYLE)}</style></head>
<body><header><a href="./">kakehi</a><span class="soft">${clock(view, view.now)} ${view.timezone}</span></header><main>${body}</main></body></html>`;
}
