BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'copy');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'copy';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'copy' ORDER BY ordinal_position;
DELETE FROM "original"."copy";
COPY "original"."copy" ("id", "status", "amount", "updated_at")
  FROM 's3://kakehi-test/loads//kakehi-loads/…/…/manifest.json' IAM_ROLE default
  MANIFEST FORMAT AS CSV GZIP NULL AS 'null-…' COMPUPDATE OFF;
SELECT pg_last_copy_count();
UPDATE "kakehi_state"."tables" SET "mode" = 'replace', "row_count" = CAST('3' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "cursor_values" = NULL, "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"key":["id"],"position":{"system":"…","offset":"…","timeline":1,"at":…},"source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}}}' WHERE ("schema_name" = 'original') AND ("table_name" = 'copy');
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
