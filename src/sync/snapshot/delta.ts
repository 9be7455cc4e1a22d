import { balanced } from "../../engines/dialect.ts";
import type { Relation } from "../../model/names.ts";
import type { Slot } from "../../model/slots.ts";
import type { Column } from "../../model/types.ts";
import { alterTable } from "../alter.ts";
import { findFresh, findGone, keyInSql } from "../diff/changes.ts";
import { findSuspects, type Sides, suspectAll } from "../diff/suspects.ts";
import { dropStoredColumn } from "../drop/stored.ts";
import type { Feed } from "../feed.ts";
import { guardKeys } from "../guards.ts";
import { rekeyedCounts } from "../key-change.ts";
import { isReshaped, type Shape } from "../shape.ts";
import type { Unit } from "../unit.ts";
import {
  entrySql,
  type History,
  type Layout,
  MOST_BRANCHES,
  passedOver,
  slotSql,
  slotsSql,
  slotType,
  type Written,
} from "./layout.ts";

/** The end of a version that is still current. A plain value keeps the view's join a simple range. */
const OPEN_END: Slot = "9999-12-31";

/** A day's changes touch most buckets of the usual size, and listing those costs more than smaller buckets do. */
const BUCKET_ROWS = 24;

export const versionsTable = (unit: Unit): Relation => unit.object("history", "__versions");

/** Writes one capture into the versions. It may lie after, between or on top of the kept slots. */
class SlotWriter {
  private readonly history: History;
  private readonly shape: Shape;
  private readonly feed: Feed;
  private readonly table: string;
  /** The slot and the next kept one, as SQL: the capture holds from the first until the second. */
  private readonly from: string;
  private readonly to: string;
  private readonly isNewest: boolean;
  private readonly covers: string;

  constructor(history: History, slot: Slot, shape: Shape, feed: Feed) {
    const next = history.kept.find((entry) => entry.slot > slot);
    this.history = history;
    this.shape = shape;
    this.feed = feed;
    this.table = history.unit.sql(versionsTable(history.unit));
    this.from = slotSql(history, slot);
    this.to = slotSql(history, next?.slot ?? OPEN_END);
    this.isNewest = !next;
    this.covers = `_valid_from <= ${this.from} AND _valid_to > ${this.from}`;
  }

  private insert(columns: readonly Column[], from: string, to: string, rows: string): Promise<number> {
    const { unit } = this.history;
    const names = unit.names(columns);
    return unit.tx.execute(
      `INSERT INTO ${this.table} (${names}, _valid_from, _valid_to) SELECT ${names}, ${from}, ${to} FROM ${rows}`,
    );
  }

  async writeBaseline(): Promise<Omit<Written, "columns">> {
    const { unit, every } = this.history;
    const { columns, stored, key } = this.shape;
    // With defaults for the two columns that the source lacks, the rows need not pass through staging.
    const validity = Object.entries({ _valid_from: this.from, _valid_to: this.to }).map(([name, fallback]) => ({
      name,
      type: slotType(every),
      fallback,
    }));
    await unit.create(versionsTable(unit), [...stored, ...validity]);
    const rows = await unit.load(versionsTable(unit), columns, this.feed.rows(), { fresh: true });
    await guardKeys(unit, this.table, key, this.feed.table);
    return { rows, inserted: rows };
  }

  /** Expired slots leave versions that start or end between two kept ones. Those edges move up to the later one. */
  private async alignEdges(): Promise<void> {
    for (const edge of ["_valid_from", "_valid_to"]) {
      await this.history.unit.tx.execute(
        `UPDATE ${this.table} SET ${edge} = ${this.to} WHERE ${edge} > ${this.from} AND ${edge} < ${this.to}`,
      );
    }
  }

  /** Cuts this slot out of the versions that `filter` finds. What they say of later slots stays true. */
  private async close(filter: string): Promise<void> {
    const found = `${this.covers} AND ${filter}`;
    if (!this.isNewest)
      await this.insert(
        this.shape.stored,
        this.to,
        "_valid_to",
        `${this.table} WHERE ${found} AND _valid_to > ${this.to}`,
      );
    await this.history.unit.tx.execute(`UPDATE ${this.table} SET _valid_to = ${this.from} WHERE ${found}`);
  }

