-- What makes a throwaway PostgreSQL database behave as Redshift does. It edits the system catalogs.
CREATE SCHEMA standin;
CREATE SCHEMA redshift;

-- VARCHAR(n) is a domain over bpchar, whose comparisons ignore trailing blanks. This makes its functions keep them.
UPDATE pg_cast SET castfunc = 0, castmethod = 'b' WHERE castsource = 'bpchar'::regtype AND casttarget = 'text'::regtype;

CREATE TABLE standin.names (short text, long text);
CREATE TABLE standin.layouts (relation oid, style text, distkey text, sortkey text[]);
CREATE TABLE standin.keys (id serial, relation oid, name text, definition text);
CREATE TABLE standin.views (relation oid, query text, definition text, late boolean);

CREATE FUNCTION standin.name(name) RETURNS text STABLE LANGUAGE sql AS
  $$ SELECT CASE WHEN $1 LIKE 'long\_%' THEN (SELECT min(long) FROM standin.names WHERE short = $1) ELSE $1::text END $$;

-- An explicit cast to VARCHAR cuts silently, prints a float with 15 digits, and refuses a boolean.
CREATE FUNCTION standin.cut(text, integer) RETURNS text IMMUTABLE LANGUAGE sql AS
  $$ SELECT CASE WHEN octet_length($1) <= $2 THEN $1 ELSE left($1, $2 / 4) END $$;
CREATE FUNCTION standin.cut(anyelement, integer) RETURNS text STABLE LANGUAGE sql AS $$ SELECT standin.cut($1::text, $2) $$;
CREATE FUNCTION standin.cut(float8, integer) RETURNS text STABLE LANGUAGE sql SET extra_float_digits = 0 AS $$ SELECT $1::text $$;
CREATE FUNCTION standin.cut(boolean, integer) RETURNS text LANGUAGE plpgsql AS
  $$ BEGIN RAISE 'cannot cast type boolean to character varying'; END $$;
DO $$ DECLARE exact text; BEGIN
  -- These would otherwise be taken for floats.
  FOREACH exact IN ARRAY ARRAY['smallint', 'integer', 'bigint', 'numeric'] LOOP
    EXECUTE format('CREATE FUNCTION standin.cut(%s, integer) RETURNS text IMMUTABLE LANGUAGE sql AS ''SELECT $1::text''', exact);
  END LOOP;
END $$;

CREATE FUNCTION redshift.getdate() RETURNS timestamp STABLE LANGUAGE sql AS
  $$ SELECT date_trunc('second', statement_timestamp())::timestamp $$;
