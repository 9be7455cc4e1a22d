import type { SlotStatus, TableStatus } from "../operations/status.ts";
import { type Colour, paint, printable } from "./text.ts";

const MARKS: Record<SlotStatus["state"], [string, Colour]> = {
  loaded: ["■", "green"],
  backfilled: ["b", "cyan"],
  spooled: ["s", "yellow"],
  missed: ["x", "red"],
  expired: ["·", "gray"],
};

/** A line holds a day's hours, a month's days or a year's months: where a slot's text names its line and its place. */
const GRIDS = {
  hour: { lineEnd: 10, place: 11, first: 0, places: 24, note: " (hours in UTC)" },
  day: { lineEnd: 7, place: 8, first: 1, places: 31, note: "" },
  month: { lineEnd: 4, place: 5, first: 1, places: 12, note: "" },
};

const MOST_LINES = 14;

const mark = (state: SlotStatus["state"]): string => paint(MARKS[state][1], MARKS[state][0]);

function calendar({ table, every = "day", snapshots }: TableStatus): string {
  const { lineEnd, place, first, places, note } = GRIDS[every];
  const lines = new Map<string, string[]>();
  for (const { slot, state } of snapshots) {
    const cells = lines.get(slot.slice(0, lineEnd)) ?? Array(places).fill(" ");
    cells[Number(slot.slice(place, place + 2)) - first] = mark(state);
    lines.set(slot.slice(0, lineEnd), cells);
  }
  const ruler = Array.from({ length: places }, (_, index) => (index % 5 === 0 ? String(index + first) : "").padEnd(2));
  const earlier = lines.size > MOST_LINES ? ` (the last ${MOST_LINES} of ${lines.size} lines; --json has all)` : "";
  return [
    paint("bold", printable(table)) + note + earlier,
    `  ${" ".repeat(lineEnd)}  ${paint("gray", ruler.join("").trimEnd())}`,
    ...[...lines].slice(-MOST_LINES).map(([name, cells]) => `  ${name}  ${cells.join(" ").trimEnd()}`),
  ].join("\n");
}

/** A calendar for each table that has slots, and a legend. */
export function calendars(tables: readonly TableStatus[]): string {
  const drawn = tables.filter(({ snapshots }) => snapshots.length > 0).map(calendar);
  const legend = (Object.keys(MARKS) as SlotStatus["state"][]).map((state) => `${mark(state)} ${state}`).join("  ");
  return drawn.length > 0 ? `\n\n${[...drawn, legend].join("\n\n")}` : "";
}
