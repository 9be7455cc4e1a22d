import type { RowDependents } from "../engines/warehouse.ts";
import type { Relation } from "../model/names.ts";
import type { Column } from "../model/types.ts";
import { comparesAsText, differsSql, type Fresh, type Gone, IS_NEW, keyInSql, sameKeySql } from "./diff/changes.ts";
import type { KeylessChanges } from "./diff/keyless.ts";
import type { Unit } from "./unit.ts";

/**
 * Writes the differences that were found for a table. A row that users' foreign keys or triggers depend on is never
 * deleted only to be inserted again.
 */
export class RowWriter {
  /** The name by which a statement on the table refers to it. Redshift allows the target no alias. */
  readonly alias: string;
  private readonly unit: Unit;
  private readonly target: Relation;
  private readonly table: string;
  private readonly columns: readonly Column[];
  private readonly key: readonly Column[];

  constructor(unit: Unit, target: Relation, columns: readonly Column[], key: readonly Column[]) {
    this.unit = unit;
    this.target = target;
    this.columns = columns;
    this.key = key;
    this.table = unit.sql(target);
    this.alias = unit.dialect.quote(target.name);
  }

  /** The columns that can differ between two rows with the same `key`. */
  private beside(key: readonly Column[]): Column[] {
    return this.columns.filter((column) => !key.includes(column) || comparesAsText(column.type));
  }

  updateSql(rows: string, filter: string, key = this.key, columns = this.beside(key)): string {
    const { unit } = this;
    const assignments = columns.map((column) => `${unit.names([column])} = ${unit.names([column], "kakehi_s")}`);
    return `UPDATE ${this.table} SET ${assignments.join(", ")} FROM ${rows} AS kakehi_s
      WHERE ${sameKeySql(unit, key, this.alias, "kakehi_s")} AND ${filter}`;
  }

  private async update(rows: string, key: readonly Column[], filter: string): Promise<void> {
    const { unit, target } = this;
    const columns = this.beside(key);
    if (columns.length === 0) return;
    if (!(unit.dialect.updatesByReinsert && (await unit.rowDependents(target))))
      return void (await unit.modify(target, this.updateSql(rows, filter, key)));
    // To set an indexed column, even to the value that it has, such an engine deletes the row and inserts it again.
    for (const column of columns) {
      const differs = differsSql(unit.dialect, column, "kakehi_s", this.alias);
      await unit.modify(target, this.updateSql(rows, `${filter} AND ${differs}`, key, [column]));
    }
  }

  private delete(filter: string): Promise<number> {
    return this.unit.modify(this.target, `DELETE FROM ${this.table} WHERE ${filter}`);
  }

  private insert(rows: string): Promise<number> {
    const names = this.unit.names(this.columns);
    return this.unit.tx.execute(`INSERT INTO ${this.table} (${names}) SELECT ${names} FROM ${rows}`);
  }

  async remove(gone: Gone): Promise<void> {
    for (const filter of gone.filters(this.alias)) await this.delete(filter);
  }

  async write(fresh: Fresh): Promise<void> {
    const { unit, target, key } = this;
    // Inserting again would lose the values of columns that the source does not fill.
    const reinsert =
      unit.dialect.updatesByReinsert &&
      fresh.updated > 0 &&
      (await unit.tx.columnsOf(target))?.length === this.columns.length &&
      !(await unit.rowDependents(target));
    if (reinsert) await this.delete(keyInSql(unit, key, this.alias, fresh.sql));
    else if (fresh.updated > 0) await this.update(fresh.sql, key, `kakehi_s.${IS_NEW} = 0`);
    if (reinsert || fresh.inserted > 0) await this.insert(reinsert ? fresh.sql : `${fresh.sql} WHERE ${IS_NEW} = 1`);
  }

  /** The sets of referenced columns, as far as the source fills them. */
  referencedKeys({ keys }: RowDependents): Column[][] {
    const { fold } = this.unit.dialect;
    const distinct = new Map(keys.map((names) => [JSON.stringify(names), names.map(fold)]));
    return [...distinct.values()].flatMap((names) => {
      const columns = this.columns.filter(({ name }) => names.includes(fold(name)));
      return columns.length === names.length ? [columns] : [];
    });
  }

  async writeKeyless(changes: KeylessChanges): Promise<void> {
    const { fresh, gone, copiesFilter, survivors } = changes;
    const dependents = gone.rows > 0 && (await this.unit.rowDependents(this.target));
    if (dependents) return this.writeKeylessInPlace(changes, dependents);
    if (gone.rows > 0) {
      await this.delete(copiesFilter);
      await this.insert(survivors);
    }
    if (fresh) await this.write(fresh);
  }

  /** A fresh row with the referenced columns of a gone one is that row, changed. Equal rows are told apart by address. */
  private async writeKeylessInPlace(changes: KeylessChanges, dependents: RowDependents): Promise<void> {
    const { unit, table } = this;
    const { fresh, gone, copiesFilter, hash } = changes;
    let rest = fresh?.sql;
    for (const key of rest ? this.referencedKeys(dependents) : []) {
      const going = `(SELECT ${unit.names(key)} FROM ${table} WHERE ${copiesFilter})`;
      // Of two fresh rows with one such key, the second is inserted, and the table's unique index refuses it.
      const paired = await unit.derive(
        `SELECT ${unit.names(this.columns)}, CASE WHEN ${keyInSql(unit, key, "f", going)}
           THEN row_number() OVER (PARTITION BY ${unit.identities(key, "f").join(", ")}) ELSE 0 END AS _kakehi_pair
         FROM ${rest} AS f`,
      );
      await this.update(paired.sql, key, "kakehi_s._kakehi_pair = 1");
      rest = `(SELECT * FROM ${paired.sql} WHERE _kakehi_pair <> 1)`;
    }
    const { rowAddress } = unit.dialect;
    const copies = `SELECT ${rowAddress} AS address, ${hash} AS hash, row_number() OVER (PARTITION BY ${hash}) AS nth
      FROM ${table} WHERE ${copiesFilter}`;
    await this.delete(
      `${rowAddress} IN (SELECT c.address FROM (${copies}) AS c
         JOIN ${gone.sql} AS g ON g._kakehi_hash = c.hash AND g._kakehi_copy = c.nth)`,
    );
    if (rest) await this.insert(`${rest} AS f`);
  }
}
