BEGIN;
SELECT "schema_name", "table_name", "mode", "row_count", "synced_at", "reconciled_at", "cursor_values", "columns", "details" FROM "kakehi_state"."tables" WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT column_name FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT count(*) FROM "original"."orders";
SELECT count(*) FROM "original"."orders" WHERE NOT ("updated_at" >= CAST('2026-02-02 00:00:00.000+00' AS TIMESTAMPTZ) OR "updated_at" IS NULL);
SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted';
SELECT column_name FROM svv_columns WHERE table_schema = 'original_history' AND table_name = 'orders__deleted' ORDER BY ordinal_position;
SELECT count(*) FROM "original_history"."orders__deleted" WHERE NOT ("updated_at" >= CAST('2026-02-02 00:00:00.000+00' AS TIMESTAMPTZ) OR "updated_at" IS NULL);
SELECT count(*) FROM "original_history"."orders__deleted";
DELETE FROM "original"."orders" WHERE (NOT ("updated_at" >= CAST('2026-02-02 00:00:00.000+00' AS TIMESTAMPTZ) OR "updated_at" IS NULL));
DELETE FROM "original_history"."orders__deleted" WHERE (NOT ("updated_at" >= CAST('2026-02-02 00:00:00.000+00' AS TIMESTAMPTZ) OR "updated_at" IS NULL));
UPDATE "kakehi_state"."tables" SET "mode" = 'incremental', "row_count" = CAST('2' AS BIGINT), "synced_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "reconciled_at" = CAST('2026-03-02 00:00:00.000+00' AS TIMESTAMPTZ), "cursor_values" = '{"updated_at":"2026-02-01 00:00:00+00"}', "columns" = '[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":20},"earlier":[{"kind":"text","length":10}]},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}]', "details" = '{"key":["id"],"position":{"system":"…","offset":"…","timeline":1,"at":…},"archive":[{"name":"id","type":{"kind":"int32"}},{"name":"status","type":{"kind":"text","length":10}},{"name":"amount","type":{"kind":"float64"}},{"name":"updated_at","type":{"kind":"timestamptz"}}],"source":{"seen":["postgres://postgres@127.0.0.1:…"],"listed":["postgres://postgres@127.0.0.1:…"],"server":{"ids":["…"],"database":"…"},"reading":{"from":"orders","found":"public.orders","asked":"…","folder":"…"}},"signature":"…","keepsDeleted":false,"retention":{"column":"updated_at","for":{"count":1,"unit":"years"}}}' WHERE ("schema_name" = 'original') AND ("table_name" = 'orders');
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
SELECT pg_backend_pid();
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.orders';
BEGIN;
LOCK "kakehi_state"."leases", "kakehi_state"."lease_renewals";
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.orders';
DELETE FROM "kakehi_state"."leases" WHERE name = 'original.orders';
DELETE FROM "kakehi_state"."lease_renewals" WHERE token NOT IN (SELECT token FROM "kakehi_state"."leases");
INSERT INTO "kakehi_state"."leases" VALUES ('original.orders', '…', '…', …, getdate());
INSERT INTO "kakehi_state"."lease_renewals" VALUES ('…', dateadd(second, 45, getdate()));
COMMIT;
ROLLBACK;
BEGIN;
SELECT un.nspname, u.relname, k.conname, pg_get_constraintdef(k.oid) FROM pg_constraint AS k
  JOIN pg_class AS u ON u.oid = k.conrelid JOIN pg_namespace AS un ON un.oid = u.relnamespace
  WHERE k.conrelid <> k.confrelid AND k.confrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY 1, 2, 3;
SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
  WHERE v.oid <> d.refobjid AND d.refobjid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY 1, 2;
