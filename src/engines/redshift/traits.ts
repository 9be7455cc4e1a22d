import { KakehiError } from "../../errors.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { quoteName } from "../dialect.ts";
import { serverError } from "../postgres/errors.ts";
import type { Session } from "../postgres/session.ts";
import type { Row } from "../warehouse.ts";
import { qualified } from "./dialect.ts";

/** What an administrator has set that bears on every load. */
export interface Traits {
  serializable: boolean;
  /** The tables and views that are under row-level security, as far as this user may see. */
  secured: Set<string>;
  /** Those that have a masking policy, likewise. */
  masked: Set<string>;
  /** The user, if the system views hide other identities' grants from it. */
  restricted: string | undefined;
}

const DENIED = "42501";

export async function readTraits(session: Session): Promise<Traits> {
  const ask = async (sql: string): Promise<string> => (await session.promptly(session.column(sql)))[0] ?? "";
  const level = await ask(
    "SELECT database_isolation_level FROM svv_redshift_databases WHERE database_name = current_database()",
  );
  if (/insensitive|^ci$/i.test(await ask("SELECT db_collation()"))) {
    const fix = "Use a database that was created with COLLATE CASE_SENSITIVE.";
    throw new KakehiError(
      "refused",
      `the warehouse ignores letter case, so keys would merge and edits go unseen. ${fix}`,
    );
  }
  const visible = (sql: string): Promise<Row[]> =>
    session.rows(sql).catch((error) => (serverError(error)?.code === DENIED ? [] : Promise.reject(error)));
  const relations = async (sql: string): Promise<Set<string>> =>
    new Set((await visible(sql)).map(([schema, name]) => qualified({ schema, name } as Relation)));
  const [[restricted] = []] = await visible(
    "SELECT user_name FROM svv_user_info WHERE user_name = current_user AND NOT superuser AND lower(syslog_access) <> 'unrestricted'",
  );
  return {
    serializable: !/snapshot/i.test(level),
    secured: await relations(
      "SELECT relschema, relname FROM svv_rls_relation WHERE datname = current_database() AND is_rls_on",
    ),
    masked: await relations("SELECT schema_name, table_name FROM svv_attached_masking_policy"),
    restricted: restricted ?? undefined,
  };
}

/** What making a table or view anew would lose, if anything, with the fix. A role's grant is in no other catalog. */
export function lossOnRecreating(traits: Traits | undefined, relation?: Relation): string | undefined {
  if (relation && traits?.masked.has(qualified(relation)))
    return "would lose its masking policy. Put the policy on a late-binding view of it.";
  if (!traits?.restricted) return undefined;
  return `would lose the grants that this user cannot see. Run: ALTER USER ${quoteName(traits.restricted)} SYSLOG ACCESS UNRESTRICTED`;
}

export function guardRecreating(traits: Traits | undefined, relation: Relation): void {
  const loss = lossOnRecreating(traits, relation);
  if (loss)
    throw new KakehiError("refused", `a column of ${relationLabel(relation)} must change, and making it anew ${loss}`);
}
