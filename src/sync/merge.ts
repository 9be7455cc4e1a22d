import type { MappedColumn } from "../engines/source.ts";
import type { Counts } from "../events.ts";
import type { StoredColumn } from "../state/tables.ts";
import { alterTable } from "./alter.ts";
import { archiveRows } from "./archive.ts";
import {
  comparesAsText,
  differsSql,
  type Fresh,
  findFresh,
  findGone,
  type Gone,
  IS_NEW,
  keyInSql,
  type Shown,
  sameKeySql,
} from "./diff/changes.ts";
import { findKeylessChanges, type KeylessChanges } from "./diff/keyless.ts";
import type { Sides, Suspects } from "./diff/suspects.ts";
import { guardShrink } from "./guards.ts";
import type { Pairing } from "./pairing.ts";
import type { Staged } from "./unit.ts";

export type Merged = Pick<Counts, "inserted" | "updated" | "deleted" | "cursor_missed">;

/** Brings a table in line with suspects from its source. Only rows that differ are written. */
export class Merge {
  readonly sides: Sides;
  readonly counts: Merged = { inserted: 0, updated: 0, deleted: 0, cursor_missed: 0 };
  private readonly pairing: Pairing;
  private readonly deletes: "archive" | "drop" | "ignore";
  private readonly table: string;
  /** The name by which a statement on the table refers to it. Redshift allows the target no alias. */
  private readonly alias: string;

  constructor(pairing: Pairing, cursor: readonly MappedColumn[]) {
    const { job, unit, target, feed, shape, retained, state } = pairing;
    this.pairing = pairing;
    // Rows that left the source during a first load were never in the table, as far as a reader can tell.
    this.deletes = job.config.mode === "replace" || state?.loading ? "drop" : job.config.deletes;
    this.table = unit.sql(target);
    this.alias = unit.dialect.quote(target.name);
    const keepGone = this.deletes === "ignore";
    this.sides = { unit, feed, stored: this.table, expected: retained, key: shape.key, cursor, keepGone };
  }

  /** The table's rows after what has been merged. */
  get rows(): number {
    return (this.pairing.state?.rows ?? 0) + this.counts.inserted - this.counts.deleted;
  }

  async apply(suspects: Suspects, shown?: Shown): Promise<void> {
    const { unit, target, shape } = this.pairing;
    if (shape.key.length === 0) {
      await alterTable(unit, target, { reset: shape.reset });
      return this.writeKeyless(await findKeylessChanges(this.sides, suspects, shown));
    }
    const gone = await findGone(this.sides, suspects);
    await this.remove(gone, suspects.staged.rows);
    // Only now, so that the archived rows still had their old values.
    await alterTable(unit, target, { reset: shape.reset });
    const rest =
      shown && !suspects.complete && unit.dialect.updateReturns ? await this.updateMoved(suspects, shown) : suspects;
    await this.write(await findFresh(this.sides, rest, gone, { shown }));
  }

  /** What `apply` would do, with nothing written yet. `mend` does it. */
  async compare(suspects: Suspects): Promise<{ gone?: Staged & Partial<Gone>; fresh?: Fresh; mend(): Promise<void> }> {
    if (this.sides.key.length === 0) {
      const changes = await findKeylessChanges(this.sides, suspects);
      return { ...changes, mend: () => this.writeKeyless(changes) };
    }
    const gone = await findGone(this.sides, suspects);
    const fresh = await findFresh(this.sides, suspects, gone);
    return { gone, fresh, mend: () => this.remove(gone, suspects.staged.rows).then(() => this.write(fresh)) };
  }

  private updateSql(rows: string, filter: string): string {
    const { unit, shape } = this.pairing;
    const columns = shape.columns.filter((column) => !shape.key.includes(column) || comparesAsText(column.type));
    const assignments = columns.map((column) => `${unit.names([column])} = ${unit.names([column], "kakehi_s")}`);
    return `UPDATE ${this.table} SET ${assignments.join(", ")} FROM ${rows} AS kakehi_s
      WHERE ${sameKeySql(unit, shape.key, this.alias, "kakehi_s")} AND ${filter}`;
  }

