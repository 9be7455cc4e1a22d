import { html } from "hono/html";
import { count } from "../../display/amounts.ts";
import type { View, WatchedTable } from "../monitor.ts";
import { attention } from "./attention.ts";
import {
  ago,
  badge,
  frame,
  type Html,
  isTrouble,
  legend,
  line,
  link,
  mark,
  sizes,
  slotMark,
  stateOf,
} from "./parts.ts";

const [MARKS, POINTS] = [21, 40];

function row(view: View, table: WatchedTable): Html {
  const marks =
    table.mode === "snapshot"
      ? table.snapshots.slice(-MARKS).map(slotMark)
      : table.runs.slice(-MARKS).map(({ status, started_at }) => mark(status, `${ago(view, started_at)}:`));
  const counts = sizes(table)
    .slice(-POINTS)
    .map(({ rows }) => rows);
  const rows = table.mode === "snapshot" ? counts.at(-1) : table.rows;
  return html`<tr><td>${link(table.table)}</td><td>${badge(stateOf(view, table))}</td><td class="soft wide">${table.mode}</td>
<td class="n">${table.synced_at ? ago(view, table.synced_at) : ""}</td><td class="n${rows == null ? "" : " rows"}">${rows == null ? "" : count(rows)}</td>
<td>${line(counts, "spark")}</td><td class="strip">${marks}</td></tr>`;
}

function headline({ outage, knownAt, tables }: View, troubled: number): string {
  if (outage) return "The warehouse cannot be read";
  if (troubled > 0) return `${troubled} of ${tables.length} tables ${troubled === 1 ? "needs" : "need"} attention`;
  return knownAt ? "Nothing needs attention" : "Starting";
}

export function overviewPage(view: View, filter: string): Html {
  const troubled = new Set(view.tables.filter((table) => isTrouble(stateOf(view, table))));
  const shown = view.tables
    .filter(({ table }) => table.toLowerCase().includes(filter.trim().toLowerCase()))
    .sort(
      (a, b) =>
        Number(troubled.has(b)) - Number(troubled.has(a)) ||
        Number(b.mode === "snapshot") - Number(a.mode === "snapshot"),
    );
  const fresh = view.tables.filter((table) => stateOf(view, table) === "fresh").length;
  const title = headline(view, troubled.size);
  return frame(
    view,
    title,
    html`<h1>${title}</h1><p class="soft">${fresh} of ${view.tables.length} tables are fresh.</p>${attention(view, view.tables)}
<div class="bar"><h2>Tables</h2><form role="search"><input name="q" type="search" value="${filter}" aria-label="Part of a table's name" placeholder="Part of a name"> <button>Filter</button></form></div>
<div class="card">${
      shown.length === 0
        ? html`<p>No table has that in its name.</p>`
        : html`<table class="tables">
<thead><tr><th>Table</th><th>State</th><th>Mode</th><th class="n">Synced</th><th class="n">Rows</th><th>Over time</th><th>Last runs or slots</th></tr></thead>
<tbody>${shown.map((table) => row(view, table))}</tbody></table>`
    }</div>
${legend("ok", "up_to_date", "failed", "locked", "spooled", "missed", "backfilled", "expired")}`,
  );
}
