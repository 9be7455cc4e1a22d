BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT abs(CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END % 1), CAST(mod(sum(CAST(strtol(left(md5(coalesce(CAST(CAST("id" AS VARCHAR(256)) AS VARCHAR(256)), '') || '|' || coalesce(CAST(octet_length("status") AS VARCHAR(256)), '') || ':' || coalesce(CAST("status" AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST(floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION)) AS BIGINT) END AS VARCHAR(256)), '') || ':' || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST("amount" * power(CAST(2 AS DOUBLE PRECISION), 56 - floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION))) AS BIGINT) END AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN NOT (abs("amount") > 1e-280 AND abs("amount") < 1e280) THEN CAST("amount" AS VARCHAR(256)) END AS VARCHAR(256)), '') || '|' || coalesce(CAST((rtrim(rtrim(to_char(CAST("updated_at" AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.') || '+00') AS VARCHAR(256)), '') || '|'), 15), 16) AS DECIMAL(38,0))), CAST(… AS DECIMAL(38,0))) AS BIGINT) FROM "original"."orders" AS t GROUP BY 1;
CREATE TABLE "kakehi_staging"."stage_…" ("id" BIGINT, "hash" BIGINT) BACKUP NO DISTKEY ("id");
COPY "kakehi_staging"."stage_…" ("id", "hash")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT id, max(side) AS side FROM (
  SELECT id, hash, 1 AS side FROM "kakehi_staging"."stage_…"
  UNION ALL SELECT CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END, strtol(left(md5(coalesce(CAST(CAST("id" AS VARCHAR(256)) AS VARCHAR(256)), '') || '|' || coalesce(CAST(octet_length("status") AS VARCHAR(256)), '') || ':' || coalesce(CAST("status" AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST(floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION)) AS BIGINT) END AS VARCHAR(256)), '') || ':' || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST("amount" * power(CAST(2 AS DOUBLE PRECISION), 56 - floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION))) AS BIGINT) END AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN NOT (abs("amount") > 1e-280 AND abs("amount") < 1e280) THEN CAST("amount" AS VARCHAR(256)) END AS VARCHAR(256)), '') || '|' || coalesce(CAST((rtrim(rtrim(to_char(CAST("updated_at" AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.') || '+00') AS VARCHAR(256)), '') || '|'), 15), 16), -1 FROM "original"."orders" AS t
  ) AS u GROUP BY id HAVING sum(CAST(hash AS DECIMAL(38,0)) * side) <> 0;
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT id FROM "kakehi_staging"."stage_…" WHERE side = 1 LIMIT 500001;
CREATE TABLE "kakehi_staging"."stage_…" ("id" INTEGER, "status" VARCHAR(40), "amount" DOUBLE PRECISION, "updated_at" TIMESTAMPTZ) BACKUP NO DISTKEY ("id");
COPY "kakehi_staging"."stage_…" ("id", "status", "amount", "updated_at")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT * FROM "original"."orders" AS t WHERE CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END IN (SELECT id FROM "kakehi_staging"."stage_…");
SELECT count(*) FROM "kakehi_staging"."stage_…";
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT t.*, 1 AS _kakehi_twice FROM "kakehi_staging"."stage_…" AS t WHERE EXISTS (SELECT 1 FROM (SELECT "id" FROM "kakehi_staging"."stage_…" AS d GROUP BY "id" HAVING count(*) > 1) AS kakehi_k WHERE kakehi_k."id" = t."id") AND EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = t."id") UNION ALL SELECT t.*, 0 FROM "kakehi_staging"."stage_…" AS t WHERE (NOT EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = t."id"));
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT count(*) FROM (SELECT 1 AS one FROM "kakehi_staging"."stage_…" WHERE _kakehi_twice = 1 GROUP BY "id") AS d;
SELECT count(*) FROM "kakehi_staging"."stage_…" WHERE "id" IS NULL;
SELECT count(*) FROM "original"."orders";
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted';
CREATE TABLE "original_history"."orders__deleted" ("id" INTEGER, "status" VARCHAR(40), "amount" DOUBLE PRECISION, "updated_at" TIMESTAMPTZ, "_deleted_at" TIMESTAMPTZ) DISTKEY ("id") SORTKEY ("updated_at");
INSERT INTO "original_history"."orders__deleted" ("id", "status", "amount", "updated_at", "_deleted_at") SELECT "id", "status", "amount", "updated_at", CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ) FROM "kakehi_staging"."stage_…";
DELETE FROM "original"."orders" WHERE EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = "orders"."id");
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT s."id", s."status", s."amount", s."updated_at", CASE WHEN t."id" IS NULL THEN 1 ELSE 0 END AS _kakehi_new,
  CASE WHEN (s."updated_at" >= CAST('2026-01-31 23:50:00.000+00' AS TIMESTAMPTZ) OR (s."updated_at" IS NULL)) AND (t."id" IS NULL OR (s."updated_at" <> t."updated_at" OR (s."updated_at" IS NULL AND t."updated_at" IS NOT NULL) OR (s."updated_at" IS NOT NULL AND t."updated_at" IS NULL))) THEN 0 ELSE 1 END AS _kakehi_missed
  FROM "kakehi_staging"."stage_…" AS s LEFT JOIN "kakehi_staging"."stage_…" AS t ON s."id" = t."id" WHERE t."id" IS NULL OR (s."id" <> t."id" OR (s."id" IS NULL AND t."id" IS NOT NULL) OR (s."id" IS NOT NULL AND t."id" IS NULL)) OR (s."status" <> t."status" OR octet_length(s."status") <> octet_length(t."status") OR (s."status" IS NULL AND t."status" IS NOT NULL) OR (s."status" IS NOT NULL AND t."status" IS NULL)) OR ((s."amount" <> t."amount" OR (s."amount" IS NULL AND t."amount" IS NOT NULL) OR (s."amount" IS NOT NULL AND t."amount" IS NULL)) OR (CAST(s."amount" AS VARCHAR(256)) <> CAST(t."amount" AS VARCHAR(256)) OR octet_length(CAST(s."amount" AS VARCHAR(256))) <> octet_length(CAST(t."amount" AS VARCHAR(256))) OR (CAST(s."amount" AS VARCHAR(256)) IS NULL AND CAST(t."amount" AS VARCHAR(256)) IS NOT NULL) OR (CAST(s."amount" AS VARCHAR(256)) IS NOT NULL AND CAST(t."amount" AS VARCHAR(256)) IS NULL))) OR (s."updated_at" <> t."updated_at" OR (s."updated_at" IS NULL AND t."updated_at" IS NOT NULL) OR (s."updated_at" IS NOT NULL AND t."updated_at" IS NULL));
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT sum(_kakehi_new), sum(_kakehi_missed) FROM "kakehi_staging"."stage_…";
UPDATE "original"."orders" SET "status" = kakehi_s."status", "amount" = kakehi_s."amount", "updated_at" = kakehi_s."updated_at" FROM "kakehi_staging"."stage_…" AS kakehi_s
  WHERE "orders"."id" = kakehi_s."id" AND kakehi_s._kakehi_new = 0;
INSERT INTO "original"."orders" ("id", "status", "amount", "updated_at") SELECT "id", "status", "amount", "updated_at" FROM "kakehi_staging"."stage_…" WHERE _kakehi_new = 1;
SELECT count(*) FROM "original"."orders";
UPDATE "kakehi_state"."tables" SET "mode" = 'incremental', "row_count" = CAST('2' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "cursor_values" = '{"updated_at":"2026-02-01 00:00:00+00"}', "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"key":["id"],"position":{"system":"…","offset":"…","timeline":1,"at":…},"archive":[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}],"source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"signature":"…","keepsDeleted":false}' WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