  /**
   * A row whose cursor has moved differs for certain. Updating those without comparing them first visits each of
   * their pages once, not twice. Returns the other suspects.
   */
  private async updateMoved(suspects: Suspects, shown: Shown): Promise<Suspects> {
    const { unit, key, cursor } = this.sides;
    const moved = cursor
      .filter((column) => !key.includes(column))
      .map((column) => differsSql(unit.dialect, column, "kakehi_s", this.alias));
    if (moved.length === 0 || suspects.staged.rows === 0) return suspects;
    const update = this.updateSql(suspects.staged.sql, `(${shown("kakehi_s")}) AND (${moved.join(" OR ")})`);
    const staged = await unit.derive(
      `WITH updated AS (${update} RETURNING ${unit.names(key, "kakehi_s")})
       SELECT * FROM ${suspects.staged.sql} AS r WHERE NOT ${keyInSql(unit, key, "r", "updated")}`,
    );
    this.counts.updated += suspects.staged.rows - staged.rows;
    return { ...suspects, staged };
  }

  private async guard(removed: number, added: number): Promise<void> {
    const { unit, job } = this.pairing;
    // A plan does not know how many rows would go.
    if (job.options.allowShrink || removed <= 0 || job.script) return;
    const before = await unit.count(this.table);
    guardShrink(before, removed, before - removed + added, job.config.max_shrink);
  }

  private async archive(rows: string, columns: readonly StoredColumn[]): Promise<void> {
    const { pairing } = this;
    if (this.deletes !== "archive") return;
    const copied = columns.filter(({ excluded }) => !excluded);
    pairing.archive = await archiveRows(pairing.unit, rows, copied, pairing.archive, pairing.now);
  }

  private async remove(gone: Gone | undefined, staged: number): Promise<void> {
    if (!gone) return;
    const { unit, shape } = this.pairing;
    await this.guard(gone.rows - gone.doubled, staged);
    const asStored = (column: StoredColumn): StoredColumn => ({
      ...column,
      type: shape.reset.find(({ name }) => name === column.name)?.was ?? column.type,
    });
    await this.archive(gone.sql, shape.stored.map(asStored));
    for (const filter of gone.filters(this.alias)) await unit.tx.execute(`DELETE FROM ${this.table} WHERE ${filter}`);
    this.counts.deleted += gone.rows;
  }

  private insert(rows: string): Promise<number> {
    const { unit, shape } = this.pairing;
    const names = unit.names(shape.columns);
    return unit.tx.execute(`INSERT INTO ${this.table} (${names}) SELECT ${names} FROM ${rows}`);
  }

  private async write(fresh: Fresh | undefined): Promise<void> {
    if (!fresh) return;
    const { unit, target, shape } = this.pairing;
    // Inserting again would lose the values of columns that the source does not fill.
    const reinsert =
      unit.dialect.updatesByReinsert &&
      fresh.updated > 0 &&
      (await unit.tx.columnsOf(target))?.length === shape.columns.length;
    if (reinsert)
      await unit.tx.execute(`DELETE FROM ${this.table} WHERE ${keyInSql(unit, shape.key, this.alias, fresh.sql)}`);
    else if (fresh.updated > 0) await unit.tx.execute(this.updateSql(fresh.sql, `kakehi_s.${IS_NEW} = 0`));
    if (reinsert || fresh.inserted > 0) await this.insert(reinsert ? fresh.sql : `${fresh.sql} WHERE ${IS_NEW} = 1`);
    this.counts.inserted += fresh.inserted;
    this.counts.updated += fresh.updated;
    this.counts.cursor_missed += fresh.missed;
  }

  private async writeKeyless(changes: KeylessChanges | undefined): Promise<void> {
    if (!changes) return;
    const { fresh, gone, copiesFilter, survivors } = changes;
    const { unit, shape } = this.pairing;
    if (gone.rows > 0) {
      await this.guard(gone.rows - (fresh?.rows ?? 0), 0);
      // A new column makes every row differ from its former self, and none of them has left the source for that.
      const reshaped = shape.added.length + shape.reset.length > 0;
      await this.archive(reshaped ? `${gone.sql} WHERE _kakehi_replaced = 0` : gone.sql, shape.stored);
      await unit.tx.execute(`DELETE FROM ${this.table} WHERE ${copiesFilter}`);
      await this.insert(survivors);
      this.counts.deleted += gone.rows;
    }
    await this.write(fresh);
  }
}
