BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT abs(CASE WHEN "id" IS NULL THEN 0 ELSE CAST("id" AS BIGINT) END % 1), CAST(mod(sum(CAST(strtol(left(md5(coalesce(CAST(CAST("id" AS VARCHAR(256)) AS VARCHAR(256)), '') || '|' || coalesce(CAST(octet_length("status") AS VARCHAR(256)), '') || ':' || coalesce(CAST("status" AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST(floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION)) AS BIGINT) END AS VARCHAR(256)), '') || ':' || coalesce(CAST(CASE WHEN abs("amount") > 1e-280 AND abs("amount") < 1e280 THEN CAST("amount" * power(CAST(2 AS DOUBLE PRECISION), 56 - floor(ln(abs("amount")) * CAST(1.442695 AS DOUBLE PRECISION))) AS BIGINT) END AS VARCHAR(256)), '') || coalesce(CAST(CASE WHEN NOT (abs("amount") > 1e-280 AND abs("amount") < 1e280) THEN CAST("amount" AS VARCHAR(256)) END AS VARCHAR(256)), '') || '|' || coalesce(CAST((rtrim(rtrim(to_char(CAST("updated_at" AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.') || '+00') AS VARCHAR(256)), '') || '|'), 15), 16) AS DECIMAL(38,0))), CAST(… AS DECIMAL(38,0))) AS BIGINT) FROM "original"."orders" AS t GROUP BY 1;
SELECT column_name, data_type, is_nullable, distkey, sortkey, column_default FROM svv_redshift_columns
  WHERE database_name = current_database() AND schema_name = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT c.reldiststyle FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY conname;
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT array_to_string(c.relacl, ',') FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT remarks FROM svv_tables WHERE table_schema = 'original' AND table_name = 'orders' AND remarks IS NOT NULL;
SELECT column_name, remarks FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' AND remarks IS NOT NULL ORDER BY ordinal_position;
SELECT pg_get_userbyid(c.relowner), pg_get_userbyid(c.relowner) = current_user FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
CREATE TABLE "original"."_kakehi_copy_…" ("id" integer, "status" VARCHAR(80), "amount" double precision, "updated_at" timestamp with time zone) DISTKEY ("id") SORTKEY ("updated_at");
INSERT INTO "original"."_kakehi_copy_…" SELECT "id", CAST("status" AS VARCHAR(80)), "amount", "updated_at" FROM "original"."orders";
SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
  WHERE v.oid <> d.refobjid AND d.refobjid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY 1, 2;
SELECT un.nspname, u.relname, k.conname, pg_get_constraintdef(k.oid) FROM pg_constraint AS k
  JOIN pg_class AS u ON u.oid = k.conrelid JOIN pg_namespace AS un ON un.oid = u.relnamespace
  WHERE k.conrelid <> k.confrelid AND k.confrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY 1, 2, 3;
SET statement_timeout TO 60000;
DROP TABLE "original"."orders";
ALTER TABLE "original"."_kakehi_copy_…" RENAME TO "orders";
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT array_to_string(c.relacl, ',') FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT count(*) FROM "original"."orders";
UPDATE "kakehi_state"."tables" SET "mode" = 'incremental', "row_count" = CAST('3' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "cursor_values" = '{"updated_at":"2026-02-01 00:00:00+00"}', "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20},"earlier":[{"kind":"text","length":10}]},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"key":["id"],"position":{"system":"…","offset":"…","timeline":1,"at":…},"archive":[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}],"source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"signature":"…","keepsDeleted":false}' WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
