import { quoteText } from "../dialect.ts";
import type { Session } from "./session.ts";

/** What it takes to drop a view and make it again as it was. */
export interface SavedView {
  name: string;
  kind: "VIEW" | "MATERIALIZED VIEW";
  /** What stands between its name and AS. */
  options: string;
  select: string;
  /** It is a materialized view that holds rows. */
  populated: boolean;
  /** What it has beside its SELECT, in statements. Each comes with the column that it is about, if any. */
  restore: [sql: string, column: string | null][];
  /** The statement that would let this session's user make it again, where that user may not. */
  missingGrant: string | null;
}

/** The views that read the relation with the oid `target` directly. `also` is a further condition on `pg_depend d`. */
export const viewsReading = (target: string, also = "true"): string =>
  `SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
   WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = ${target}
     AND r.ev_class <> d.refobjid AND r.rulename = '_RETURN' AND ${also}`;

const ROLE = "CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END";
const GRANTEE = `${ROLE} || CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' ELSE '' END`;

const commentOn = (subject: string, oid: string, catalog: string): string =>
  `'COMMENT ON ' || ${subject} || ' IS ' || quote_literal(obj_description(${oid}, '${catalog}'))`;

const ALTER = "'ALTER ' || v.kind || ' ' || v.name";
const ALTER_COLUMN = `${ALTER} || ' ALTER ' || quote_ident(a.attname)`;
const INDEX = "i.indexrelid::regclass::text";
const STATISTICS = "format('%s.%I', s.stxnamespace::regnamespace, s.stxname)";

/** Each is what follows FROM, the column that it is about, and its statements, which are NULL where not needed. */
const EXTRAS: [from: string, column: string, statements: string[]][] = [
  ["aclexplode(c.relacl) AS g", "NULL", [`format('GRANT %s ON %s TO %s', g.privilege_type, v.name, ${GRANTEE})`]],
  [
    "pg_attribute a, aclexplode(a.attacl) AS g WHERE a.attrelid = c.oid",
    "a.attname",
    [`format('GRANT %s (%I) ON %s TO %s', g.privilege_type, a.attname, v.name, ${GRANTEE})`],
  ],
  [
    `pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (a.attrelid, a.attnum)
     WHERE a.attrelid = c.oid AND a.attnum > 0`,
    "a.attname",
    [
      "format('COMMENT ON COLUMN %s.%I IS ', v.name, a.attname) || quote_literal(col_description(c.oid, a.attnum))",
      `${ALTER_COLUMN} || ' SET DEFAULT ' || pg_get_expr(d.adbin, d.adrelid)`,
      `${ALTER_COLUMN} || ' SET STATISTICS ' || nullif(a.attstattarget, -1)`,
      // These are the only options of a column that a statement can set.
      `${ALTER_COLUMN} || ' SET (' || (SELECT string_agg(o, ', ') FROM unnest(a.attoptions) AS o WHERE o ~ '^n_distinct') || ')'`,
      `${ALTER_COLUMN} || ' SET STORAGE ' || CASE nullif(a.attstorage, t.typstorage)
         WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END`,
      // Servers before 14 lack this column.
      `${ALTER_COLUMN} || ' SET COMPRESSION ' || CASE to_jsonb(a) ->> 'attcompression' WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END`,
    ],
  ],
  [
    `pg_index i JOIN pg_class x ON x.oid = i.indexrelid LEFT JOIN pg_tablespace t ON t.oid = x.reltablespace
     WHERE i.indrelid = c.oid`,
    "NULL",
    [
      "pg_get_indexdef(i.indexrelid)",
      `'ALTER INDEX ' || ${INDEX} || ' SET TABLESPACE ' || quote_ident(t.spcname)`,
      `CASE WHEN i.indisclustered THEN ${ALTER} || ' CLUSTER ON ' || quote_ident(x.relname) END`,
      commentOn(`'INDEX ' || ${INDEX}`, "x.oid", "pg_class"),
    ],
  ],
  [
    "pg_statistic_ext s WHERE s.stxrelid = c.oid",
    "NULL",
    [
      "pg_get_statisticsobjdef(s.oid)",
      `'ALTER STATISTICS ' || ${STATISTICS} || ' SET STATISTICS ' || nullif(to_jsonb(s) ->> 'stxstattarget', '-1')`,
      commentOn(`'STATISTICS ' || ${STATISTICS}`, "s.oid", "pg_statistic_ext"),
      `'ALTER STATISTICS ' || ${STATISTICS} || ' OWNER TO ' || s.stxowner::regrole::text`,
    ],
  ],
  [
    "pg_trigger t WHERE t.tgrelid = c.oid",
    "NULL",
    ["pg_get_triggerdef(t.oid)", commentOn("format('TRIGGER %I ON %s', t.tgname, v.name)", "t.oid", "pg_trigger")],
  ],
  [
    "pg_rewrite r WHERE r.ev_class = c.oid AND r.rulename <> '_RETURN'",
    "NULL",
    ["pg_get_ruledef(r.oid)", commentOn("format('RULE %I ON %s', r.rulename, v.name)", "r.oid", "pg_rewrite")],
  ],
  [
    `pg_seclabel l LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (l.objoid, l.objsubid)
     WHERE l.objoid = c.oid AND l.classoid = 'pg_class'::regclass`,
    "a.attname",
    [
      `format('SECURITY LABEL FOR %I ON %s IS %L', l.provider,
         coalesce('COLUMN ' || v.name || '.' || quote_ident(a.attname), v.kind || ' ' || v.name), l.label)`,
    ],
  ],
  [
    "(SELECT) AS once",
    "NULL",
    [
      commentOn("v.kind || ' ' || v.name", "c.oid", "pg_class"),
      `${ALTER} || ' OWNER TO ' || c.relowner::regrole::text`,
    ],
  ],
  [
    `aclexplode(acldefault('r', c.relowner)) AS g WHERE c.relacl IS NOT NULL
     AND g.privilege_type NOT IN (SELECT privilege_type FROM aclexplode(c.relacl) WHERE grantee = c.relowner)`,
    "NULL",
    [`format('REVOKE %s ON %s FROM %s', g.privilege_type, v.name, ${ROLE})`],
  ],
];

