BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
CREATE TABLE "kakehi_staging"."stage_…" ("id" INTEGER, "status" VARCHAR(40), "amount" DOUBLE PRECISION, "updated_at" TIMESTAMPTZ) BACKUP NO DISTKEY ("id");
COPY "kakehi_staging"."stage_…" ("id", "status", "amount", "updated_at")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT s."id", s."status", s."amount", s."updated_at", CASE WHEN k."id" IS NULL THEN 1 ELSE 0 END AS _kakehi_new,
  CASE WHEN (s."updated_at" >= CAST('2026-01-31 23:50:00.000+00' AS TIMESTAMPTZ) OR (s."updated_at" IS NULL)) AND (t."id" IS NULL OR (s."updated_at" <> t."updated_at" OR (s."updated_at" IS NULL AND t."updated_at" IS NOT NULL) OR (s."updated_at" IS NOT NULL AND t."updated_at" IS NULL))) THEN 0 ELSE 1 END AS _kakehi_missed
  FROM "kakehi_staging"."stage_…" AS s LEFT JOIN "original"."orders" AS k ON s."id" = k."id" LEFT JOIN (SELECT * FROM "original"."orders" WHERE "updated_at" >= CAST('2026-01-31 23:50:00.000+00' AS TIMESTAMPTZ) OR ("updated_at" IS NULL)) AS t ON s."id" = t."id" WHERE t."id" IS NULL OR (s."id" <> t."id" OR (s."id" IS NULL AND t."id" IS NOT NULL) OR (s."id" IS NOT NULL AND t."id" IS NULL)) OR (s."status" <> t."status" OR octet_length(s."status") <> octet_length(t."status") OR (s."status" IS NULL AND t."status" IS NOT NULL) OR (s."status" IS NOT NULL AND t."status" IS NULL)) OR ((s."amount" <> t."amount" OR (s."amount" IS NULL AND t."amount" IS NOT NULL) OR (s."amount" IS NOT NULL AND t."amount" IS NULL)) OR (CAST(s."amount" AS VARCHAR(256)) <> CAST(t."amount" AS VARCHAR(256)) OR octet_length(CAST(s."amount" AS VARCHAR(256))) <> octet_length(CAST(t."amount" AS VARCHAR(256))) OR (CAST(s."amount" AS VARCHAR(256)) IS NULL AND CAST(t."amount" AS VARCHAR(256)) IS NOT NULL) OR (CAST(s."amount" AS VARCHAR(256)) IS NOT NULL AND CAST(t."amount" AS VARCHAR(256)) IS NULL))) OR (s."updated_at" <> t."updated_at" OR (s."updated_at" IS NULL AND t."updated_at" IS NOT NULL) OR (s."updated_at" IS NOT NULL AND t."updated_at" IS NULL));
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT sum(_kakehi_new), sum(_kakehi_missed) FROM "kakehi_staging"."stage_…";
UPDATE "original"."orders" SET "status" = kakehi_s."status", "amount" = kakehi_s."amount", "updated_at" = kakehi_s."updated_at" FROM "kakehi_staging"."stage_…" AS kakehi_s
  WHERE "orders"."id" = kakehi_s."id" AND kakehi_s._kakehi_new = 0;
INSERT INTO "original"."orders" ("id", "status", "amount", "updated_at") SELECT "id", "status", "amount", "updated_at" FROM "kakehi_staging"."stage_…" WHERE _kakehi_new = 1;
SELECT (rtrim(rtrim(to_char(CAST(most AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.') || '+00') FROM (SELECT max("updated_at") AS most FROM "kakehi_staging"."stage_…" WHERE "updated_at" <= CAST('…' AS TIMESTAMPTZ)) AS newest;
UPDATE "kakehi_state"."tables" SET "mode" = 'incremental', "row_count" = CAST('3' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "cursor_values" = '{"updated_at":"2026-02-01 00:00:00+00"}', "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"key":["id"],"position":{"system":"…","offset":"…","timeline":1,"at":…},"archive":[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}],"source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"table":["orders","public.orders"]},"signature":"…","keepsDeleted":false}' WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
