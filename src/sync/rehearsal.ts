import type { Schemas } from "../config/load.ts";
import { whereClause } from "../engines/dialect.ts";
import type { Transaction, Warehouse } from "../engines/warehouse.ts";
import type { Relation } from "../model/names.ts";
import { Draft } from "../state/draft.ts";
import { Script } from "./script.ts";

/**
 * What a query on tables that were never filled is taken to answer: that some rows are new, some have changed, and no
 * key stands twice. So a plan goes down every ordinary branch of a merge.
 */
const [SOME_ROWS, NEW_AND_MISSED] = [2, ["1", "0"]];

/** Lets the code of a run go its way with nothing written, so that `plan` cannot drift from `run`. */
export class Rehearsal {
  readonly draft = new Draft();
  private readonly scripts = new Map<string, Script>();
  private readonly created = new Map<string, { relation: Relation; columns: string[] }>();
  /** By state table, whether it exists. The state may be of an older format, or not there at all. */
  private readonly present = new Map<string, boolean>();

  /** The script of the work that is done under a lease. */
  script(lease: string): Script {
    const script = this.scripts.get(lease) ?? new Script();
    this.scripts.set(lease, script);
    return script;
  }

  private pretend(tx: Transaction, { dialect }: Warehouse, { state }: Schemas, script: Script): Transaction {
    const { created, present } = this;
    const inState = dialect.relation({ schema: state, name: "" }).slice(0, -1);
    const query: Transaction["query"] = async (sql) => {
      const name = sql.split(` FROM ${inState}`)[1]?.split('"')[0];
      if (name) {
        if (!present.has(name)) present.set(name, (await tx.columnsOf({ schema: state, name })) !== undefined);
        return present.get(name) ? tx.query(sql) : [];
      }
      script.record("warehouse", sql);
      return sql.startsWith("SELECT count(*) FROM") ? [["0"]] : sql.startsWith("SELECT sum(") ? [NEW_AND_MISSED] : [];
    };
    const overrides: Partial<Transaction> = {
      query,
      summarize: query,
      // A hook may be a SELECT that calls a function.
      execute: async (sql) =>
        script.record(
          sql.replace(/^(UPDATE|INSERT INTO|DELETE FROM) /, "").startsWith(inState) ? "state" : "warehouse",
          sql,
        ) ?? 0,
      async create(relation, columns, options) {
        created.set(dialect.relation(relation), { relation, columns: columns.map(({ name }) => name) });
        await tx.create(relation, columns, options);
      },
      createAs: (relation, select) => tx.createAs(relation, select).then(() => SOME_ROWS),
      columnsOf: async (relation) => created.get(dialect.relation(relation))?.columns ?? tx.columnsOf(relation),
      tablesIn: async (schema) => [
        ...(await tx.tablesIn(schema)),
        ...[...created.values()].flatMap(({ relation }) => (relation.schema === schema ? [relation.name] : [])),
      ],
      async load(relation, columns, parts, options) {
        for await (const _ of parts);
        await tx.load(relation, columns, parts, options);
      },
      async purge(relation, filter) {
        await tx.purge(relation, filter);
        return Number(await tx.query(`SELECT count(*) FROM ${dialect.relation(relation)}${whereClause([filter])}`));
      },
    };
    return overriding(tx, overrides);
  }

  /** The warehouse, with transactions that take no lease and write nothing. */
  of(warehouse: Warehouse, schemas: Schemas): Warehouse {
    return overriding(warehouse, {
      transaction: (work, { lease = "", signal } = {}) => {
        const script = this.script(lease);
        const instead = (sql: string): void => script.record("warehouse", sql);
        return warehouse.transaction((tx) => work(this.pretend(tx, warehouse, schemas, script)), { signal, instead });
      },
    });
  }
}

/** `base` with some members replaced. Its other methods still call its own. */
function overriding<T extends object>(base: T, overrides: Partial<T>): T {
  return new Proxy(base, {
    get(_, name) {
      const member = overrides[name as keyof T] ?? base[name as keyof T];
      return typeof member === "function" ? member.bind(base) : member;
    },
  });
}
