import { gridOf } from "../display/calendar.ts";
import type { SlotStatus, TableStatus } from "../operations/status.ts";
import { type Colour, paint, printable } from "./text.ts";

const MARKS: Record<SlotStatus["state"], [string, Colour]> = {
  loaded: ["■", "green"],
  backfilled: ["b", "cyan"],
  spooled: ["s", "yellow"],
  missed: ["x", "red"],
  expired: ["·", "gray"],
};

const MOST_LINES = 14;

const mark = (state: SlotStatus["state"]): string => paint(MARKS[state][1], MARKS[state][0]);

function calendar(status: TableStatus): string {
  const { numbers, note, lines } = gridOf(status);
  const ruler = numbers.map((number, index) => (index % 5 === 0 ? String(number) : "").padEnd(2));
  const earlier = lines.length > MOST_LINES ? ` (the last ${MOST_LINES} of ${lines.length} lines; --json has all)` : "";
  return [
    paint("bold", printable(status.table)) + note + earlier,
    `  ${" ".repeat(lines[0]?.[0].length ?? 0)}  ${paint("gray", ruler.join("").trimEnd())}`,
    ...lines.slice(-MOST_LINES).map(
      ([name, slots]) =>
        `  ${name}  ${slots
          .map((slot) => (slot ? mark(slot.state) : " "))
          .join(" ")
          .trimEnd()}`,
    ),
  ].join("\n");
}

/** A calendar for each table that has slots, and a legend. */
export function calendars(tables: readonly TableStatus[]): string {
  const drawn = tables.filter(({ snapshots }) => snapshots.length > 0).map(calendar);
  const legend = (Object.keys(MARKS) as SlotStatus["state"][]).map((state) => `${mark(state)} ${state}`).join("  ");
  return drawn.length > 0 ? `\n\n${[...drawn, legend].join("\n\n")}` : "";
}
