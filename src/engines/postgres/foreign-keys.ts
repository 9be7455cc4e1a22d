import { KakehiError } from "../../errors.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { quoteText } from "../dialect.ts";
import type { RowDependents } from "../warehouse.ts";
import { oidOf, qualified } from "./dialect.ts";
import type { Session } from "./session.ts";

/** A foreign key that references one of kakehi's tables. */
interface ForeignKey {
  name: string;
  /** The table that has it. */
  table: string;
  oid: string;
  /** That is the referenced table itself, or one of its partitions. */
  inward: boolean;
  referenced: string[];
  /** As `pg_constraint` spells the actions. */
  onDelete: string;
  onUpdate: string;
}

interface Attached {
  keys: ForeignKey[];
  /** A user's trigger or rule runs on DELETE. */
  triggered: boolean;
}

/** Whether the row `c` of `pg_class` can have anything attached. A foreign key is a trigger on both of its tables. */
export const MAY_HAVE_TRIGGERS = "(c.relhastriggers OR c.relhasrules OR c.relhassubclass)";

const attachedSql = (table: Relation): string =>
  `WITH RECURSIVE family(oid) AS (
     SELECT ${oidOf(table)}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
   )
   SELECT json_build_object(
     'keys', ARRAY(
       SELECT json_build_object('name', conname, 'table', format('%s.%I', c.relnamespace::regnamespace, c.relname),
         'oid', conrelid::text, 'inward', conrelid IN (TABLE family), 'onDelete', confdeltype, 'onUpdate', confupdtype,
         'referenced', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey) ORDER BY 1))
       FROM pg_constraint JOIN pg_class c ON c.oid = conrelid WHERE confrelid IN (TABLE family) ORDER BY conname),
     'triggered', EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (TABLE family) AND NOT tgisinternal AND tgtype & 8 > 0)
       OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN (TABLE family) AND ev_type = '4'))`;

function wouldCascade(table: Relation, keys: readonly ForeignKey[], deletes: boolean): KakehiError {
  const users = keys.map((key) => `${key.table}, by its foreign key ${key.name}`).join(", and of ");
  const problem = `rows of ${relationLabel(table)} must ${deletes ? "go" : "change"}, which would delete or change rows of ${users}.`;
  const fix = "The table is unchanged. Delete the rows that reference them, or drop that constraint, then run again.";
  return new KakehiError("refused", `${problem} ${fix}`);
}

/** Keeps one transaction's writes from reaching other rows through the actions of foreign keys. */
export class ForeignKeys {
  private readonly session: Session;
  /** By table. Null for one that is known to have no triggers at all. */
  private readonly known = new Map<string, Attached | null>();

  constructor(session: Session) {
    this.session = session;
  }

  /** From a look at the catalog that was needed anyway, so that a plain table costs no round trip. */
  notePlain(table: Relation): void {
    this.known.set(qualified(table), null);
  }

  isPlain(table: Relation): boolean {
    return this.known.get(qualified(table)) === null;
  }

  private async attached(table: Relation): Promise<Attached | null> {
    if (!this.known.has(qualified(table))) {
      // The lock keeps anyone from adding a foreign key or a trigger from here on.
      const lock = this.session.instead ? "" : `LOCK ${qualified(table)} IN ROW EXCLUSIVE MODE; `;
      const [found] = await this.session.column(lock + attachedSql(table));
      this.known.set(qualified(table), JSON.parse(found as string));
    }
    return this.known.get(qualified(table)) ?? null;
  }

  async dependents(table: Relation): Promise<RowDependents | undefined> {
    const { keys = [], triggered } = (await this.attached(table)) ?? {};
    const outer = keys.filter(({ inward }) => !inward);
    return outer.length > 0 || triggered ? { keys: outer.map(({ referenced }) => referenced) } : undefined;
  }

  private async modifyPlain(table: Relation, sql: string): Promise<number> {
    const [result, after] = await this.session.batch(
      `${sql}; SELECT ${MAY_HAVE_TRIGGERS} FROM pg_class c WHERE c.oid = ${oidOf(table)}`,
    );
    if (after?.rows[0]?.[0] !== "t") return result?.rowCount ?? 0;
    const message = `${relationLabel(table)} was given a foreign key or a trigger during its load. Run again.`;
    throw new KakehiError("warehouse", message, { transient: true });
  }

  /**
   * An action runs with the rights of its table's owner, on rows that this user may not be allowed to see. So it is
   * found afterwards, in the server's count of the rows that this transaction has written to each table.
   */
  async modify(table: Relation, sql: string): Promise<number> {
    if (this.session.instead) return this.session.written(sql);
    const attached = await this.attached(table);
    if (!attached) return this.modifyPlain(table, sql);
    const deletes = sql.startsWith("DELETE");
    // ON UPDATE CASCADE loses nothing: the rows go on referencing the same row.
    const acting = attached.keys.filter((key) => (deletes ? /[cnd]/.test(key.onDelete) : /[nd]/.test(key.onUpdate)));
    if (acting.length === 0) return this.session.written(sql);
    const oids = [...new Set(acting.map(({ oid }) => oid))];
    const counts = `SELECT pg_stat_get_xact_tuples_deleted(o) + pg_stat_get_xact_tuples_updated(o), current_setting('track_counts')
      FROM unnest(${quoteText(`{${oids}}`)}::oid[]) AS o`;
    const [before, result, after] = await this.session.batch(`${counts}; ${sql}; ${counts}`);
    const rows = result?.rowCount ?? 0;
    const written = (oid: string): number =>
      Number(after?.rows[oids.indexOf(oid)]?.[0]) - Number(before?.rows[oids.indexOf(oid)]?.[0]);
    const inward = [...new Set(acting.filter((key) => key.inward).map(({ oid }) => oid))];
    const ownWritten = inward.reduce((sum, oid) => sum + written(oid), 0);
    const uncounted = rows > 0 && after?.rows[0]?.[1] === "off";
    const reached = acting.filter((key) => uncounted || (key.inward ? ownWritten > rows : written(key.oid) > 0));
    if (reached.length > 0) throw wouldCascade(table, reached, deletes);
    return rows;
  }
}