SELECT column_name, data_type, is_nullable, distkey, sortkey, column_default FROM svv_redshift_columns
  WHERE database_name = current_database() AND schema_name = 'original' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders') ORDER BY conname;
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original' AND relation_name = 'orders';
SELECT array_to_string(c.relacl, ',') FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
SELECT remarks FROM svv_tables WHERE table_schema = 'original' AND table_name = 'orders' AND remarks IS NOT NULL;
SELECT column_name, remarks FROM svv_columns WHERE table_schema = 'original' AND table_name = 'orders' AND remarks IS NOT NULL ORDER BY ordinal_position;
SELECT pg_get_userbyid(c.relowner), pg_get_userbyid(c.relowner) = current_user FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original' AND c.relname = 'orders';
CREATE TABLE "original"."_kakehi_copy_…" (LIKE "original"."orders" INCLUDING DEFAULTS);
INSERT INTO "original"."_kakehi_copy_…" SELECT "id", "status", "amount", "updated_at" FROM "original"."orders";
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
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
SELECT pg_backend_pid();
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.orders';
BEGIN;
LOCK "kakehi_state"."leases", "kakehi_state"."lease_renewals";
SELECT holder, session_id, expires_at > getdate(), expires_at, l.token FROM "kakehi_state"."leases" AS l
  JOIN "kakehi_state"."lease_renewals" AS r ON r.token = l.token WHERE name = 'original.orders';
DELETE FROM "kakehi_state"."leases" WHERE name = 'original.orders';
DELETE FROM "kakehi_state"."lease_renewals" WHERE token NOT IN (SELECT token FROM "kakehi_state"."leases");
INSERT INTO "kakehi_state"."leases" VALUES ('original.orders', '…', '…', …, getdate());
INSERT INTO "kakehi_state"."lease_renewals" VALUES ('…', dateadd(second, 45, getdate()));
COMMIT;
ROLLBACK;
BEGIN;
SELECT un.nspname, u.relname, k.conname, pg_get_constraintdef(k.oid) FROM pg_constraint AS k
  JOIN pg_class AS u ON u.oid = k.conrelid JOIN pg_namespace AS un ON un.oid = u.relnamespace
  WHERE k.conrelid <> k.confrelid AND k.confrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted') ORDER BY 1, 2, 3;
SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
  WHERE v.oid <> d.refobjid AND d.refobjid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted') ORDER BY 1, 2;
SELECT column_name, data_type, is_nullable, distkey, sortkey, column_default FROM svv_redshift_columns
  WHERE database_name = current_database() AND schema_name = 'original_history' AND table_name = 'orders__deleted' ORDER BY ordinal_position;
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted') ORDER BY conname;
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original_history' AND relation_name = 'orders__deleted';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original_history' AND relation_name = 'orders__deleted';
SELECT array_to_string(c.relacl, ',') FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted';
SELECT remarks FROM svv_tables WHERE table_schema = 'original_history' AND table_name = 'orders__deleted' AND remarks IS NOT NULL;
SELECT column_name, remarks FROM svv_columns WHERE table_schema = 'original_history' AND table_name = 'orders__deleted' AND remarks IS NOT NULL ORDER BY ordinal_position;
SELECT pg_get_userbyid(c.relowner), pg_get_userbyid(c.relowner) = current_user FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted';
CREATE TABLE "original_history"."_kakehi_copy_…" (LIKE "original_history"."orders__deleted" INCLUDING DEFAULTS);
INSERT INTO "original_history"."_kakehi_copy_…" SELECT "id", "status", "amount", "updated_at", "_deleted_at" FROM "original_history"."orders__deleted";
SELECT DISTINCT vn.nspname, v.relname FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  JOIN pg_class AS v ON v.oid = r.ev_class JOIN pg_namespace AS vn ON vn.oid = v.relnamespace
  WHERE v.oid <> d.refobjid AND d.refobjid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted') ORDER BY 1, 2;
SELECT un.nspname, u.relname, k.conname, pg_get_constraintdef(k.oid) FROM pg_constraint AS k
  JOIN pg_class AS u ON u.oid = k.conrelid JOIN pg_namespace AS un ON un.oid = u.relnamespace
  WHERE k.conrelid <> k.confrelid AND k.confrelid IN (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted') ORDER BY 1, 2, 3;
SET statement_timeout TO 60000;
DROP TABLE "original_history"."orders__deleted";
ALTER TABLE "original_history"."_kakehi_copy_…" RENAME TO "orders__deleted";
SELECT privilege_type, identity_name, identity_type, admin_option FROM svv_relation_privileges WHERE namespace_name = 'original_history' AND relation_name = 'orders__deleted';
SELECT privilege_type, identity_name, identity_type, column_name FROM svv_column_privileges WHERE namespace_name = 'original_history' AND relation_name = 'orders__deleted';
SELECT array_to_string(c.relacl, ',') FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE n.nspname = 'original_history' AND c.relname = 'orders__deleted';
DELETE FROM "kakehi_state"."leases" WHERE token = '…';
COMMIT;
