import { html } from "hono/html";
import { byError } from "../../display/groups.ts";
import type { View, WatchedTable } from "../monitor.ts";
import { ago, badge, type Html, isTrouble, link, type State, stateOf } from "./parts.ts";

const MOST = { items: 40, names: 8 };

/** The worst first. */
const ORDER: State[] = ["failed", "missed", "spooled", "locked", "stale"];

function whatIsWrong(view: View, table: WatchedTable, state: State): string {
  const slots = table.snapshots.filter((slot) => slot.state === state).map(({ slot }) => slot);
  if (state === "missed")
    return `Nothing was captured for ${slots.at(-1)}. From a backup of the source, \`kakehi run --backfill\` can fill it.`;
  if (state === "stale")
    return `Last synced ${ago(view, table.synced_at)}.${table.arrived_at ? ` The last file came ${ago(view, table.arrived_at)}.` : ""}`;
  return table.last_run?.error ?? table.error ?? `${slots.length} captures wait in the spool.`;
}

function item(state: State, subject: Html | string, text: string): Html {
  const pieces = text.split(/`([^`]+)`/).map((piece, index) => (index % 2 === 1 ? html`<code>${piece}</code>` : piece));
  return html`<li>${badge(state)}<span>${subject}</span><p>${pieces}</p></li>`;
}

/** What is wrong with the servers and with `tables`, each cause once. Empty where nothing is. */
export function attention(view: View, tables: readonly WatchedTable[]): Html | "" {
  const troubled = tables
    .map((table) => ({ table, state: stateOf(view, table) }))
    .filter(({ state }) => isTrouble(state));
  const since = view.knownAt ? `What is shown is from ${ago(view, view.knownAt)}.` : "Only the spool can be shown.";
  const items = [
    ...(view.outage ? [item("down", "The warehouse", `${view.outage} Snapshots are still captured. ${since}`)] : []),
    ...(view.spoolTrouble ? [item("down", "The spool", view.spoolTrouble)] : []),
    ...ORDER.flatMap((state) => {
      const own = troubled.filter((each) => each.state === state);
      return byError(own.map(({ table }) => ({ table: table.table, error: whatIsWrong(view, table, state) }))).map(
        ([error, names]) => {
          const links = names.slice(0, MOST.names).map((name, index) => html`${index > 0 ? ", " : ""}${link(name)}`);
          return item(
            state,
            html`${links}${names.length > MOST.names ? ` and ${names.length - MOST.names} more` : ""}`,
            error,
          );
        },
      );
    }),
  ];
  if (items.length === 0) return "";
  const more = items.length > MOST.items ? html`<p class="soft">And ${items.length - MOST.items} more, below.</p>` : "";
  return html`<h2>Needs attention</h2><ul class="card">${items.slice(0, MOST.items)}</ul>${more}`;
}
