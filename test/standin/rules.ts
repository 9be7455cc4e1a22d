import { closing, Refusal } from "./tokens.ts";

const NAME = String.raw`(?:n|[\p{L}_][\p{L}\p{N}_$]*)`;
const TABLE = `${NAME}(?: \\. ${NAME})?`;
const shape = (source) => new RegExp(`^${source.replaceAll("<table>", TABLE).replaceAll("<name>", NAME)}$`, "u");

/** Every statement that the stand-in knows, by the page of the Amazon Redshift developer guide that describes it. */
const STATEMENTS = {
  r_SELECT_synopsis: shape("(?:\\( )*(?:SELECT|WITH) .*"),
  r_INSERT_30: shape("INSERT INTO <table> (?:VALUES|SELECT|\\() .*"),
  // Neither takes an alias for its target.
  r_UPDATE: shape("UPDATE <table> SET .*"),
  r_DELETE: shape("DELETE FROM <table>(?: (?:USING|WHERE) .*)?"),
  r_COPY: shape(
    "COPY <table> \\( [^()]* \\) FROM s IAM_ROLE (?:DEFAULT|s) MANIFEST FORMAT AS CSV GZIP NULL AS s COMPUPDATE OFF(?: REGION s)?",
  ),
  r_CREATE_TABLE_AS: shape("CREATE TABLE <table>(?: BACKUP NO)? AS .*"),
  r_CREATE_TABLE_NEW: shape(
    "CREATE TABLE <table> \\( .*? \\)(?: BACKUP NO)?(?: DISTSTYLE (?:EVEN|ALL|KEY|AUTO))?(?: DISTKEY \\( <name> \\))?(?: SORTKEY \\( [^()]* \\))?",
  ),
  r_CREATE_VIEW: shape("CREATE(?: OR REPLACE)? VIEW <table> AS .*"),
  r_ALTER_TABLE: shape(
    "ALTER TABLE <table> (?:RENAME TO <name>|OWNER TO <name>|DROP (?:COLUMN|CONSTRAINT) <name>|ADD (?:[^,()]|\\([^()]*\\))*|ALTER COLUMN <name> TYPE VARCHAR \\( \\d+ \\))",
  ),
  r_DROP_TABLE: shape("DROP TABLE(?: IF EXISTS)? <table>(?: CASCADE)?"),
  r_DROP_VIEW: shape("DROP VIEW(?: IF EXISTS)? <table>(?: CASCADE)?"),
  r_CREATE_SCHEMA: shape("CREATE SCHEMA(?: IF NOT EXISTS)? <name>"),
  DROP_SCHEMA: shape("DROP SCHEMA(?: IF EXISTS)? <name>(?: , <name>)*(?: CASCADE)?"),
  r_CREATE_USER: shape("CREATE (?:USER <name> PASSWORD s|ROLE <name>|GROUP <name>)"),
  r_GRANT: shape("GRANT .* TO .*"),
  r_REVOKE: shape("REVOKE .* FROM .*"),
  r_COMMENT: shape("COMMENT ON (?:TABLE|VIEW|COLUMN) .* IS (?:s|NULL)"),
  r_BEGIN: shape("BEGIN(?: READ ONLY)?"),
  r_COMMIT: shape("COMMIT"),
  r_ROLLBACK: shape("ROLLBACK"),
  r_LOCK: shape("LOCK(?: TABLE)? <table>(?: , <table>)*"),
  r_SET: shape(
    "SET (?:(?:TIMEZONE|DATESTYLE) (?:TO|=) s|EXTRA_FLOAT_DIGITS (?:TO|=) [012]|STATEMENT_TIMEOUT (?:TO|=) \\d+)",
  ),
  r_TRUNCATE: shape("TRUNCATE(?: TABLE)? <table>"),
  r_VACUUM_command: shape("VACUUM(?: FULL| DELETE ONLY)? <table>(?: TO \\d+ PERCENT)?"),
  r_ANALYZE: shape("ANALYZE <table>"),
  r_EXPLAIN: shape("EXPLAIN SELECT .*"),
};

const FUNCTIONS = new Set(
  `abs array_to_string avg cast coalesce count current_database current_schema dateadd db_collation date_trunc extract floor from_hex getdate
  has_database_privilege has_schema_privilege has_table_privilege lag lead least greatest left len length ln lower max md5 min mod nullif
  octet_length pg_backend_pid pg_get_constraintdef pg_get_userbyid pg_last_copy_count pg_terminate_backend power repeat replace
  right round row_number rtrim strpos strtol substring sum to_char to_hex translate trim upper version`.split(/\s+/),
);

/** The words that may stand before a parenthesis without being a function. */
const KEYWORDS = new Set(
  `all and as between by case char decimal distinct distkey else exists from having in join key not numeric on or over select
  sortkey then union unique using values varbyte varchar varying when where except intersect update`.split(/\s+/),
);

const UNSUPPORTED = {
  "IS DISTINCT FROM": / IS(?: NOT)? DISTINCT FROM /,
  RETURNING: / RETURNING /,
  "ON CONFLICT": / ON CONFLICT /,
  "DISTINCT ON": / DISTINCT ON /,
  LATERAL: / LATERAL /,
  "VALUES as a table": /\( VALUES /,
  "EXCEPT ALL": / (?:EXCEPT|INTERSECT) ALL /,
  "a row constructor": / (?:WHERE|AND|OR|\() \( [^()]* , [^()]* \) (?:NOT )?(?:IN|=) /,
  "this type": / (?:AS|::|n) (?:UUID|JSONB?|BYTEA|SERIAL|INET|MONEY|XML)\b/,
  "an outer join in UPDATE": /^UPDATE (?:[^()]|\([^()]*\))* (?:LEFT|RIGHT|FULL) /,
};

/** The page of the statement's kind. Throws where Redshift would refuse it, or the stand-in does not know it. */
export function classify({ tokens, shape: text }, inTransaction) {
  const kind = Object.keys(STATEMENTS).find((page) => STATEMENTS[page].test(text));
  if (!kind) throw new Refusal(`the stand-in does not know this statement: ${text.slice(0, 200)}`);
  for (const [feature, pattern] of Object.entries(UNSUPPORTED))
    if (pattern.test(text)) throw new Refusal(`${feature} is not supported`);
  if (inTransaction && /^VACUUM| ALTER COLUMN /.test(text))
    throw new Refusal("this statement cannot run inside a transaction block");
  for (const [index, { kind: tokenKind, value }] of tokens.entries()) {
    if (tokenKind !== "word" || tokens[index + 1]?.shape !== "(") continue;
    const isTable = ["INTO", "TABLE", "COPY", ".", "REFERENCES"].includes(tokens[index - 1]?.shape);
    if (!isTable && !FUNCTIONS.has(value) && !KEYWORDS.has(value))
      throw new Refusal(`function ${value}() is not supported`);
    if (value === "exists" && tokens.slice(index, closing(tokens, index + 1)).some((token) => token.shape === "OVER")) {
      throw new Refusal("This type of correlated subquery pattern is not supported yet");
    }
  }
  return kind;
}
