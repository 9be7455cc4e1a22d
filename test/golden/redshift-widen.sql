BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
CREATE TABLE "kakehi_staging"."stage_…" ("id" INTEGER, "status" VARCHAR(80), "amount" DOUBLE PRECISION, "updated_at" TIMESTAMPTZ) BACKUP NO DISTKEY ("id");
COPY "kakehi_staging"."stage_…" ("id", "status", "amount", "updated_at")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
SELECT column_name, data_type, is_nullable, distkey, sortkey FROM svv_redshift_columns
  WHERE database_name = current_database() AND schema_name = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT c.reldiststyle FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY conname;
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT remarks FROM svv_tables WHERE table_schema = 'original' AND table_name = 'orders' AND remarks IS NOT NULL;
SELECT column_name, remarks FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' AND remarks IS NOT NULL ORDER BY ordinal_position;
SELECT pg_get_userbyid(c.relowner), pg_get_userbyid(c.relowner) = current_user FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
CREATE TABLE "original"."_kakehi_copy_…" ("id" integer, "status" VARCHAR(80), "amount" double precision, "updated_at" timestamp with time zone) DISTKEY ("id") SORTKEY ("updated_at");
INSERT INTO "original"."_kakehi_copy_…" SELECT "id", CAST("status" AS VARCHAR(80)), "amount", "updated_at" FROM "original"."orders";
SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
  WHERE v.oid <> d.refobjid AND d.refobjid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY 1, 2;
DROP TABLE "original"."orders";
ALTER TABLE "original"."_kakehi_copy_…" RENAME TO "orders";
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT t.*, 1 AS _kakehi_twice FROM "original"."orders" AS t WHERE EXISTS (SELECT 1 FROM (SELECT "id" FROM "original"."orders" AS d GROUP BY "id" HAVING count(*) > 1) AS kakehi_k WHERE kakehi_k."id" = t."id") AND EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = t."id") UNION ALL SELECT t.*, 0 FROM "original"."orders" AS t WHERE (NOT EXISTS (SELECT 1 FROM "kakehi_staging"."stage_…" AS kakehi_k WHERE kakehi_k."id" = t."id"));
SELECT count(*) FROM "kakehi_staging"."stage_…";
CREATE TABLE "kakehi_staging"."stage_…" BACKUP NO AS SELECT s."id", s."status", s."amount", s."updated_at", CASE WHEN t."id" IS NULL THEN 1 ELSE 0 END AS _kakehi_new,
  0 AS _kakehi_missed
  FROM "kakehi_staging"."stage_…" AS s LEFT JOIN "original"."orders" AS t ON s."id" = t."id" WHERE t."id" IS NULL OR (s."id" <> t."id" OR (s."id" IS NULL AND t."id" IS NOT NULL) OR (s."id" IS NOT NULL AND t."id" IS NULL)) OR (s."status" <> t."status" OR octet_length(s."status") <> octet_length(t."status") OR (s."status" IS NULL AND t."status" IS NOT NULL) OR (s."status" IS NOT NULL AND t."status" IS NULL)) OR ((s."amount" <> t."amount" OR (s."amount" IS NULL AND t."amount" IS NOT NULL) OR (s."amount" IS NOT NULL AND t."amount" IS NULL)) OR (CAST(s."amount" AS VARCHAR(256)) <> CAST(t."amount" AS VARCHAR(256)) OR octet_length(CAST(s."amount" AS VARCHAR(256))) <> octet_length(CAST(t."amount" AS VARCHAR(256))) OR (CAST(s."amount" AS VARCHAR(256)) IS NULL AND CAST(t."amount" AS VARCHAR(256)) IS NOT NULL) OR (CAST(s."amount" AS VARCHAR(256)) IS NOT NULL AND CAST(t."amount" AS VARCHAR(256)) IS NULL))) OR (s."updated_at" <> t."updated_at" OR (s."updated_at" IS NULL AND t."updated_at" IS NOT NULL) OR (s."updated_at" IS NOT NULL AND t."updated_at" IS NULL));
SELECT count(*) FROM "kakehi_staging"."stage_…";
SELECT count(*) FROM "original"."orders";
UPDATE "kakehi_state"."tables" SET "mode" = 'incremental', "row_count" = CAST('3' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "cursor_values" = '{"updated_at":"2026-02-01 00:00:00+00"}', "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20},"earlier":[{"kind":"text","length":10}]},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"key":["id"],"position":{"system":"…","offset":"…"},"archive":[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}],"signature":"…","keepsDeleted":false}' WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DROP TABLE "kakehi_staging"."stage_…";
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
