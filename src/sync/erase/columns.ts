import type { MappedColumn } from "../../engines/source.ts";
import { findRenames, namesOf, neighboursOf } from "../../model/renames.ts";
import { readColumns, renamesOf, type StoredColumn } from "../../state/tables.ts";
import type { Job } from "../job.ts";
import { keyOf, selectColumns, storedName } from "../selection.ts";
import { type ErasableColumn, type Match, readMatch } from "./match.ts";
import { capturedColumns } from "./spooled.ts";
import type { Holdings } from "./table.ts";

const asStored = ({ name, type, from }: MappedColumn): StoredColumn => ({
  name,
  type,
  from: from.name === name ? undefined : from.name,
  collation: from.collation,
});

/** A table's columns and key at one time. */
interface Reading {
  columns: StoredColumn[];
  key: readonly string[];
}

/** The table as its source has it now, if the source can say. */
function describeSource({ operation, config }: Job): Promise<Reading | undefined> {
  return operation.sources
    .attempt(config.source, async (endpoint) => {
      const table = await endpoint.describe(config);
      const columns = selectColumns(config, table);
      return { columns: columns.map(asStored), key: keyOf(config, columns, table).map(({ name }) => name) };
    })
    .catch(() => void operation.signal.throwIfAborted());
}

/** Each column once, under its newest name. `readings` come oldest first, and `stored` also has those no longer read. */
function mergeColumns(stored: readonly StoredColumn[], readings: readonly Reading[]): ErasableColumn[] {
  const renames = [
    ...renamesOf(stored),
    ...readings.flatMap(({ columns }, index) => findRenames(readings[index - 1]?.columns ?? [], columns)),
  ];
  const newest = readings.at(-1)?.columns ?? [];
  const order = newest.map(({ name }) => name);
  const older = [...stored, ...readings.flatMap(({ columns }) => columns)];
  const merged: ErasableColumn[] = [];
  const taken = new Set<string>();
  for (const [place, column] of [...newest, ...older].entries()) {
    if (taken.has(column.name)) continue;
    // Two columns that are both read are not one, whatever they were.
    const names = [...namesOf(column.name, renames)].filter((name) => name === column.name || !order.includes(name));
    for (const name of names) taken.add(name);
    // The stored type is the one that has been widened to hold every value.
    const { type } = stored.find(({ name }) => name === column.name) ?? column;
    const rest = place < order.length ? neighboursOf(order, place) : { dropped: true as const };
    merged.push({ ...column, ...rest, type, names });
  }
  return merged;
}

/** Reads `--key` against every column that the table is known to have. Undefined where none is known. */
export async function matchFor(
  job: Job,
  { state, captures }: Holdings,
  given: readonly string[],
): Promise<Match | undefined> {
  const { config } = job;
  const readings: Reading[] = [
    ...(state ? [{ columns: readColumns(state.columns), key: state.key ?? [] }] : []),
    ...captures.map(({ manifest }) => ({
      columns: capturedColumns(config, manifest).map(asStored),
      key: (config.key ?? manifest.primaryKey).map((name) => storedName(config, name)),
    })),
  ];
  // What records its source also records how that compares texts.
  const described = state?.source || captures.at(-1)?.manifest.origin ? undefined : await describeSource(job);
  if (described) readings.push(described);
  if (readings.length === 0) return undefined;
  const columns = mergeColumns([...(state?.columns ?? []), ...(state?.archive ?? [])], readings);
  return readMatch(given, columns, readings.at(-1)?.key ?? []);
}
