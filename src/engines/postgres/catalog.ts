import { hasCode, KakehiError } from "../../errors.ts";
import { quoteName, subquery } from "../dialect.ts";
import { findEntry, type SourceEntry, type SourceRequest, type SourceTable } from "../source.ts";
import { collationOf, looseLocaleSql } from "./collation.ts";
import { PINNED_SETTINGS } from "./dialect.ts";
import type { Result, Session } from "./session.ts";
import { beneathDomains, type CatalogType, mapType } from "./types.ts";

export interface PostgresTable extends SourceTable {
  /** The relations to lock before the point in time is fixed. */
  locks: string[];
  /** It may read a table that `locks` lacks. */
  lockedLate: boolean;
  /** The pages of its largest heap, where ranges of pages can be read apart. Else 0. */
  pages: number;
  /** Whether its rows show the transaction that wrote them. */
  showsWriter: boolean;
  /** By column, the type as a result reports it. A read checks that it still holds. */
  resultTypes: Map<string, string>;
}

export const resultType = (oid: number, modifier: number): string => `${oid}(${modifier})`;

interface Entry extends SourceEntry {
  oid: number;
  sql: string;
  partition: boolean;
}

interface Details {
  oid: number;
  lockable: boolean;
  heap: boolean;
  inherited: boolean;
  pages: number;
  rows: number;
  columns:
    | { name: string; type: number; modifier: number; notNull: boolean; number: number; locale?: string | null }[]
    | null;
  indexes: { columns: number[]; primary: boolean; unique: boolean }[] | null;
}

async function json<T>(session: Session, select: string, settings = ""): Promise<T[]> {
  return JSON.parse((await session.rows(`${settings} SELECT json_agg(r) FROM (${select}) AS r`))[0]?.[0] ?? "[]");
}

export function listEntries(session: Session, searchPath: string): Promise<Entry[]> {
  return json(
    session,
    `SELECT c.oid::int8, c.relname AS name, n.nspname || '.' || c.relname AS path, c.relispartition AS partition,
       format('%I.%I', n.nspname, c.relname) AS sql, pg_table_is_visible(c.oid) AS visible, c.relkind = 'v' AS view
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
     ORDER BY n.nspname, c.relname`,
    searchPath,
  );
}

// Column grants allow neither LOCK nor the system columns.
const LOCKABLE = "c.relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT')";

// TimescaleDB's compressed chunks lack the system columns.
const NOT_COMPRESSED = "relnamespace IS DISTINCT FROM to_regnamespace('_timescaledb_internal')";

// A foreign table's NOT NULL is not enforced, and one that was added as NOT VALID does not hold for the older rows.
const NEVER_NULL = `attnotnull AND c.relkind <> 'f' AND NOT EXISTS (
  SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND attnum = ANY(conkey))`;

// information_schema would hide the columns that are not granted, as if they had been dropped.
function readDetails(session: Session, oids: number[]): Promise<Details[]> {
  return json(
    session,
    `WITH RECURSIVE family(root, oid) AS (
       SELECT oid, oid FROM pg_class WHERE oid = ANY('{${oids}}')
       UNION ALL SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
     ), sizes AS (
       SELECT root, bool_and(relkind IN ('r', 'm') AND ${NOT_COMPRESSED}) AS heap,
         sum(greatest(reltuples, 0))::int8 AS rows,
         max(relpages) AS pages
       FROM family JOIN pg_class USING (oid) WHERE relkind <> 'p' GROUP BY root
     )
     SELECT c.oid::int8, ${LOCKABLE} AS lockable, c.relkind = 'r' AND c.relhassubclass AS inherited,
       s.heap AND has_table_privilege(c.oid, 'SELECT') AS heap, s.pages, s.rows,
       (SELECT json_agg(json_build_object('name', attname, 'type', atttypid::int8, 'modifier', atttypmod,
          'notNull', ${NEVER_NULL}, 'number', attnum, 'locale', ${looseLocaleSql("attcollation")}) ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns,
       (SELECT json_agg(json_build_object('columns', (indkey::int2[])[0:indnkeyatts - 1], 'primary', indisprimary,
          'unique', indisunique) ORDER BY indexrelid)
        FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL) AS indexes
     FROM pg_class c LEFT JOIN sizes s ON s.root = c.oid WHERE c.oid = ANY('{${oids}}')`,
  );
}

async function readTypes(session: Session, oids: number[]): Promise<Map<number, CatalogType>> {
  const types = await json<CatalogType>(
    session,
    `WITH RECURSIVE used(oid) AS (
       SELECT unnest('{${[...new Set(oids)]}}'::oid[])
       UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM used JOIN pg_type USING (oid)
     )
     SELECT oid::int8, typname AS name, typnamespace = 'pg_catalog'::regnamespace AS "builtIn",
       typbasetype::int8 AS base, typtypmod AS modifier,
       CASE WHEN typoutput = 'array_out'::regproc THEN typelem::int8 ELSE 0 END AS element,
       (SELECT datctype IN ('C', 'POSIX') FROM pg_database WHERE datname = current_database()) AS "asciiOnly"
     FROM used JOIN pg_type USING (oid)`,
  );
  return new Map(types.map((type) => [type.oid, type]));
}

