BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'changes');
SELECT "schema_name", "table_name", "slot", "state", "captured_at", "row_count", "lag_seconds", "columns", "table_schema" FROM "kakehi_state"."snapshots" WHERE ("schema_name" = 'original') AND ("table_name" = 'changes');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'changes__versions';
SELECT column_name FROM svv_columns WHERE table_schema = 'original_history' AND table_name = 'changes__versions' ORDER BY ordinal_position;
SELECT abs(CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END % 1), CAST(mod(sum(CAST(strtol(left(md5(coalesce(CAST(CAST("id" AS VARCHAR(256)) AS VARCHAR(256)), '') || '|' || coalesce(CAST(octet_length("status") AS VARCHAR(256)), '') || ':' || coalesce(CAST("status" AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST(floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION)) AS BIGINT) END AS VARCHAR(256)), '') || ':' || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST("amount" * power(CAST(2 AS DOUBLE PRECISION), 56 - floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION))) AS BIGINT) END AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN NOT (abs("amount") > 1e-280 AND abs("amount") < 1e280) THEN CAST("amount" AS VARCHAR(256)) END AS VARCHAR(256)), '') || '|' || coalesce(CAST((rtrim(rtrim(to_char(CAST("updated_at" AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.') || '+00') AS VARCHAR(256)), '') || '|'), 15), 16) AS DECIMAL(38,0))), CAST(… AS DECIMAL(38,0))) AS BIGINT) FROM (SELECT "id", "status", "amount", "updated_at" FROM "original_history"."changes__versions" WHERE _valid_from <= CAST('2026-03-02' AS DATE) AND _valid_to > CAST('2026-03-02' AS DATE)) AS t GROUP BY 1;
CREATE TABLE "kakehi_staging"."stage_…" ("id" BIGINT, "hash" BIGINT) BACKUP NO DISTKEY ("id");
COPY "kakehi_staging"."stage_…" ("id", "hash")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT id, max(side) AS side FROM (
  SELECT id, hash, 1 AS side FROM "kakehi_staging"."stage_…"
  UNION ALL SELECT CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END, strtol(left(md5(coalesce(CAST(CAST("id" AS VARCHAR(256)) AS VARCHAR(256)), '') || '|' || coalesce(CAST(octet_length("status") AS VARCHAR(256)), '') || ':' || coalesce(CAST("status" AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST(floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION)) AS BIGINT) END AS VARCHAR(256)), '') || ':' || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST("amount" * power(CAST(2 AS DOUBLE PRECISION), 56 - floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION))) AS BIGINT) END AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN NOT (abs("amount") > 1e-280 AND abs("amount") < 1e280) THEN CAST("amount" AS VARCHAR(256)) END AS VARCHAR(256)), '') || '|' || coalesce(CAST((rtrim(rtrim(to_char(CAST("updated_at" AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.') || '+00') AS VARCHAR(256)), '') || '|'), 15), 16), -1 FROM (SELECT "id", "status", "amount", "updated_at" FROM "original_history"."changes__versions" WHERE _valid_from <= CAST('2026-03-02' AS DATE) AND _valid_to > CAST('2026-03-02' AS DATE)) AS t
  ) AS u GROUP BY id HAVING sum(CAST(hash AS DECIMAL(38,0)) * side) <> 0;
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT id FROM "kakehi_staging"."stage_…" WHERE side = 1 LIMIT 500001;
CREATE TABLE "kakehi_staging"."stage_…" ("id" INTEGER, "status" VARCHAR(80), "amount" DOUBLE PRECISION, "updated_at" TIMESTAMPTZ) BACKUP NO DISTKEY ("id");
COPY "kakehi_staging"."stage_…" ("id", "status", "amount", "updated_at")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT * FROM (SELECT "id", "status", "amount", "updated_at" FROM "original_history"."changes__versions" WHERE _valid_from <= CAST('2026-03-02' AS DATE) AND _valid_to > CAST('2026-03-02' AS DATE)) AS t WHERE CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END IN (SELECT id FROM "kakehi_staging"."stage_…");
SELECT count(*) FROM "kakehi_staging"."stage_…";
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT t.*, 1 AS _kakehi_twice FROM "kakehi_staging"."stage_…" AS t WHERE EXISTS (SELECT 1 FROM (SELECT "id" FROM "kakehi_staging"."stage_…" AS d GROUP BY "id" HAVING count(*) > 1) AS kakehi_k WHERE kakehi_k."id" = t."id") AND EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = t."id") UNION ALL SELECT t.*, 0 FROM "kakehi_staging"."stage_…" AS t WHERE (NOT EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = t."id"));
SELECT count(*) FROM "kakehi_staging"."stage_…";
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT s."id", s."status", s."amount", s."updated_at", CASE WHEN t."id" IS NULL THEN 1 ELSE 0 END AS _kakehi_new,
  0 AS _kakehi_missed
  FROM "kakehi_staging"."stage_…" AS s LEFT JOIN "kakehi_staging"."stage_…" AS t ON s."id" = t."id" WHERE t."id" IS NULL OR (s."id" <> t."id" OR (s."id" IS NULL AND t."id" IS NOT NULL) OR (s."id" IS NOT NULL AND t."id" IS NULL)) OR (s."status" <> t."status" OR octet_length(s."status") <> octet_length(t."status") OR (s."status" IS NULL AND t."status" IS NOT NULL) OR (s."status" IS NOT NULL AND t."status" IS NULL)) OR ((s."amount" <> t."amount" OR (s."amount" IS NULL AND t."amount" IS NOT NULL) OR (s."amount" IS NOT NULL AND t."amount" IS NULL)) OR (CAST(s."amount" AS VARCHAR(256)) <> CAST(t."amount" AS VARCHAR(256)) OR octet_length(CAST(s."amount" AS VARCHAR(256))) <> octet_length(CAST(t."amount" AS VARCHAR(256))) OR (CAST(s."amount" AS VARCHAR(256)) IS NULL AND CAST(t."amount" AS VARCHAR(256)) IS NOT NULL) OR (CAST(s."amount" AS VARCHAR(256)) IS NOT NULL AND CAST(t."amount" AS VARCHAR(256)) IS NULL))) OR (s."updated_at" <> t."updated_at" OR (s."updated_at" IS NULL AND t."updated_at" IS NOT NULL) OR (s."updated_at" IS NOT NULL AND t."updated_at" IS NULL));
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT sum(_kakehi_new), sum(_kakehi_missed) FROM "kakehi_staging"."stage_…";
UPDATE "original_history"."changes__versions" SET _valid_to = CAST('2026-03-02' AS DATE) WHERE _valid_from <= CAST('2026-03-02' AS DATE) AND _valid_to > CAST('2026-03-02' AS DATE) AND EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = "changes__versions"."id");
INSERT INTO "original_history"."changes__versions" ("id", "status", "amount", "updated_at", _valid_from, _valid_to) SELECT "id", "status", "amount", "updated_at", CAST('2026-03-02' AS DATE), CAST('9999-12-31' AS DATE) FROM "kakehi_staging"."stage_…";
SELECT count(*) FROM "original_history"."changes__versions" WHERE _valid_from <= CAST('2026-03-02' AS DATE) AND _valid_to > CAST('2026-03-02' AS DATE);
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
INSERT INTO "kakehi_state"."snapshots" ("schema_name", "table_name", "slot", "state", "captured_at", "row_count", "lag_seconds", "columns", "table_schema") VALUES ('original', 'changes', '2026-03-02', 'loaded', CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), CAST('4' AS BIGINT), NULL, '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', NULL);
SET statement_timeout TO 60000;
CREATE OR REPLACE VIEW "original"."changes" AS SELECT l.slot AS _slot, l.captured_at AS _captured_at, v."id", v."status", v."amount", v."updated_at" FROM (SELECT CAST(slot AS DATE) AS slot, captured_at
  FROM "kakehi_state"."snapshots" WHERE ("schema_name" = 'original') AND ("table_name" = 'changes') AND (state <> 'expired')) AS l JOIN "original_history"."changes__versions" AS v ON v._valid_from <= l.slot AND l.slot < v._valid_to WITH NO SCHEMA BINDING;
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'changes__latest';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'changes__latest' ORDER BY ordinal_position;
UPDATE "kakehi_state"."tables" SET "mode" = 'snapshot', "row_count" = CAST('7' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = NULL, "cursor_values" = NULL, "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"layout":"delta","every":"day","source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"position":{"system":"…","offset":"…","timeline":1,"at":…},"key":["id"],"retention":{"daily":1},"latestView":"…"}' WHERE ("schema_name" = 'original') AND ("table_name" = 'changes');
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
SELECT pg_backend_pid();
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.changes';
BEGIN;
LOCK "kakehi_state"."leases", "kakehi_state"."lease_renewals";
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.changes';
DELETE FROM "kakehi_state"."leases" WHERE name = 'original.changes';
DELETE FROM "kakehi_state"."lease_renewals" WHERE token NOT IN (SELECT token FROM "kakehi_state"."leases");
INSERT INTO "kakehi_state"."leases" VALUES ('original.changes', '…', '…', …, getdate());
INSERT INTO "kakehi_state"."lease_renewals" VALUES ('…', dateadd(second, 45, getdate()));
COMMIT;
ROLLBACK;
BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'changes');
SELECT "schema_name", "table_name", "slot", "state", "captured_at", "row_count", "lag_seconds", "columns", "table_schema" FROM "kakehi_state"."snapshots" WHERE ("schema_name" = 'original') AND ("table_name" = 'changes');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'changes__versions';
SELECT column_name FROM svv_columns WHERE table_schema = 'original_history' AND table_name = 'changes__versions' ORDER BY ordinal_position;
UPDATE "kakehi_state"."snapshots" SET "state" = 'expired', "columns" = NULL WHERE ("schema_name" = 'original') AND ("table_name" = 'changes') AND (slot IN ('2026-03-01'));
SET statement_timeout TO 60000;
CREATE OR REPLACE VIEW "original"."changes" AS SELECT l.slot AS _slot, l.captured_at AS _captured_at, v."id", v."status", v."amount", v."updated_at" FROM (SELECT CAST(slot AS DATE) AS slot, captured_at
  FROM "kakehi_state"."snapshots" WHERE ("schema_name" = 'original') AND ("table_name" = 'changes') AND (state <> 'expired')) AS l JOIN "original_history"."changes__versions" AS v ON v._valid_from <= l.slot AND l.slot < v._valid_to WITH NO SCHEMA BINDING;
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'changes__latest';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'changes__latest' ORDER BY ordinal_position;
UPDATE "kakehi_state"."tables" SET "mode" = 'snapshot', "row_count" = CAST('4' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = NULL, "cursor_values" = NULL, "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"layout":"delta","every":"day","source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"position":{"system":"…","offset":"…","timeline":1,"at":…},"key":["id"],"retention":{"daily":1},"latestView":"…"}' WHERE ("schema_name" = 'original') AND ("table_name" = 'changes');
DELETE FROM "original_history"."changes__versions" WHERE (_valid_to <= CAST('2026-03-02' AS DATE));
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
