import { quoteText } from "../dialect.ts";
import type { Session } from "./session.ts";

/** What it takes to drop a view and make it again as it was. */
export interface SavedView {
  name: string;
  kind: "VIEW" | "MATERIALIZED VIEW";
  options: string;
  select: string;
  /** Its owner, grants, comments, indexes, triggers and rules. */
  restore: string[];
}

/** The views that read the relation with the oid `target` directly. */
export const viewsReading = (target: string): string =>
  `SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
   WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = ${target}
     AND r.ev_class <> d.refobjid AND r.rulename = '_RETURN'`;

const GRANTEE = `CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END
  || CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' ELSE '' END`;

/** The relation, if it is a view, and every view that stands on it. Each comes after those that it reads. */
export async function saveViews(session: Session, relation: string): Promise<SavedView[]> {
  const rows = await session.rows(
    `WITH RECURSIVE tree(oid, depth) AS (
       SELECT ${quoteText(relation)}::regclass::oid, 0
       UNION SELECT v.ev_class, depth + 1 FROM tree, LATERAL (${viewsReading("tree.oid")}) AS v
     ), views AS (
       SELECT c.oid, max(depth) AS depth, format('%I.%I', n.nspname, c.relname) AS name,
         CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind
       FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
       WHERE c.relkind IN ('v', 'm') GROUP BY c.oid, 3, 4
     )
     SELECT json_build_object('name', v.name, 'kind', v.kind, 'select', rtrim(pg_get_viewdef(v.oid), ';'),
       'options', coalesce('WITH (' || array_to_string(c.reloptions, ', ') || ')', ''),
       'restore', ARRAY(
         SELECT format('GRANT %s ON %s TO %s', g.privilege_type, v.name, ${GRANTEE}) FROM aclexplode(c.relacl) AS g
         UNION ALL SELECT format('GRANT %s (%I) ON %s TO %s', g.privilege_type, a.attname, v.name, ${GRANTEE})
           FROM pg_attribute a, aclexplode(a.attacl) AS g WHERE a.attrelid = v.oid
         UNION ALL SELECT CASE objsubid WHEN 0 THEN format('COMMENT ON %s %s IS %L', v.kind, v.name, description)
             ELSE format('COMMENT ON COLUMN %s.%I IS %L', v.name, a.attname, description) END
           FROM pg_description LEFT JOIN pg_attribute a ON a.attrelid = objoid AND a.attnum = objsubid
           WHERE objoid = v.oid AND classoid = 'pg_class'::regclass
         UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = v.oid
         UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = v.oid
         UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = v.oid AND rulename <> '_RETURN'
       ) || format('ALTER %s %s OWNER TO %s', v.kind, v.name, c.relowner::regrole))
     FROM views v JOIN pg_class c USING (oid) ORDER BY v.depth, v.name`,
  );
  return rows.map(([view]) => JSON.parse(view as string));
}

export function dropSql(views: readonly SavedView[]): string[] {
  return views.map((view) => `DROP ${view.kind} ${view.name}`).reverse();
}

/** Makes a dropped view again, without the grants that default privileges give to a new one. */
export async function restoreView(session: Session, view: SavedView): Promise<void> {
  const granted = await session.rows(
    `CREATE ${view.kind} ${view.name} ${view.options} AS ${view.select};
     SELECT DISTINCT CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END
     FROM pg_class c, aclexplode(c.relacl) AS g WHERE c.oid = ${quoteText(view.name)}::regclass AND g.grantee <> c.relowner`,
  );
  await session.batch(
    [...granted.map(([role]) => `REVOKE ALL ON ${view.name} FROM ${role}`), ...view.restore].join("; "),
  );
}
