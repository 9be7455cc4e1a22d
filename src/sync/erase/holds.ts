import { createHmac, randomBytes } from "node:crypto";
import type { TableConfig } from "../../config/tables.ts";
import type { MappedColumn } from "../../engines/source.ts";
import { KakehiError } from "../../errors.ts";
import { plainTextOf, type RowValues, withoutRows } from "../../formats/filter.ts";
import type { TextRow } from "../../formats/misfit.ts";
import type { Part } from "../../formats/part.ts";
import { foldText } from "../../model/collation.ts";
import { findNamed, looseName } from "../../model/names.ts";
import { placeBetween } from "../../model/renames.ts";
import type { HeldColumn, Hold } from "../../state/holds.ts";
import type { TableState } from "../../state/tables.ts";

export const UNFINISHED_ERASE = "an `erase` has not finished, so its rows may still be in the warehouse. Run it again.";

/**
 * Whether a read can show that erased rows have left the source. A file can be sent again, a query may only hide them,
 * and a comparison does not meet a row that is still on both sides.
 */
export const mayLiftHolds = ({ files, query }: TableConfig, state: TableState | undefined): boolean =>
  !files && !query && !state?.erasing;

const PREFIX_DIGITS = 5;

/** 20 bits of FNV-1a. A hold's hash starts with these, which spares nearly every row the slow HMAC. */
function prefixOf(text: string, seed: number): number {
  let hash = seed;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x100_0193);
  return (hash ^ (hash >>> 20)) & 0xf_ffff;
}

const seedOf = (salt: string): number => Number.parseInt(salt.slice(0, 7), 16);

/** Stored holds depend on this and on `textOf`: never change them. */
const hashOf = (text: string, salt: string): string =>
  prefixOf(text, seedOf(salt)).toString(16).padStart(PREFIX_DIGITS, "0") +
  createHmac("sha256", salt).update(text).digest("hex");

/** One text for a row's values in `columns`. Undefined where one is NULL. */
function textOf(columns: readonly HeldColumn[], value: RowValues): string | undefined {
  let text = "";
  for (let index = 0; index < columns.length; index++) {
    const own = value(index);
    if (own === undefined) return undefined;
    text += `${foldText(own, (columns[index] as HeldColumn).collation)}\0`;
  }
  return text;
}

/** A hold on the rows with these plain texts. It shares the salt of the table's `others`, so a row is hashed once. */
export function holdOn(columns: HeldColumn[], texts: readonly string[], others: readonly Hold[]): Hold {
  const salt = others[0]?.salt ?? randomBytes(16).toString("hex");
  const names = columns.map(({ name }) => name).join("\0");
  // Equal values in two columns must not give equal hashes.
  return {
    columns,
    salt,
    hash: `${hashOf(textOf(columns, (index) => texts[index]) as string, salt)}${hashOf(names, salt).slice(-8)}`,
  };
}

/** Where a hold's column is among those that are read. */
export function placeOf({ name, from = name, ...neighbours }: HeldColumn, columns: readonly MappedColumn[]): number {
  const found =
    findNamed(columns, from, (column) => column.from.name, looseName) ??
    findNamed(columns, name, (column) => column.name, looseName);
  return found
    ? columns.indexOf(found)
    : placeBetween(
        neighbours,
        columns.map((column) => column.name),
      );
}

/** The holds that look at the same columns with the same salt. */
interface Group {
  columns: HeldColumn[];
  places: number[];
  salt: string;
  seed: number;
  byPrefix: Map<number, Hold[]>;
}

/** Takes the rows that have been erased out of parts, before they are written anywhere. */
export class HoldFilter {
  readonly holds: readonly Hold[];
  /** Those whose rows it has met. */
  readonly met = new Set<Hold>();
  private readonly columns: readonly MappedColumn[];
  private readonly groups: Group[];

  /** The holds' columns are looked for among `all`. Parts have `columns`, which may be fewer. */
  constructor(holds: readonly Hold[], all: readonly MappedColumn[], columns = all) {
    this.holds = holds;
    this.columns = columns;
    const groups = new Map<string, Group>();
    for (const hold of holds) {
      const [id, prefix] = [JSON.stringify([hold.salt, hold.columns]), hold.hash.slice(0, PREFIX_DIGITS)];
      const group = groups.get(id) ?? this.groupFor(hold, all);
      groups.set(id, group);
      const number = Number.parseInt(prefix, 16);
      group.byPrefix.set(number, [...(group.byPrefix.get(number) ?? []), hold]);
    }
    this.groups = [...groups.values()];
  }

  private groupFor({ columns, salt }: Hold, all: readonly MappedColumn[]): Group {
    const places = columns.map((column) => this.columns.indexOf(all[placeOf(column, all)] as MappedColumn));
    const lost = columns[places.indexOf(-1)];
    if (!lost) return { columns, places, salt, seed: seedOf(salt), byPrefix: new Map() };
    throw new KakehiError(
      "refused",
      `erased rows are known by column "${lost.name}", which is no longer read, so they would come back. If it has ` +
        `been renamed, say so with \`columns: { NEW: { name: ${lost.name} } }\`. Otherwise delete those rows in the ` +
        "source, and run `kakehi erase --table TABLE --release --yes`.",
    );
  }

  /** The columns that any hold looks at. */
  get needed(): MappedColumn[] {
    return this.columns.filter((_, index) => this.groups.some(({ places }) => places.includes(index)));
  }

  private readonly matches = (row: RowValues): boolean => {
    let found = false;
    for (const { columns, places, salt, seed, byPrefix } of this.groups) {
      const text = textOf(columns, (index) => row(places[index] as number));
      const candidates = text === undefined ? undefined : byPrefix.get(prefixOf(text, seed));
      if (!candidates) continue;
      const hash = hashOf(text as string, salt);
      for (const hold of candidates.filter((each) => each.hash.startsWith(hash))) {
        this.met.add(hold);
        found = true;
      }
    }
    return found;
  };

  apply(part: Part): Part {
    return withoutRows(part, this.columns, this.matches);
  }

  /** Whether a row that is known only by some values, as text, is held. */
  matchesText(row: TextRow): boolean {
    return this.matches((index) => {
      const { name, type } = this.columns[index] as MappedColumn;
      const value = row[name] ?? undefined;
      return value === undefined ? undefined : (plainTextOf(value, type) ?? value);
    });
  }
}
