import { type Relation, relationLabel } from "../../model/names.ts";
import { quoteName, quoteText } from "../dialect.ts";
import type { Partitions } from "../partitions.ts";
import type { NewColumn, Transaction } from "../warehouse.ts";
import { viewsReading } from "./dependents.ts";
import { qualified, typeName } from "./dialect.ts";

/** A filter for the parents of a family, as `p`. */
const inFamily = ({ schema, name }: Relation): string =>
  `p.relkind = 'p' AND p.relnamespace = to_regnamespace(${quoteText(quoteName(schema))})
   AND left(p.relname, -8) = ${quoteText(name.slice(0, -8))}`;

/** The planner opens only the partitions that a query needs. Of a UNION ALL it locks and plans every branch. */
export class PostgresPartitions implements Partitions {
  private readonly tx: Transaction;

  constructor(tx: Transaction) {
    this.tx = tx;
  }

  async list(family: Relation): Promise<Map<string, Relation>> {
    const rows = await this.tx.query(
      `SELECT n.nspname, c.relname, p.relname FROM pg_class p JOIN pg_inherits ON inhparent = p.oid
       JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ${inFamily(family)}`,
    );
    return new Map(
      rows.map(([schema, name, parent]) => [
        relationLabel({ schema, name } as Relation),
        { ...family, name: parent as string },
      ]),
    );
  }

  async attachable(schemas: readonly string[]): Promise<Map<string, string>> {
    const rows = await this.tx.query(
      `SELECT n.nspname, c.relname,
         string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), attcollation, attnotnull), ', ' ORDER BY attname)
       FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
       JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
       WHERE n.nspname IN (${schemas.map(quoteText).join(", ")}) AND c.relkind = 'r' AND NOT c.relispartition
         AND c.reloftype = 0 AND NOT c.relhassubclass AND NOT c.relhastriggers AND NOT c.relrowsecurity
         AND pg_has_role(c.relowner, 'USAGE') AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
       GROUP BY 1, 2 HAVING max(attnum) < 1590 AND NOT bool_or(attname IN ('_slot', '_captured_at') OR attidentity <> ''
         OR coalesce(to_jsonb(a) ->> 'attgenerated', '') <> '')`,
    );
    return new Map(rows.map(([schema, name, form]) => [relationLabel({ schema, name } as Relation), form as string]));
  }

  attach(table: Relation, parent: Relation, constants: readonly NewColumn[]): Promise<void> {
    const [key] = constants as [NewColumn];
    // A constant default is kept in the catalog, so no row is rewritten.
    const added = constants.map(
      ({ name, type, fallback }) => `ADD ${quoteName(name)} ${typeName(type)} DEFAULT ${fallback}`,
    );
    return this.tx.alter(
      `ALTER TABLE ${qualified(table)} ${added.join(", ")};
       CREATE TABLE IF NOT EXISTS ${qualified(parent)} (LIKE ${qualified(table)}) PARTITION BY LIST (${quoteName(key.name)});
       ALTER TABLE ${qualified(parent)} ATTACH PARTITION ${qualified(table)} FOR VALUES IN (${key.fallback})`,
    );
  }

  detach(table: Relation, parent: Relation, constants: readonly NewColumn[]): Promise<void> {
    return this.tx.alter(
      `ALTER TABLE ${qualified(parent)} DETACH PARTITION ${qualified(table)};
       ALTER TABLE ${qualified(table)} ${constants.map(({ name }) => `DROP ${quoteName(name)}`).join(", ")}`,
    );
  }

  async dropEmpty(family: Relation): Promise<void> {
    const empty = await this.tx.query(
      `SELECT p.relname FROM pg_class p WHERE ${inFamily(family)}
       AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = p.oid) AND NOT EXISTS (${viewsReading("p.oid")})`,
    );
    for (const [name] of empty) await this.tx.alter(`DROP TABLE ${qualified({ ...family, name: name as string })}`);
  }
}
