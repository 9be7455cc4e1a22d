import { listed } from "../display/groups.ts";
import type { ErrorCode } from "../errors.ts";
import type { RunResult, TableOutcome } from "../events.ts";
import { isGlob, matchesEntry } from "../model/globs.ts";
import type { SlotStatus, TableStatus } from "../operations/status.ts";

type Trouble = "failed" | "spooled" | "stale" | "missed" | "uncompacted";

/** What the channel has been told of one table. */
export interface Told {
  table: string;
  troubles: Trouble[];
  /** The newest missed slot. */
  missedThrough?: string;
  /** The newest slot that shrank. */
  shrunkThrough?: string;
}

/** What has been seen since the last look. A table that none of it mentions is as it was. */
export interface Findings {
  runs: readonly RunResult[];
  compactions?: readonly TableOutcome[];
  /** Empty where the warehouse could not be read. */
  statuses: readonly TableStatus[];
}

const CAUSES: Partial<Record<ErrorCode, string>> = {
  data: "A value or a key cannot be loaded as it is.",
  refused: "The work was refused, as it could lose data.",
  source: "The source gave an error.",
  warehouse: "The warehouse gave an error.",
  spool: "The spool cannot be used.",
  storage: "A call to S3 failed.",
};

/** An error may quote a row, so its own words are only passed on where it came before any row was read. */
function causeOf({ error = "", error_code }: RunResult): string {
  if (error_code === "unreachable" || error_code === "locked")
    return error.replace(/\n.*| (The capture of|\d+ captures from) .*/s, "");
  return `${(error_code && CAUSES[error_code]) ?? ""} \`kakehi status\` has the message.`.trim();
}

const MOST_NAMES = 10;

/** Sets new findings against what has been told. `lines` is what there is to say: each trouble once, and its end once. */
export function compare(
  before: readonly Told[],
  { runs, compactions = [], statuses }: Findings,
): { told: Told[]; lines: string[] } {
  const all = new Map(structuredClone(before).map((told) => [told.table, told]));
  const news = new Map<string, string[]>();
  const say = (heading: string, name: string, detail = ""): void => {
    const line = `${heading}\0${detail}`;
    news.set(line, [...(news.get(line) ?? []), name]);
  };
  const toldOf = (table: string): Told =>
    all.get(table) ?? (all.set(table, { table, troubles: [] }).get(table) as Told);
  /** Returns whether the trouble is new. */
  const set = (table: string, trouble: Trouble, present: boolean): boolean => {
    const told = toldOf(table);
    const others = told.troubles.filter((each) => each !== trouble);
    const fresh = present && others.length === told.troubles.length;
    if (fresh || !present) told.troubles = present ? [...others, trouble] : others;
    return fresh;
  };

  for (const run of runs) {
    const { table, status, mode } = run;
    // With no slot due, a run proves nothing about what failed for the last one.
    if (mode === "snapshot" && status === "up_to_date") continue;
    if (set(table, "failed", status === "failed" || status === "locked")) say("Failed", table, causeOf(run));
    if (set(table, "spooled", status === "spooled")) say("Captured, but only spooled", table, causeOf(run));
    // A glob fails as a whole where its source cannot be asked for its tables.
    for (const glob of before.filter((told) => isGlob(told.table) && told.table !== table))
      if (matchesEntry(table, glob.table)) set(glob.table, "failed", false);
  }
  for (const { table, error } of compactions)
    if (set(table, "uncompacted", error !== undefined))
      say("Not compacted", table, "`kakehi compact` has the message.");
  for (const { table, snapshots, stale, synced_at, arrived_at } of statuses) {
    const told = toldOf(table);
    const past = snapshots.filter(({ future }) => !future);
    /** The slots of one kind that have not been told of. */
    const untold = (through: "missedThrough" | "shrunkThrough", slots: readonly SlotStatus[]): string => {
      const newest = past.at(-1)?.slot ?? "";
      // What was told under a clock that was ahead must not silence the slots up to its time.
      const since = (told[through] ?? "") > newest ? newest : told[through];
      const fresh = slots.map(({ slot }) => slot).filter((slot) => slot > (since ?? ""));
      told[through] = fresh.at(-1) ?? since;
      return listed(fresh, MOST_NAMES);
    };
    const missed = untold(
      "missedThrough",
      past.filter(({ state }) => state === "missed"),
    );
    if (missed) say("Missed snapshot", table, `Nothing was captured for ${missed}.`);
    const shrunk = untold(
      "shrunkThrough",
      past.filter((slot) => slot.shrunk),
    );
    if (shrunk) say("Shrunk snapshot", table, `Under half the rows of the slot before are in ${shrunk}.`);
    set(table, "missed", past.at(-1)?.state === "missed");
    if (!snapshots.some(({ state }) => state === "spooled")) set(table, "spooled", false);
    const explained = told.troubles.some((trouble) => trouble === "missed" || trouble === "spooled");
    if (set(table, "stale", stale && synced_at !== null && !explained))
      say(
        "Stale",
        table,
        `Last synced on ${synced_at?.slice(0, 10)}.${arrived_at ? ` The last file came on ${arrived_at.slice(0, 10)}.` : ""}`,
      );
  }
  for (const { table, troubles } of before)
    if (troubles.length > 0 && toldOf(table).troubles.length === 0) say("Recovered", table);
  return {
    told: [...all.values()].filter((told) => told.troubles.length > 0 || told.missedThrough || told.shrunkThrough),
    lines: [...news].map(([line, names]) => line.replace("\0", () => `: ${listed(names, MOST_NAMES)}. `).trim()),
  };
}
