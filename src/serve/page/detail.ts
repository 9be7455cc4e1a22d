import { html } from "hono/html";
import { count, duration } from "../../display/amounts.ts";
import { gridOf } from "../../display/calendar.ts";
import type { View, WatchedTable } from "../monitor.ts";
import { attention } from "./attention.ts";
import { ago, badge, clock, frame, type Html, legend, line, sizes, slotMark, stateOf } from "./parts.ts";

const MOST = { lines: 62, points: 400 };

function calendar(table: WatchedTable): Html | "" {
  const { numbers, note, lines } = gridOf(table);
  if (lines.length === 0) return "";
  const rows = lines
    .slice(-MOST.lines)
    .map(
      ([name, slots]) =>
        html`<tr><th>${name}</th>${slots.map((slot) => html`<td>${slot && slotMark(slot)}</td>`)}</tr>`,
    );
  return html`<h2>Snapshots${note}</h2><div class="card"><table class="calendar ${table.every}">
<thead><tr><th></th>${numbers.map((number) => html`<th>${number}</th>`)}</tr></thead><tbody>${rows}</tbody></table>
${legend("loaded", "spooled", "missed", "backfilled", "expired")}</div>`;
}

function chart(view: View, table: WatchedTable): Html | "" {
  const points = sizes(table).slice(-MOST.points);
  if (points.length < 2) return "";
  const rows = points.map((point) => point.rows);
  const ends = [points[0], points.at(-1)].map((point) =>
    table.mode === "snapshot" ? point?.label : clock(view, point?.label as string),
  );
  return html`<h2>Rows</h2><div class="card"><p class="soft">Most: ${count(Math.max(...rows))}</p>${line(rows, "chart")}
<p class="soft">Fewest: ${count(Math.min(...rows))}</p><p class="bar soft"><span>${ends[0]}</span><span>${ends[1]}</span></p></div>`;
}

function history(view: View, { runs }: WatchedTable): Html | "" {
  if (runs.length === 0) return "";
  const rows = runs.toReversed().map(
    (
      run,
    ) => html`<tr><td>${clock(view, run.started_at)}</td><td>${badge(run.status)}</td><td class="n">${duration(run.seconds)}</td>
${[run.inserted, run.updated, run.deleted, run.cursor_missed].map((value) => html`<td class="n">${count(value)}</td>`)}<td class="soft">${run.error}</td></tr>`,
  );
  const headings = ["Time", "Inserted", "Updated", "Deleted", "Missed by cursor"].map(
    (name) => html`<th class="n">${name}</th>`,
  );
  return html`<h2>Runs</h2><div class="card scroll"><table><thead><tr><th>Started</th><th>Result</th>${headings}<th></th></tr></thead><tbody>${rows}</tbody></table></div>`;
}

export function detailPage(view: View, table: WatchedTable): Html {
  const facts = {
    State: badge(stateOf(view, table)),
    Mode: table.every ? `snapshot, each ${table.every}` : table.mode,
    Synced: view.knownAt && ago(view, table.synced_at),
    Reconciled: view.knownAt && table.mode === "incremental" && ago(view, table.reconciled_at),
    [table.every ? "Rows in all slots" : "Rows"]: table.rows !== null && count(table.rows),
  };
  const list = Object.entries(facts).map(
    ([name, value]) => value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`,
  );
  return frame(
    view,
    table.table,
    html`<h1>${table.table}</h1><dl class="card">${list}</dl>${attention(view, [table])}${calendar(table)}${chart(view, table)}${history(view, table)}`,
  );
}
