import type { Schemas } from "../config/load.ts";
import { whereClause } from "../engines/dialect.ts";
import { createTableSql, type Transaction, type WarehouseDialect } from "../engines/warehouse.ts";
import { timeMs, timeText } from "../model/clock.ts";
import type { Relation } from "../model/names.ts";
import { type Column, TEXT } from "../model/types.ts";
import type { Draft } from "./draft.ts";

/** A transaction on a warehouse that has kakehi's schemas. */
export interface Store {
  tx: Transaction;
  dialect: WarehouseDialect;
  schemas: Schemas;
  /** Set where nothing is really written, as in `plan`. */
  draft?: Draft;
}

interface Values {
  text: string;
  int64: number;
  float64: number;
  timestamptz: Date;
  /** Kept as text, which every warehouse has. */
  json: unknown;
}

type Fields = Record<string, keyof Values>;

/** A row of a state table. NULL is undefined. */
export type StateRow<F extends Fields> = { [Name in keyof F]?: Values[F[Name]] };

const READERS: { [Kind in keyof Values]: (text: string) => Values[Kind] } = {
  text: String,
  int64: Number,
  float64: Number,
  timestamptz: (text) => new Date(timeMs(text)),
  json: JSON.parse,
};

/**
 * A table of the state schema. Each row belongs to one original schema, so that projects can share a warehouse.
 * It declares no key: Redshift would not enforce one, and a table's rows are only written under its lease.
 */
export class StateTable<F extends Fields> {
  readonly name: string;
  private readonly fields: F & { schema_name: "text" };

  constructor(name: string, fields: F) {
    this.name = name;
    this.fields = { schema_name: "text", ...fields };
  }

  get columns(): Column[] {
    return Object.entries(this.fields).map(([name, kind]) => ({ name, type: kind === "json" ? TEXT : { kind } }));
  }

  relation({ schemas }: Store): Relation {
    return { schema: schemas.state, name: this.name };
  }

  sql(store: Store): string {
    return store.dialect.relation(this.relation(store));
  }

  createSql(store: Store): string {
    return createTableSql(store.dialect, this.relation(store), this.columns);
  }

  /** Each given field and its value, as SQL. */
  private pairs({ dialect, schemas }: Store, row: StateRow<F>): [string, string][] {
    return Object.entries({ schema_name: schemas.original, ...row }).map(([name, value]) => {
      const kind = this.fields[name] as keyof Values;
      const text =
        kind === "json" ? JSON.stringify(value) : value instanceof Date ? timeText(+value, { kind }) : String(value);
      const type = kind === "json" ? TEXT : { kind };
      return [dialect.quote(name), value === undefined ? "NULL" : dialect.literal(text.replaceAll("\0", ""), type)];
    });
  }

  /** A WHERE clause for the rows that have these values. */
  where(store: Store, match: StateRow<F>, also?: string): string {
    return whereClause([...this.pairs(store, match).map((pair) => pair.join(" = ")), also]);
  }

  async select(store: Store, match: StateRow<F>, also?: string): Promise<StateRow<F>[]> {
    const stored = await this.read(store, this.sql(store) + this.where(store, match, also));
    return store.draft?.over(this.name, match, stored) ?? stored;
  }

  /** Rows with this table's columns. `from` is what follows FROM. */
  async read(store: Store, from: string, without: (keyof F)[] = []): Promise<StateRow<F>[]> {
    const fields = Object.entries(this.fields).filter(([name]) => !without.includes(name));
    const names = fields.map(([name]) => store.dialect.quote(name)).join(", ");
    const rows = await store.tx.query(`SELECT ${names} FROM ${from}`);
    return rows.map(
      (row) =>
        Object.fromEntries(
          fields.map(([name, kind], index) => [name, row[index] == null ? undefined : READERS[kind](row[index])]),
        ) as StateRow<F>,
    );
  }

  /** The rows must give the same fields, in the same order. */
  async insert(store: Store, ...rows: StateRow<F>[]): Promise<void> {
    const lists = rows.map((row) => this.pairs(store, row));
    const names = lists[0]?.map(([name]) => name).join(", ");
    const tuples = lists.map((pairs) => `(${pairs.map(([, value]) => value).join(", ")})`);
    if (names) await store.tx.execute(`INSERT INTO ${this.sql(store)} (${names}) VALUES ${tuples.join(", ")}`);
  }

  update(store: Store, match: StateRow<F>, values: StateRow<F>, also?: string): Promise<number> {
    const assignments = this.pairs(store, values).map((pair) => pair.join(" = "));
    return store.tx.execute(
      `UPDATE ${this.sql(store)} SET ${assignments.slice(1).join(", ")}${this.where(store, match, also)}`,
    );
  }

  async put(store: Store, match: StateRow<F>, values: StateRow<F>, isNew = false): Promise<void> {
    const updated = isNew ? 0 : await this.update(store, match, values);
    if ((store.draft ? (await this.select(store, match)).length : updated) === 0)
      await this.insert(store, { ...match, ...values });
    store.draft?.put(this.name, match, values);
  }

  async delete(store: Store, match: StateRow<F>, also?: string): Promise<void> {
    await store.tx.execute(`DELETE FROM ${this.sql(store)}${this.where(store, match, also)}`);
  }
}