CREATE FUNCTION redshift.dateadd(text, integer, timestamp) RETURNS timestamp LANGUAGE sql AS $$ SELECT $3 + ($2 || ' ' || $1)::interval $$;
CREATE FUNCTION redshift.strtol(text, integer) RETURNS bigint IMMUTABLE LANGUAGE sql AS $$ SELECT ('x' || lpad($1, 16, '0'))::bit(64)::bigint $$;
CREATE FUNCTION redshift.to_hex(bytea) RETURNS text IMMUTABLE LANGUAGE sql AS $$ SELECT encode($1, 'hex') $$;
CREATE FUNCTION redshift.from_hex(text) RETURNS bytea IMMUTABLE LANGUAGE sql AS $$ SELECT decode($1, 'hex') $$;
CREATE FUNCTION redshift.db_collation() RETURNS text LANGUAGE sql AS $$ SELECT 'case_sensitive' $$;
CREATE FUNCTION redshift.len(text) RETURNS integer IMMUTABLE LANGUAGE sql AS $$ SELECT length($1) $$;
CREATE FUNCTION redshift.version() RETURNS text LANGUAGE sql AS $$ SELECT 'PostgreSQL 8.0.2, Redshift stand-in' $$;
CREATE FUNCTION redshift.pg_get_constraintdef(integer) RETURNS text LANGUAGE sql AS $$ SELECT definition FROM standin.keys WHERE id = $1 $$;
CREATE FUNCTION redshift.md5(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
  IF octet_length($1) > 65535 THEN RAISE 'Result size exceeds the VARCHAR limit'; END IF;
  RETURN pg_catalog.md5($1);
END $$;

-- A late-binding view is an ordinary one with its dependencies erased, bound again whenever a name that it reads
-- is defined. While that table is missing, a query on it fails.
CREATE FUNCTION standin.unbind(view regclass) RETURNS void LANGUAGE sql AS $$
  DELETE FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_rewrite'::regclass AND refobjid <> view
    AND objid IN (SELECT oid FROM pg_catalog.pg_rewrite WHERE ev_class = view) $$;

CREATE FUNCTION standin.define_view(view text, query text, definition text, late boolean, replacing boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE width integer := (SELECT relnatts FROM pg_catalog.pg_class WHERE oid = to_regclass(view));
BEGIN
  EXECUTE format('CREATE %s VIEW %s AS %s', CASE WHEN replacing THEN 'OR REPLACE' END, view, query);
  IF width <> (SELECT relnatts FROM pg_catalog.pg_class WHERE oid = view::regclass) THEN
    RAISE 'cannot change number of columns in view' USING ERRCODE = '42P16';
  END IF;
  DELETE FROM standin.views WHERE relation = view::regclass;
  INSERT INTO standin.views VALUES (view::regclass, query, definition, late);
  IF late THEN PERFORM standin.unbind(view); END IF;
END $$;

-- Being immutable, it fails while the query is planned, as a view that cannot be bound does.
CREATE FUNCTION standin.fail(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE '%', $1; END $$;

CREATE FUNCTION standin.check_droppable(target regclass, dropped text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF EXISTS (SELECT FROM standin.layouts WHERE relation = target AND dropped = ANY (sortkey || distkey)) THEN
    RAISE 'cannot drop distkey or sortkey column "%"', dropped;
  END IF;
END $$;

CREATE FUNCTION standin.check_unreferenced(target regclass) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF EXISTS (SELECT FROM redshift.pg_constraint JOIN pg_catalog.pg_class c ON c.oid = conrelid WHERE confrelid = target AND conrelid <> target) THEN
    RAISE 'cannot drop table % because other objects depend on it', target USING ERRCODE = '2BP01';
  END IF;
END $$;

CREATE FUNCTION standin.rebind(changed text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE v record;
BEGIN
  FOR v IN SELECT s.relation::regclass AS view, s.query, c.relnamespace::regnamespace || ' . ' || c.relname AS name
    FROM standin.views s JOIN pg_catalog.pg_class c ON c.oid = s.relation
    WHERE s.late AND strpos(replace(s.query, '"', '') || ' ', ' ' || replace(changed, '"', '') || ' ') > 0
  LOOP
    BEGIN
      EXECUTE 'CREATE TEMPORARY VIEW probe AS ' || v.query;
      -- A view of * loses a column with its table.
      IF (SELECT relnatts FROM pg_catalog.pg_class WHERE oid = 'probe'::regclass)
        < (SELECT relnatts FROM pg_catalog.pg_class WHERE oid = v.view) THEN
        EXECUTE format('DROP VIEW %1$s; CREATE VIEW %1$s AS %2$s', v.view, v.query);
        UPDATE standin.views SET relation = v.name::regclass WHERE relation = v.view;
        v.view := v.name::regclass;
      END IF;
      UPDATE pg_catalog.pg_attribute a SET (atttypid, atttypmod, attlen, attbyval, attalign, attstorage, attcollation)
        = (p.atttypid, p.atttypmod, p.attlen, p.attbyval, p.attalign, p.attstorage, p.attcollation)
      FROM pg_catalog.pg_attribute p WHERE p.attrelid = 'probe'::regclass AND a.attrelid = v.view AND a.attname = p.attname
        AND (a.atttypid, a.atttypmod) <> (p.atttypid, p.atttypmod);
      DROP VIEW probe;
      EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', v.view, v.query);
      PERFORM standin.unbind(v.view);
      PERFORM standin.rebind(v.name);
    EXCEPTION
      WHEN undefined_column THEN
        EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s WHERE standin.fail(%L)', v.view,
          (SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
           FROM pg_catalog.pg_attribute WHERE attrelid = v.view), SQLERRM);
      WHEN syntax_error_or_access_rule_violation OR internal_error THEN NULL;
    END;
  END LOOP;
END $$;

-- An empty field is NULL but in text, bytes are hex, and excess decimal digits are cut.
CREATE FUNCTION standin.copy(target regclass, columns text[], path text, manifest text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE c record; casts text[];
BEGIN
  EXECUTE format('CREATE TEMPORARY TABLE incoming (%s)', (SELECT string_agg(format('%I text', name), ', ') FROM unnest(columns) AS name));
  EXECUTE format('COPY incoming FROM %L', path);
  FOR c IN SELECT name, format_type(atttypid, atttypmod) AS type, atttypmod FROM unnest(columns) WITH ORDINALITY AS u(name, place)
    LEFT JOIN pg_catalog.pg_attribute ON attrelid = target AND attname = name ORDER BY place
  LOOP
    IF c.type IS NULL THEN RAISE 'column "%" does not exist', c.name; END IF;
    casts := casts || format(CASE WHEN c.type = 'bytea' THEN 'decode(%I, ''hex'')' WHEN c.type LIKE 'standin.%' THEN '%I::%s'
      WHEN c.type LIKE 'numeric%' THEN 'trunc(nullif(%I, '''')::numeric, %3$s)::%2$s' ELSE 'nullif(%I, '''')::%s' END,
      c.name, c.type, (c.atttypmod - 4) & 255);
    BEGIN
      EXECUTE format('SELECT count(%s) FROM incoming', casts[cardinality(casts)]);
    EXCEPTION WHEN data_exception OR check_violation THEN
      RAISE 'Load into table ''%'' failed.  Check ''sys_load_error_detail'' system table for details.', target USING ERRCODE = 'XX000',
        HINT = format('INSERT INTO redshift.sys_load_error_detail VALUES (%L, %L, %L, %L)', manifest, c.name, c.type, SQLERRM);
    END;
  END LOOP;
  EXECUTE format('INSERT INTO %s (%s) SELECT %s FROM incoming', target,
    (SELECT string_agg(quote_ident(name), ', ') FROM unnest(columns) AS name), array_to_string(casts, ', '));
  DROP TABLE incoming;
END $$;

CREATE TABLE redshift.sys_load_error_detail (file_name text, column_name text, column_type text, error_message text);

CREATE VIEW redshift.pg_class AS
  SELECT c.oid, standin.name(relname) AS relname, relnamespace, relowner, relkind, relacl,
    (SELECT CASE WHEN distkey IS NOT NULL THEN 1 ELSE CASE style WHEN 'even' THEN 0 WHEN 'all' THEN 8 ELSE 9 END END
     FROM standin.layouts WHERE relation = c.oid) AS reldiststyle
  FROM pg_catalog.pg_class c WHERE relkind IN ('r', 'v');
CREATE VIEW standin.relations AS
  SELECT c.*, nspname::text AS schema FROM redshift.pg_class c JOIN pg_namespace n ON n.oid = relnamespace;
CREATE VIEW redshift.pg_constraint AS
  SELECT id AS oid, coalesce(name, id::text) AS conname, relation AS conrelid,
    to_regclass(substring(definition FROM '(?i)references ([^ (]+)'))::oid AS confrelid FROM standin.keys;
CREATE VIEW redshift.pg_tables AS
  SELECT schema AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner FROM standin.relations WHERE relkind = 'r';
CREATE VIEW redshift.pg_views AS
  SELECT schema AS schemaname, relname AS viewname, definition FROM standin.relations JOIN standin.views ON relation = oid;
CREATE VIEW redshift.svv_tables AS
  SELECT schema AS table_schema, relname AS table_name, obj_description(oid, 'pg_class') AS remarks,
    CASE relkind WHEN 'r' THEN 'BASE TABLE' ELSE 'VIEW' END AS table_type FROM standin.relations;
CREATE VIEW redshift.svv_redshift_columns AS
  SELECT current_database() AS database_name, schema AS schema_name, relname AS table_name, standin.name(attname) AS column_name,
    attnum AS ordinal_position, CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END AS is_nullable,
    (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) AS column_default, col_description(oid, attnum) AS remarks,
    replace(regexp_replace(format_type(atttypid, atttypmod), 'standin.varchar_(\d+)', 'character varying(\1)'), 'bytea', 'binary varying(1024000)') AS data_type,
    coalesce(attname = distkey, false) AS distkey, coalesce(array_position(sortkey, attname::text), 0) AS sortkey
  FROM standin.relations JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped LEFT JOIN standin.layouts ON relation = oid;
CREATE VIEW redshift.svv_columns AS
  SELECT schema_name AS table_schema, table_name, column_name, ordinal_position, data_type, remarks FROM redshift.svv_redshift_columns;
CREATE VIEW standin.identities AS
  SELECT oid AS grantee, rolname::text AS identity_name, CASE WHEN rolcanlogin THEN 'user' ELSE 'role' END AS identity_type FROM pg_roles
  UNION ALL SELECT 0, 'public', 'public';
CREATE VIEW redshift.svv_relation_privileges AS
  SELECT schema AS namespace_name, relname AS relation_name, privilege_type, identity_name, identity_type, is_grantable AS admin_option
  FROM standin.relations, aclexplode(relacl) JOIN standin.identities USING (grantee) WHERE grantee <> relowner;
CREATE VIEW redshift.svv_column_privileges AS
  SELECT schema AS namespace_name, relname AS relation_name, standin.name(attname) AS column_name, privilege_type, identity_name, identity_type
  FROM standin.relations JOIN pg_attribute ON attrelid = oid, aclexplode(attacl) JOIN standin.identities USING (grantee);
CREATE VIEW redshift.svv_rls_relation AS
  SELECT current_database() AS datname, schema AS relschema, r.relname, relrowsecurity AS is_rls_on
  FROM standin.relations r JOIN pg_catalog.pg_class USING (oid);
CREATE TABLE redshift.svv_attached_masking_policy (schema_name text, table_name text);
CREATE VIEW redshift.svv_user_info AS
  SELECT rolname::text AS user_name, rolsuper AS superuser, 'UNRESTRICTED' AS syslog_access FROM pg_roles;
CREATE VIEW redshift.svv_transactions AS
  SELECT pid, xact_start AT TIME ZONE 'UTC' AS txn_start FROM pg_stat_activity WHERE xact_start IS NOT NULL;
CREATE VIEW redshift.svv_redshift_databases AS
  SELECT current_database() AS database_name, current_setting('standin.isolation') AS database_isolation_level;
GRANT USAGE ON SCHEMA standin, redshift TO PUBLIC;
GRANT ALL ON ALL TABLES IN SCHEMA standin, redshift TO PUBLIC;