  async writeChanges(slot: Slot): Promise<Omit<Written, "columns">> {
    const { shape, feed } = this;
    const { unit, kept } = this.history;
    const stored = `(SELECT ${unit.names(shape.stored)} FROM ${this.table} WHERE ${this.covers})`;
    const sides: Sides = { unit, feed, stored, key: shape.key, cursor: [], keepGone: false };
    const absent = shape.stored.filter((column) => column.dropped);
    const newest = kept.at(-1);
    // Hashes cover the columns that are read, so they say nothing of one that the last capture had and this one lacks.
    const comparable =
      !isReshaped(shape) &&
      !absent.some(({ name }) => !this.isNewest || newest?.columns.some((had) => had.name === name));
    const suspects = await (comparable
      ? findSuspects(sides, { rows: newest?.rows ?? 0, bucketRows: BUCKET_ROWS })
      : suspectAll(sides));
    await alterTable(unit, versionsTable(unit), shape);
    if (!this.isNewest) await this.alignEdges();

    const gone = suspects && (await findGone(sides, suspects));
    const fresh = suspects && (await findFresh(sides, suspects, gone, { absent }));
    const alias = unit.dialect.quote(versionsTable(unit).name);
    for (const filter of gone?.filters(alias) ?? []) await this.close(filter);
    if (fresh?.updated) await this.close(keyInSql(unit, shape.key, alias, fresh.sql));
    if (fresh) await this.insert(shape.columns, this.from, this.to, fresh.sql);
    if (!this.isNewest || newest?.slot === slot)
      await unit.modify(versionsTable(unit), `DELETE FROM ${this.table} WHERE _valid_from >= _valid_to`);
    const rows = await unit.count(`${this.table} WHERE ${this.covers}`);
    // Versions from before a column was read have no value in it, so none can be matched by a key that is new.
    if (shape.key.some(({ name }) => !newest?.columns.some((had) => had.name === name)))
      return { rows, ...rekeyedCounts(gone?.rows ?? 0, rows) };
    return { rows, inserted: fresh?.inserted, updated: fresh?.updated, deleted: gone?.rows };
  }
}

/** What a view gives of each version, beside the slot `l`. */
const selectSql = ({ unit, columns }: History): string =>
  `SELECT l.slot AS _slot, l.captured_at AS _captured_at, ${unit.names(columns, "v")}`;

function joinSql(history: History, slots: string): string {
  const versions = history.unit.sql(versionsTable(history.unit));
  return `${selectSql(history)} FROM (${slots}) AS l JOIN ${versions} AS v ON v._valid_from <= l.slot AND l.slot < v._valid_to`;
}

/** The ledger still has the last word, so that a reader never sees a slot that is newer than the rows it sees. */
function branchesSql(history: History): string {
  const { unit, columns, kept } = history;
  const recent = kept.slice(-MOST_BRANCHES);
  const branches = recent.map((entry) => {
    const slot = slotSql(history, entry.slot);
    return `SELECT ${entrySql(history, entry)}, ${unit.names(columns)} FROM ${unit.sql(versionsTable(unit))}
      WHERE _valid_from <= ${slot} AND _valid_to > ${slot}`;
  });
  const older =
    recent.length < kept.length ? `\nUNION ALL ${joinSql(history, slotsSql(history, recent[0]?.slot))}` : "";
  return `SELECT * FROM (${balanced("\nUNION ALL ", branches)}) AS u
    WHERE _slot = ANY (ARRAY(SELECT slot FROM (${slotsSql(history)}) AS l))${older}`;
}

/** One table of row versions, each valid for a range of slots. */
export const delta: Layout = {
  async lost({ unit, kept }) {
    return kept.length > 0 && !(await unit.tx.columnsOf(versionsTable(unit))) ? [...kept] : [];
  },

  async write(history, slot, shape, feed) {
    const writer = new SlotWriter(history, slot, shape, feed);
    const written = await (history.kept.length === 0 ? writer.writeBaseline() : writer.writeChanges(slot));
    return { ...written, columns: shape.columns.map(({ name, type }) => ({ name, type })) };
  },

  async views(history) {
    const { unit } = history;
    const future = passedOver(history);
    const newest = `${slotsSql(history, future)} ORDER BY 1 DESC LIMIT 1`;
    return {
      all: unit.dialect.slowRangeJoins ? branchesSql(history) : joinSql(history, slotsSql(history)),
      latest: future
        ? joinSql(history, newest)
        : `${selectSql(history)} FROM (${newest}) AS l CROSS JOIN ${unit.sql(versionsTable(unit))} AS v
        WHERE v._valid_to = ${slotSql(history, OPEN_END)}`,
    };
  },

  tablePerSlot: false,

  selects: (history) => [joinSql(history, slotsSql(history))],

  blocked: async () => undefined,

  /**
   * A version that no kept slot falls in goes. The others stay as they are, so the oldest kept slot becomes the
   * baseline without a row being rewritten.
   */
  async remove(history, expired) {
    const { unit, kept } = history;
    let next = 0;
    const gaps = new Set(
      expired.map(({ slot }) => {
        while ((kept[next]?.slot ?? OPEN_END) < slot) next++;
        const [before, after] = [kept[next - 1], kept[next]].map((entry) => entry && slotSql(history, entry.slot));
        return `(${before ? `_valid_from > ${before} AND ` : ""}_valid_to <= ${after})`;
      }),
    );
    await unit.modify(
      versionsTable(unit),
      `DELETE FROM ${unit.sql(versionsTable(unit))} WHERE ${balanced(" OR ", [...gaps])}`,
    );
  },

  async erase({ unit }, _, filter) {
    await unit.tx.execute(`DELETE FROM ${unit.sql(versionsTable(unit))} WHERE ${filter(unit.dialect.quote)}`);
  },

  async dropColumn({ unit }, _, name) {
    return dropStoredColumn(unit, versionsTable(unit), name);
  },
};
