import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { Pool } from "../../src/engines/postgres/pool.ts";
import { SETTINGS } from "../../src/engines/redshift/dialect.ts";
import { settingsOf } from "../../src/engines/redshift/settings.ts";

const SCHEMAS = ["original", "original_history", "kakehi_staging", "kakehi_state", "mart"];

/**
 * A warehouse in scratch schemas of a Redshift database, real or stand-in. The tests' SQL goes on naming the usual
 * schemas, which get their prefix here.
 */
export async function createRedshiftSchemas(given) {
  const prefix = `kakehi_test_${randomBytes(4).toString("hex")}_`;
  const [original, history, staging, state] = SCHEMAS.map((schema) => prefix + schema);
  const block = { ...given, s3: `${given.s3}/${prefix}`, schemas: { original, history, staging, state } };
  const url = `${given.url}${given.url.includes("?") ? "&" : "?"}application_name=tests`;
  const { signal } = new AbortController();
  // kakehi's own pool knows how to log in to a real cluster. The SQL and the reading of its rows are the tests'.
  const pool = new Pool("warehouse", {
    ...block,
    url,
    folder: ".",
    signal,
    defaultPort: 5439,
    opaque: true,
    credentials: settingsOf(block).credentials,
  });
  const scratch = new RegExp(`\\b(${SCHEMAS.join("|")})\\b`, "g");
  const sql = (text) => pool.use((session) => session.rows(`${SETTINGS}; ${text.replace(scratch, `${prefix}$1`)}`));
  onTestFinished(async () => {
    await sql(`DROP SCHEMA IF EXISTS ${SCHEMAS.join(", ")} CASCADE`);
    await pool.close();
  });
  return { url: given.url, block, prefix, sql };
}
