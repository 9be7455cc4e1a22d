import { randomBytes } from "node:crypto";
import type { Schemas } from "../config/load.ts";
import type {
  LoadOptions,
  NewColumn,
  Placement,
  RowDependents,
  Transaction,
  WarehouseDialect,
} from "../engines/warehouse.ts";
import { KakehiError } from "../errors.ts";
import type { Parts } from "../formats/part.ts";
import { fitName, type Relation, relationLabel } from "../model/names.ts";
import type { Column } from "../model/types.ts";
import type { Store } from "../state/store.ts";
import type { Rows } from "./feed.ts";

/** A table in the staging layer. */
export interface Staged {
  sql: string;
  rows: number;
}

function notOurs(relation: Relation): KakehiError {
  return new KakehiError(
    "refused",
    `${relationLabel(relation)} already exists, and kakehi did not make it for this table, so it is left alone. ` +
      "Take it over with `kakehi run --adopt`, or give the table another name in the config (with `from:` naming the source table).",
  );
}

/**
 * A unit of work: one transaction on one table, under that table's lease. Its staging tables are made and dropped
 * inside the transaction, so that no crash can leave one behind.
 */
export class Unit implements Store {
  readonly tx: Transaction;
  readonly dialect: WarehouseDialect;
  readonly schemas: Schemas;
  readonly draft: Store["draft"];
  readonly table: string;
  /** For the tables made from here on, staging too, so that a join between them stays on each node. */
  placement: Placement = {};
  private readonly scratch: string[] = [];

  constructor({ tx, dialect, schemas, draft }: Store, table: string) {
    this.tx = tx;
    this.dialect = dialect;
    this.schemas = schemas;
    this.draft = draft;
    this.table = table;
  }

  /** The table's object in the original or the history schema. */
  object(layer: "original" | "history", suffix = ""): Relation {
    return { schema: this.schemas[layer], name: fitName(this.table, suffix, this.dialect.maxIdentifierBytes) };
  }

  sql(relation: Relation): string {
    return this.dialect.relation(relation);
  }

  /** `"a", "b"`, or `alias."a", alias."b"`. */
  names(columns: readonly Column[], alias?: string): string {
    return columns.map(({ name }) => (alias ? `${alias}.` : "") + this.dialect.quote(name)).join(", ");
  }

  /** What to GROUP BY, so that the groups are those of equal keys. */
  identities(key: readonly Column[], alias?: string): string[] {
    return key.flatMap((column) => this.dialect.identity(this.names([column], alias), column.type));
  }

  async count(from: string): Promise<number> {
    return Number((await this.tx.query(`SELECT count(*) FROM ${from}`))[0]?.[0]);
  }

  async rowDependents(table: Relation): Promise<RowDependents | undefined> {
    return this.tx.rowDependents?.(table);
  }

  /** Runs a DELETE or an UPDATE of a table that users may have built on. Returns the number of rows that it wrote. */
  modify(table: Relation, sql: string): Promise<number> {
    return this.tx.modify?.(table, sql) ?? this.tx.execute(sql);
  }

  /** Refuses a name that something which kakehi did not make has taken. */
  async claim(relation: Relation): Promise<void> {
    if (!(await this.tx.columnsOf(relation))) return;
    throw notOurs(relation);
  }

  async create(relation: Relation, columns: readonly NewColumn[]): Promise<void> {
    await this.claim(relation);
    await this.tx.create(relation, columns, { placement: this.placement });
  }

  /** Returns the number of rows loaded. */
  async load(relation: Relation, columns: readonly Column[], parts: Rows, options?: LoadOptions): Promise<number> {
    const files = this.tx.loadParquet && parts.asParquet?.();
    for (const file of files ?? []) await this.tx.loadParquet?.(relation, columns, file);
    if (files) return files.reduce((sum, file) => sum + file.rows, 0);
    let rows = 0;
    async function* counted(): Parts {
      for await (const part of parts) {
        rows += part.rows;
        yield part;
      }
    }
    await this.tx.load(relation, columns, counted(), options);
    return rows;
  }

  private newScratch(): Relation {
    const relation = { schema: this.schemas.staging, name: `stage_${randomBytes(8).toString("hex")}` };
    this.scratch.push(this.sql(relation));
    return relation;
  }

  async stage(columns: readonly Column[], parts: Rows): Promise<Staged> {
    const relation = this.newScratch();
    await this.tx.create(relation, columns, { scratch: true, placement: { distkey: this.placement.distkey } });
    return { sql: this.sql(relation), rows: await this.load(relation, columns, parts, { fresh: true, analyze: true }) };
  }

  /** Stages the result of a SELECT. */
  async derive(select: string): Promise<Staged> {
    const relation = this.newScratch();
    return { sql: this.sql(relation), rows: await this.tx.createAs(relation, select) };
  }

  async dropScratch(): Promise<void> {
    const drops = this.scratch.splice(0).map((table) => `DROP TABLE ${table}`);
    if (drops.length > 0) await this.tx.execute(drops.join("; "));
  }
}
