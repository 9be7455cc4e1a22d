import { KakehiError } from "../../errors.ts";
import { type Relation, relationLabel } from "../../model/names.ts";
import { quoteName } from "../dialect.ts";
import type { ViewDefinition } from "../dropped-columns.ts";
import type { Session } from "../postgres/session.ts";
import { fold, qualified, quote, text } from "./dialect.ts";

// These read the leader node's catalogs and the SVV views, which Serverless has too, and never a user's table.

export const named = ({ schema, name }: Relation, schemaColumn: string, nameColumn: string): string =>
  `${schemaColumn} = ${text(fold(schema))} AND ${nameColumn} = ${text(fold(name))}`;

export const classOf = (relation: Relation): string =>
  `pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE ${named(relation, "n.nspname", "c.relname")}`;

const asRelations = (rows: (string | null)[][]): Relation[] =>
  rows.map(([schema, name]) => ({ schema, name }) as Relation);

/** The views that are bound to a table or view, and so block dropping it. With `place`, to the column at that position. */
export async function boundViews(session: Session, relation: Relation, place?: number): Promise<Relation[]> {
  const column = place ? ` AND d.refobjsubid = ${place}` : "";
  return asRelations(
    await session.rows(
      `SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
       JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
       WHERE v.oid <> d.refobjid${column} AND d.refobjid IN (SELECT c.oid FROM ${classOf(relation)}) ORDER BY 1, 2`,
    ),
  );
}

/** The late-binding views whose SQL holds a table's name. Nothing else records what they read. */
export async function lateViews(session: Session, { name }: Relation): Promise<Relation[]> {
  return asRelations(
    await session.rows(
      `SELECT schemaname, viewname FROM pg_views
       WHERE strpos(lower(definition), 'no schema binding') > 0 AND strpos(lower(definition), ${text(name.toLowerCase())}) > 0 ORDER BY 1, 2`,
    ),
  );
}

export async function lateViewDefinitions(session: Session): Promise<ViewDefinition[]> {
  const rows = await session.rows(
    "SELECT schemaname, viewname, definition FROM pg_views WHERE strpos(lower(definition), 'no schema binding') > 0 ORDER BY 1, 2",
  );
  return rows.map(([schema, name, sql]) => ({ schema, name, sql }) as ViewDefinition);
}

/** The SQL of each key that a table declares. */
export function keysOf(session: Session, relation: Relation): Promise<string[]> {
  return session.column(
    `SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT c.oid FROM ${classOf(relation)}) ORDER BY conname`,
  );
}

export interface ForeignKey {
  table: Relation;
  name: string;
  sql: string;
  label: string;
}

/** The foreign keys of other tables that reference this one, and so block dropping it. */
export async function foreignKeysTo(session: Session, relation: Relation): Promise<ForeignKey[]> {
  const rows = await session.rows(
    `SELECT un.nspname, u.relname, k.conname, pg_get_constraintdef(k.oid) FROM pg_constraint AS k
     JOIN pg_class AS u ON u.oid = k.conrelid JOIN pg_namespace AS un ON un.oid = u.relnamespace
     WHERE k.conrelid <> k.confrelid AND k.confrelid IN (SELECT c.oid FROM ${classOf(relation)}) ORDER BY 1, 2, 3`,
  );
  return (rows as [string, string, string, string][]).map(([schema, table, name, sql]) => ({
    table: { schema, name: table },
    name,
    sql,
    label: `the foreign key ${name} of ${schema}.${table}`,
  }));
}

function grantee(name: string, kind: string): string {
  return kind === "public" ? "PUBLIC" : `${{ role: "ROLE ", group: "GROUP " }[kind] ?? ""}${quoteName(name)}`;
}

export interface Grant {
  privilege: string;
  to: string;
  grantable: boolean;
  column?: string;
}

async function grantsOn(session: Session, relation: Relation): Promise<Grant[]> {
  const where = named(relation, "namespace_name", "relation_name");
  const whole = await session.rows(
    `SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE ${where}`,
  );
  const columns = await session.rows(
    `SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE ${where}`,
  );
  return [
    ...(whole as string[][]).map(([privilege = "", name = "", kind = "", admin]) => ({
      privilege,
      to: grantee(name, kind),
      grantable: admin === "t",
    })),
    ...(columns as string[][]).map(([privilege, name = "", kind = "", column = ""]) => ({
      privilege: `${privilege} (${quote(column)})`,
      to: grantee(name, kind),
      grantable: false,
      column,
    })),
  ];
}

/** The users and groups that hold a privilege. Unlike the SVV views, this hides none. */
async function holdersOf(session: Session, relation: Relation): Promise<string[]> {
  const [list] = await session.column(`SELECT array_to_string(c.relacl, ',') FROM ${classOf(relation)}`);
  return list ? list.split(",").map((entry) => entry.replace(/=[^=]*$/, "").replaceAll('"', "")) : [];
}

/**
 * Reads what is lost when a table or view is dropped. The result puts it on a new one of the same name, less what was
 * on the columns that have `gone`.
 */
export async function saveExtras(
  session: Session,
  relation: Relation,
  kind: "TABLE" | "VIEW",
): Promise<(gone?: readonly string[]) => Promise<void>> {
  const target = qualified(relation);
  const where = `${named(relation, "table_schema", "table_name")} AND remarks IS NOT NULL`;
  const grants = await grantsOn(session, relation);
  const holders = await holdersOf(session, relation);
  const [[comment] = []] = await session.rows(`SELECT remarks FROM svv_tables WHERE ${where}`);
  const comments = await session.rows(
    `SELECT column_name, remarks FROM svv_columns WHERE ${where} ORDER BY ordinal_position`,
  );
  const [[owner, mine] = []] = await session.rows(
    `SELECT pg_get_userbyid(c.relowner), pg_get_userbyid(c.relowner) = current_user FROM ${classOf(relation)}`,
  );
  return async (gone = []) => {
    const stays = (column: string | null | undefined): boolean => !column || !gone.map(fold).includes(column);
    // Default privileges may have given the new object grants that the old one did not have.
    const given = new Set((await grantsOn(session, relation)).map(({ to }) => to));
    const statements = [
      ...[...given].filter((to) => to !== quoteName(owner as string)).map((to) => `REVOKE ALL ON ${target} FROM ${to}`),
      ...grants
        .filter(({ column }) => stays(column))
        .map(
          ({ privilege, to, grantable }) =>
            `GRANT ${privilege} ON ${target} TO ${to}${grantable ? " WITH GRANT OPTION" : ""}`,
        ),
      ...(comment ? [`COMMENT ON ${kind} ${target} IS ${text(comment)}`] : []),
      ...comments
        .filter(([column]) => stays(column))
        .map(
          ([column, remark]) => `COMMENT ON COLUMN ${target}.${quote(column as string)} IS ${text(remark as string)}`,
        ),
      ...(mine === "t" ? [] : [`ALTER TABLE ${target} OWNER TO ${quoteName(owner as string)}`]),
    ];
    if (statements.length > 0) await session.batch(statements.join("; "));
    const kept = [owner, ...(await holdersOf(session, relation))];
    const lost = holders.filter((holder) => !kept.includes(holder));
    if (lost.length === 0) return;
    const problem = `${relationLabel(relation)} must be made anew, and its grants to ${lost.map((name) => name || "PUBLIC").join(", ")} cannot be seen.`;
    throw new KakehiError("refused", `${problem} Run ALTER USER … SYSLOG ACCESS UNRESTRICTED for the user in the URL.`);
  };
}