const RESTORE = EXTRAS.map(
  ([from, column, statements]) =>
    `SELECT unnest(ARRAY[${statements.join(", ")}]) AS sql, ${column}::name AS attname FROM ${from}`,
).join(" UNION ALL ");

const OPTIONS = `concat_ws(' ',
  (SELECT 'USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
  'WITH (' || nullif(array_to_string(c.reloptions || ARRAY(
    SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid), ', '), '') || ')',
  (SELECT 'TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = c.reltablespace))`;

const grantSchema = (role: string): string =>
  `format('GRANT USAGE, CREATE ON SCHEMA %s TO %s', c.relnamespace::regnamespace, ${role})`;

const MISSING_GRANT = `CASE WHEN current_setting('is_superuser') = 'on' THEN NULL
  WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN format('GRANT %s TO %I', c.relowner::regrole, current_user)
  WHEN NOT (has_schema_privilege(c.relnamespace, 'CREATE') AND has_schema_privilege(c.relnamespace, 'USAGE'))
    THEN ${grantSchema("quote_ident(current_user)")}
  WHEN NOT has_schema_privilege(c.relowner, c.relnamespace, 'CREATE') THEN ${grantSchema("c.relowner::regrole")} END`;

/**
 * The relation, if it is a view, and every view that stands on it, or on its `columns` where those are given. Each
 * comes after those that it reads.
 */
export async function saveViews(session: Session, relation: string, columns?: readonly string[]): Promise<SavedView[]> {
  const onColumns =
    columns &&
    `(depth > 0 OR d.refobjsubid IN (
       SELECT attnum FROM pg_attribute WHERE attrelid = tree.oid AND attname IN (${columns.map(quoteText).join(", ")})))`;
  const rows = await session.rows(
    `WITH RECURSIVE tree(oid, depth) AS (
       SELECT to_regclass(${quoteText(relation)})::oid, 0
       UNION SELECT v.ev_class, depth + 1 FROM tree, LATERAL (${viewsReading("tree.oid", onColumns)}) AS v
     ), views AS (
       SELECT c.oid, max(depth) AS depth, format('%I.%I', n.nspname, c.relname) AS name,
         CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind
       FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
       WHERE c.relkind IN ('v', 'm') GROUP BY c.oid, 3, 4
     )
     SELECT json_build_object('name', v.name, 'kind', v.kind, 'select', rtrim(pg_get_viewdef(v.oid), ';'),
       'options', ${OPTIONS}, 'populated', c.relkind = 'm' AND c.relispopulated, 'missingGrant', ${MISSING_GRANT},
       'restore', ARRAY(SELECT json_build_array(sql, attname) FROM (${RESTORE}) AS extras WHERE sql IS NOT NULL))
     FROM views v JOIN pg_class c USING (oid) ORDER BY v.depth, v.name`,
  );
  return rows.map(([view]) => JSON.parse(view as string));
}

/** Why each of these views cannot be made again by this user, with the fix. */
export function viewObstacles(views: readonly SavedView[]): string[] {
  return views
    .filter(({ missingGrant }) => missingGrant)
    .map(
      ({ name, missingGrant }) =>
        `the view ${name} cannot be rebuilt by the user in the URL. Allow it with \`${missingGrant}\`, or drop that view for the one run.`,
    );
}

export function dropSql(views: readonly SavedView[]): string[] {
  return views.map((view) => `DROP ${view.kind} ${view.name}`).reverse();
}

/** Makes a dropped view again, without the grants that default privileges give to a new one. A materialized one is empty. */
export async function restoreView(session: Session, view: SavedView): Promise<void> {
  const oid = `${quoteText(view.name)}::regclass`;
  const [, granted, present] = await session.batch(
    `CREATE ${view.kind} ${view.name} ${view.options} AS ${view.select}${view.kind === "VIEW" ? "" : " WITH NO DATA"};
     SELECT DISTINCT ${ROLE} FROM pg_class c, aclexplode(c.relacl) AS g WHERE c.oid = ${oid} AND g.grantee <> c.relowner;
     SELECT attname FROM pg_attribute WHERE attrelid = ${oid}`,
  );
  const has = (column: string): boolean => present?.rows.some(([name]) => name === column) ?? true;
  const statements = [
    ...(granted?.rows ?? []).map(([role]) => `REVOKE ALL ON ${view.name} FROM ${role}`),
    ...view.restore.filter(([, column]) => column === null || has(column)).map(([sql]) => sql),
  ];
  await session.batch(statements.join("; "));
}
