BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'days');
SELECT "schema_name", "table_name", "slot", "state", "captured_at", "row_count", "lag_seconds", "columns", "table_schema" FROM "kakehi_state"."snapshots" WHERE ("schema_name" = 'original') AND ("table_name" = 'days');
SELECT tablename FROM pg_tables WHERE schemaname = 'original_history';
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'days_20260302';
CREATE TABLE "original_history"."days_20260302" ("id" INTEGER, "status" VARCHAR(80), "amount" DOUBLE PRECISION, "updated_at" TIMESTAMPTZ) SORTKEY ("id");
COPY "original_history"."days_20260302" ("id", "status", "amount", "updated_at")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
INSERT INTO "kakehi_state"."snapshots" ("schema_name", "table_name", "slot", "state", "captured_at", "row_count", "lag_seconds", "columns", "table_schema") VALUES ('original', 'days', '2026-03-02', 'loaded', CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), CAST('3' AS BIGINT), NULL, '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', NULL);
SET statement_timeout TO 60000;
CREATE OR REPLACE VIEW "original"."days" AS SELECT CAST('2026-03-01' AS DATE) AS _slot, CAST('2026-03-01 00:00:00.000+00' AS TIMESTAMPTZ) AS _captured_at, "id", "status", "amount", "updated_at" FROM "original_history"."days_20260301"
  UNION ALL SELECT CAST('2026-03-02' AS DATE) AS _slot, CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ) AS _captured_at, "id", "status", "amount", "updated_at" FROM "original_history"."days_20260302" WITH NO SCHEMA BINDING;
SET statement_timeout TO 60000;
CREATE OR REPLACE VIEW "original"."days__latest" AS SELECT CAST('2026-03-02' AS DATE) AS _slot, CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ) AS _captured_at, "id", "status", "amount", "updated_at" FROM "original_history"."days_20260302" WITH NO SCHEMA BINDING;
UPDATE "kakehi_state"."tables" SET "mode" = 'snapshot', "row_count" = CAST('6' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = NULL, "cursor_values" = NULL, "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"layout":"series","every":"day","source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"position":{"system":"…","offset":"…","timeline":1,"at":…},"key":["id"],"retention":{"daily":1},"latestView":"…"}' WHERE ("schema_name" = 'original') AND ("table_name" = 'days');
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
SELECT pg_backend_pid();
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.days';
BEGIN;
LOCK "kakehi_state"."leases", "kakehi_state"."lease_renewals";
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.days';
DELETE FROM "kakehi_state"."leases" WHERE name = 'original.days';
DELETE FROM "kakehi_state"."lease_renewals" WHERE token NOT IN (SELECT token FROM "kakehi_state"."leases");
INSERT INTO "kakehi_state"."leases" VALUES ('original.days', '…', '…', …, getdate());
INSERT INTO "kakehi_state"."lease_renewals" VALUES ('…', dateadd(second, 45, getdate()));
COMMIT;
ROLLBACK;
BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'days');
SELECT "schema_name", "table_name", "slot", "state", "captured_at", "row_count", "lag_seconds", "columns", "table_schema" FROM "kakehi_state"."snapshots" WHERE ("schema_name" = 'original') AND ("table_name" = 'days');
SELECT tablename FROM pg_tables WHERE schemaname = 'original_history';
SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
  WHERE v.oid <> d.refobjid AND d.refobjid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'days_20260301') ORDER BY 1, 2;
SELECT schemaname, viewname FROM pg_views
  WHERE strpos(lower(definition), 'no schema binding') > 0 AND strpos(lower(definition), 'days_20260301') > 0 ORDER BY 1, 2;
UPDATE "kakehi_state"."snapshots" SET "state" = 'expired', "columns" = NULL WHERE ("schema_name" = 'original') AND ("table_name" = 'days') AND (slot IN ('2026-03-01'));
SET statement_timeout TO 60000;
CREATE OR REPLACE VIEW "original"."days" AS SELECT CAST('2026-03-02' AS DATE) AS _slot, CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ) AS _captured_at, "id", "status", "amount", "updated_at" FROM "original_history"."days_20260302" WITH NO SCHEMA BINDING;
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'days__latest';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'days__latest' ORDER BY ordinal_position;
UPDATE "kakehi_state"."tables" SET "mode" = 'snapshot', "row_count" = CAST('3' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = NULL, "cursor_values" = NULL, "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"layout":"series","every":"day","source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"position":{"system":"…","offset":"…","timeline":1,"at":…},"key":["id"],"retention":{"daily":1},"latestView":"…"}' WHERE ("schema_name" = 'original') AND ("table_name" = 'days');
SET statement_timeout TO 60000;
DROP TABLE "original_history"."days_20260301";
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
