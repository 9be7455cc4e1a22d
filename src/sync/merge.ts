import type { MappedColumn } from "../engines/source.ts";
import type { Counts } from "../events.ts";
import type { StoredColumn } from "../state/tables.ts";
import { alterTable } from "./alter.ts";
import { archiveRows } from "./archive.ts";
import { differsSql, type Fresh, findFresh, findGone, type Gone, keyInSql, type Shown } from "./diff/changes.ts";
import { findKeylessChanges, type KeylessChanges } from "./diff/keyless.ts";
import type { Sides, Suspects } from "./diff/suspects.ts";
import { guardShrink } from "./guards.ts";
import type { Pairing } from "./pairing.ts";
import type { Staged } from "./unit.ts";
import { RowWriter } from "./write.ts";

export type Merged = Pick<Counts, "inserted" | "updated" | "deleted" | "cursor_missed">;

/** Brings a table in line with suspects from its source. Only rows that differ are written. */
export class Merge {
  readonly sides: Sides;
  readonly counts: Merged = { inserted: 0, updated: 0, deleted: 0, cursor_missed: 0 };
  private readonly pairing: Pairing;
  private readonly deletes: "archive" | "drop" | "ignore";
  private readonly table: string;
  private readonly writer: RowWriter;

  constructor(pairing: Pairing, cursor: readonly MappedColumn[]) {
    const { job, unit, target, feed, shape, retained, state } = pairing;
    this.pairing = pairing;
    // Rows that left the source during a first load were never in the table, as far as a reader can tell.
    this.deletes = job.config.mode === "replace" || state?.loading ? "drop" : job.config.deletes;
    this.table = unit.sql(target);
    this.writer = new RowWriter(unit, target, shape.columns, shape.key);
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
    const direct = shown && !suspects.complete && unit.dialect.updateReturns && !(await unit.rowDependents(target));
    const rest = direct ? await this.updateMoved(suspects, shown) : suspects;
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

  /**
   * A row whose cursor has moved differs for certain. Updating those without comparing them first visits each of
   * their pages once, not twice. Returns the other suspects.
   */
  private async updateMoved(suspects: Suspects, shown: Shown): Promise<Suspects> {
    const { unit, key, cursor } = this.sides;
    const moved = cursor
      .filter((column) => !key.includes(column))
      .map((column) => differsSql(unit.dialect, column, "kakehi_s", this.writer.alias));
    if (moved.length === 0 || suspects.staged.rows === 0) return suspects;
    const update = this.writer.updateSql(suspects.staged.sql, `(${shown("kakehi_s")}) AND (${moved.join(" OR ")})`);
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
    // Rows without a key can go even where they are meant to stay, when others take their cursor value.
    if (this.deletes !== "archive" && !(this.sides.keepGone && this.sides.key.length === 0)) return;
    const copied = columns.filter(({ excluded }) => !excluded);
    pairing.archive = await archiveRows(pairing.unit, rows, copied, pairing.archive, pairing.now);
  }

  private async remove(gone: Gone | undefined, staged: number): Promise<void> {
    if (!gone) return;
    const { shape } = this.pairing;
    await this.guard(gone.rows - gone.doubled, staged);
    const asStored = (column: StoredColumn): StoredColumn => ({
      ...column,
      type: shape.reset.find(({ name }) => name === column.name)?.was ?? column.type,
    });
    await this.archive(gone.sql, shape.stored.map(asStored));
    await this.writer.remove(gone);
    this.counts.deleted += gone.rows;
  }

  private async write(fresh: Fresh | undefined): Promise<void> {
    if (!fresh) return;
    await this.writer.write(fresh);
    this.count(fresh);
  }

  private count(fresh: Fresh): void {
    this.counts.inserted += fresh.inserted;
    this.counts.updated += fresh.updated;
    this.counts.cursor_missed += fresh.missed;
  }

  private async writeKeyless(changes: KeylessChanges | undefined): Promise<void> {
    if (!changes) return;
    const { fresh, gone } = changes;
    const { shape } = this.pairing;
    if (gone.rows > 0) {
      await this.guard(gone.rows - (fresh?.rows ?? 0), 0);
      // A new column makes every row differ from its former self, and none of them has left the source for that.
      const reshaped = shape.added.length + shape.reset.length > 0;
      await this.archive(reshaped ? `${gone.sql} WHERE _kakehi_replaced = 0` : gone.sql, shape.stored);
    }
    await this.writer.writeKeyless(changes);
    this.counts.deleted += gone.rows;
    if (fresh) this.count(fresh);
  }
}