interface Found {
  label: string;
  sql: string;
  locks: string[];
  details: Partial<Details>;
}

/** Planning a query locks what it reads, which tells what to lock when it is read for real. */
async function inspectQuery(session: Session, query: string, searchPath: string): Promise<Found | KakehiError> {
  const sql = subquery(query);
  try {
    await session.batch(`BEGIN READ ONLY; ${searchPath} ${PINNED_SETTINGS}; SET LOCAL lock_timeout = '60s'`);
    const [{ fields }] = (await session.batch(`SELECT * FROM ${sql} LIMIT 0`, true)) as [Result];
    // A result does not tell its collations, but it does tell which table's column it passes on unchanged.
    const origins = fields.map(
      ({ tableID, columnID }) =>
        `(SELECT ${looseLocaleSql("attcollation")} FROM pg_attribute WHERE attrelid = ${tableID} AND attnum = ${columnID})`,
    );
    const [locales, locks] = (await session.batch(
      `SELECT ${origins.join(", ")};
       SELECT c.oid::regclass FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
       WHERE l.pid = pg_backend_pid() AND c.oid >= 16384 AND ${LOCKABLE}
         AND has_schema_privilege(c.relnamespace, 'USAGE')`,
    )) as [Result, Result];
    const columns = fields.map(({ name, dataTypeID, dataTypeModifier }, number) => {
      return {
        name,
        type: dataTypeID,
        modifier: dataTypeModifier,
        notNull: false,
        number,
        locale: locales.rows[0]?.[number],
      };
    });
    return { label: "the query", sql, locks: locks.rows.flat() as string[], details: { columns } };
  } catch (error) {
    if (hasCode(error, "source", "locked") && !error.transient) return error;
    throw error;
  } finally {
    await session.batch("ROLLBACK");
  }
}

function assemble({ label, sql, locks, details }: Found, types: Map<number, CatalogType>): PostgresTable {
  const [columns, indexes] = [details.columns ?? [], details.indexes ?? []];
  const columnsOf = (numbers: number[]) => numbers.map((number) => columns.find((column) => column.number === number));
  const namesOf = (numbers: number[]): string[] => columnsOf(numbers).map((column) => column?.name as string);
  const reported = (type: number, modifier: number): string => {
    const [base, baseModifier] = beneathDomains(type, modifier, types);
    return resultType(base.oid, baseModifier);
  };
  // An index on a parent table does not cover the rows of its children.
  const unique = indexes.filter(
    (index) => index.unique && !details.inherited && columnsOf(index.columns).every((column) => column?.notNull),
  );
  return {
    label,
    sql,
    columns: columns.map(({ name, type, modifier, notNull, number, locale }) => ({
      name,
      ...mapType(quoteName(name), type, modifier, types),
      nullable: !notNull,
      indexed: indexes.some((index) => index.columns[0] === number),
      collation: collationOf(beneathDomains(type, modifier, types)[0], locale),
    })),
    columnIds: details.oid
      ? Object.fromEntries(columns.map(({ name, number }) => [name, `${details.oid}.${number}`]))
      : undefined,
    primaryKey: namesOf(indexes.find((index) => index.primary)?.columns ?? []),
    uniqueKeys: unique.map((index) => namesOf(index.columns)),
    estimatedRows: details.rows || undefined,
    locks,
    lockedLate: !details.lockable,
    pages: details.heap ? (details.pages ?? 0) : 0,
    showsWriter: details.heap ?? false,
    resultTypes: new Map(columns.map(({ name, type, modifier }) => [name, reported(type, modifier)])),
  };
}

/** Three round trips for any number of tables, and four more for each query. */
export async function describeTables(
  session: Session,
  requests: readonly SourceRequest[],
  searchPath: string,
): Promise<(PostgresTable | KakehiError)[]> {
  const entries = await listEntries(session, searchPath);
  const named = requests.map((request) => ("from" in request ? findEntry(entries, request.from) : request));
  const oids = named.flatMap((item) => ("oid" in item ? [item.oid] : []));
  const detailsByOid = new Map((await readDetails(session, oids)).map((details) => [details.oid, details]));
  const found: (Found | KakehiError)[] = [];
  for (const item of named) {
    if (item instanceof KakehiError) found.push(item);
    else if ("query" in item) found.push(await inspectQuery(session, item.query, searchPath));
    else {
      const details: Partial<Details> = detailsByOid.get(item.oid) ?? {};
      found.push({ label: item.path, sql: item.sql, locks: details.lockable ? [item.sql] : [], details });
    }
  }
  const used = found.flatMap((item) => (item instanceof KakehiError ? [] : (item.details.columns ?? [])));
  const types = await readTypes(
    session,
    used.map((column) => column.type),
  );
  return found.map((item) => (item instanceof KakehiError ? item : assemble(item, types)));
}
