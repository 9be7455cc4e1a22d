import type { SlotStatus, TableStatus } from "../operations/status.ts";

/** A line holds a day's hours, a month's days or a year's months: where a slot's text names its line and its place. */
const GRIDS = {
  hour: { lineEnd: 10, place: 11, first: 0, places: 24, note: " (hours in UTC)" },
  day: { lineEnd: 7, place: 8, first: 1, places: 31, note: "" },
  month: { lineEnd: 4, place: 5, first: 1, places: 12, note: "" },
};

export interface Grid {
  /** The number of each place in a line. */
  numbers: number[];
  note: string;
  /** Oldest first, each with its name. */
  lines: [string, (SlotStatus | undefined)[]][];
}

export function gridOf({ every = "day", snapshots }: TableStatus): Grid {
  const { lineEnd, place, first, places, note } = GRIDS[every];
  const lines = new Map<string, (SlotStatus | undefined)[]>();
  for (const status of snapshots) {
    const name = status.slot.slice(0, lineEnd);
    const cells = lines.get(name) ?? Array(places).fill(undefined);
    cells[Number(status.slot.slice(place, place + 2)) - first] = status;
    lines.set(name, cells);
  }
  return { numbers: Array.from({ length: places }, (_, index) => index + first), note, lines: [...lines] };
}
