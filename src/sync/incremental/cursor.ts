import type { IncrementalConfig } from "../../config/tables.ts";
import type { MappedColumn, SourceTable } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { earliestWallClock, isAhead, timeMs, timeText } from "../../model/clock.ts";
import { durationMs } from "../../model/durations.ts";
import { type ColumnType, formatType, isInteger, isTemporal, sameType } from "../../model/types.ts";
import type { CursorValues } from "../../state/tables.ts";
import { type Operand, sortType, sourceOperand, storedOperand } from "../horizon.ts";
import type { Pairing } from "../pairing.ts";
import { columnFor } from "../selection.ts";
import type { Shape } from "../shape.ts";

const LOOKBACK_MS = 600_000;
const LOOKBACK_COUNT = 1000;

const isCount = (type: ColumnType): boolean => isInteger(type) || (type.kind === "decimal" && type.scale === 0);

export function cursorOf(config: IncrementalConfig, shape: Pick<Shape, "columns">, table: SourceTable): MappedColumn[] {
  const columns = (config.cursor ?? []).map((name) => columnFor("cursor", name, shape.columns, table));
  for (const column of columns) {
    const { name, type, from } = column;
    if (![isTemporal, isCount].some((family) => family(type) && family(sortType(column)))) {
      const fix = `Choose such a column, or if it holds times as text, say so with \`columns: { ${from.name}: timestamp }\`.`;
      throw new KakehiError(
        "refused",
        `cursor column "${name}" is ${formatType(type)}, not a timestamp, a date or an integer. ${fix}`,
      );
    }
  }
  const counted = typeof config.lookback === "number";
  if (config.lookback && !columns.some(({ type }) => isCount(type) === counted)) {
    const fix = counted ? 'Give a length of time, such as "10 minutes".' : "Give a count, such as 1000.";
    throw new KakehiError("refused", `\`lookback\` does not suit cursor column "${columns[0]?.name}". ${fix}`);
  }
  return columns;
}

/** Where a run starts: the saved value less the lookback. Undefined where that is no place at all. */
function startOf(saved: string, type: ColumnType, { lookback }: IncrementalConfig): string | undefined {
  if (isCount(type)) {
    const start = BigInt(saved) - BigInt(typeof lookback === "number" ? lookback : LOOKBACK_COUNT);
    // Below zero the number might not fit the column's type.
    return start >= 0 ? String(start) : undefined;
  }
  const ms = timeMs(saved) - (typeof lookback === "object" ? durationMs(lookback) : lookback === 0 ? 0 : LOOKBACK_MS);
  return /^\d{4}-[^B]*$/.test(saved) && ms > Date.parse("0001-01-02") ? timeText(ms, type) : undefined;
}

/**
 * A filter for the rows that may be new since `saved`. It takes ties, and rows with no cursor value at all, which
 * could be of any age.
 */
export function windowSql(
  columns: readonly MappedColumn[],
  saved: CursorValues,
  config: IncrementalConfig,
  operandOf: (column: MappedColumn) => Operand,
): string {
  const moved = columns.map((column) => {
    const { absent, atLeast } = operandOf(column);
    const last = saved[column.name];
    const start = last ? startOf(last, sortType(column), config) : undefined;
    return start === undefined ? `NOT (${absent})` : atLeast(start);
  });
  return [...moved, `(${columns.map((column) => operandOf(column).absent).join(" AND ")})`].join(" OR ");
}

/** No time zone is further ahead of UTC than this. */
const FURTHEST_ZONE_MS = 14 * 3_600_000;

/** Whether a saved value is later than the source's clock. It was read under a wrong one, and hides every change since. */
export function isCursorAhead({ reader }: Pairing, columns: readonly MappedColumn[], saved: CursorValues): boolean {
  return columns.some((column) => {
    const [type, value] = [sortType(column), saved[column.name]];
    const zoneMs = type.kind === "timestamptz" ? 0 : FURTHEST_ZONE_MS;
    return isTemporal(type) && value && isAhead(new Date(timeMs(value) - zoneMs), reader.now);
  });
}

/** A filter for the values of an operand that count. */
type Past = (operand: Operand) => string;

async function newestStored(
  { unit }: Pairing,
  column: MappedColumn,
  past: Past,
  rows: string,
): Promise<string | null | undefined> {
  const ours = storedOperand(unit.dialect, column);
  const most = `(SELECT max(${ours.value}) AS most FROM ${rows} WHERE ${past(ours)}) AS newest`;
  return (await unit.tx.query(`SELECT ${unit.dialect.hashing.text("most", column.type)} FROM ${most}`))[0]?.[0];
}

async function newestInSource({ feed }: Pairing, column: MappedColumn, past: Past): Promise<string | null> {
  const theirs = sourceOperand(feed.dialect, column);
  const newestFirst = `ORDER BY ${theirs.value} DESC LIMIT 1`;
  const [row] = await feed.values([{ ...column, type: sortType(column) }], past(theirs), newestFirst);
  return row?.[column.name] ?? null;
}

/**
 * The newest value of each cursor column that does not lie in the future. A row dated next year would otherwise
 * carry the cursor past every change until then. `read` is what follows FROM for the newest rows of the source, where the
 * warehouse has just been given them. It is asked where the source would have to scan its table.
 */
export async function readCursor(
  pairing: Pairing<IncrementalConfig>,
  columns: readonly MappedColumn[],
  read?: string,
): Promise<CursorValues> {
  const { job, unit, feed, reader } = pairing;
  const project = job.operation.config;
  const stated = project.sources[job.config.source]?.timezone;
  // Where the zone of zoneless times is a guess, the earlier of the two likely ones is the safe one.
  const zones = stated ? [stated] : [project.timezone, "UTC"];
  const values: CursorValues = {};
  for (const column of columns) {
    const type = sortType(column);
    const present = type.kind === "timestamptz" ? +reader.now : earliestWallClock(reader.now, zones);
    const past: Past = ({ value, literal }) =>
      isCount(type) ? `${value} IS NOT NULL` : `${value} <= ${literal(timeText(present, type))}`;
    const scans = !column.from.indexed || sourceOperand(feed.dialect, column).value !== column.from.sql;
    const asksWarehouse = read && scans && sameType(type, column.type) && !unit.draft;
    const stored = asksWarehouse ? await newestStored(pairing, column, past, read) : undefined;
    const newest = stored ?? (await newestInSource(pairing, column, past));
    // The source's newest value may be an erased key, which the state must not hold.
    const erased = feed.erased?.matchesText({ [column.name]: newest });
    values[column.name] = erased ? (pairing.state?.cursor?.[column.name] ?? null) : newest;
  }
  return values;
}
