import { createHash } from "node:crypto";
import { closing, Refusal } from "./tokens.ts";

export const literal = (text) => `'${String(text).replaceAll("'", "''")}'`;

/** Turns Redshift's SQL into PostgreSQL's, by way of what `emulation.sql` defines. */
export class Translation {
  /** The VARCHAR widths used, each of which needs its domain. */
  widths = new Set();
  /** Names too long for PostgreSQL, by what stands for them. */
  longNames = new Map();

  name(value) {
    if (Buffer.byteLength(value) <= 63) return value;
    const short = `long_${createHash("sha1").update(value).digest("hex")}`;
    this.longNames.set(short, value);
    return short;
  }

  /** The type that starts at `at`, where it is one that differs, and how many tokens it takes. */
  type(tokens, at) {
    const two = `${tokens[at].shape} ${tokens[at + 1]?.shape}`;
    const word = { "CHARACTER VARYING": "VARCHAR", "BINARY VARYING": "VARBYTE" }[two];
    const name = word ?? tokens[at].shape;
    if (!["VARCHAR", "TEXT", "VARBYTE", "DECIMAL", "NUMERIC"].includes(name)) return undefined;
    const open = at + (word ? 2 : 1);
    const end = tokens[open]?.shape === "(" ? closing(tokens, open) + 1 : open;
    const [size, scale = 0] = tokens
      .slice(open, end)
      .filter(({ kind }) => kind === "number")
      .map(({ value }) => Number(value));
    const limit = { VARCHAR: 65_535, TEXT: 65_535, VARBYTE: 16_777_216 }[name] ?? 38;
    if (size > limit || scale > 37) throw new Refusal(`${name} size ${size} is out of range`);
    if (limit === 38) return { sql: `numeric(${size ?? 18}, ${scale})`, count: end - at };
    if (name === "VARBYTE") return { sql: "bytea", count: end - at };
    this.widths.add(size ?? 256);
    return { sql: `standin.varchar_${size ?? 256}`, width: size ?? 256, count: end - at };
  }

  cast(tokens) {
    const as = tokens.findLastIndex((token) => token.shape === "AS");
    const [value, type] = [this.sql(tokens.slice(0, as)), this.type(tokens, as + 1)];
    // A text becomes its own bytes, whatever they spell.
    if (type?.sql === "bytea" && tokens[0].kind === "string") return `convert_to(${value}, 'UTF8')`;
    return `CAST(${type?.width ? `standin.cut(${value}, ${type.width})` : value} AS ${this.sql(tokens.slice(as + 1))})`;
  }

  sql(tokens) {
    const out = [];
    for (let at = 0; at < tokens.length; at++) {
      const { kind, shape, value } = tokens[at];
      const type = kind === "word" && this.type(tokens, at);
      if (type) {
        out.push(type.sql);
        at += type.count - 1;
      } else if (shape === "CAST") {
        const end = closing(tokens, at + 1);
        out.push(this.cast(tokens.slice(at + 2, end)));
        at = end;
      } else if (kind === "string" || tokens[at - 2]?.shape === "DATEADD") out.push(literal(value));
      else if (kind === "name") out.push(`"${this.name(value).replaceAll('"', '""')}"`);
      else out.push(kind === "word" ? this.name(value) : value);
    }
    return out.join(" ");
  }
}

/** The table that a statement names after its first `skip` words, and the tokens that follow. */
function target(translation, tokens, skip) {
  const end = skip + (tokens[skip + 1]?.shape === "." ? 3 : 1);
  return {
    table: translation.sql(tokens.slice(skip, end)),

    rest: tokens.slice(end),
  };
}

const after = (tokens, word) => tokens.findIndex((token) => token.shape === word) + 1;

function namesAfter(translation, tokens, word) {
  const open = after(tokens, word);
  const inside = open > 0 ? tokens.slice(open + 1, closing(tokens, open)) : [];
  return `ARRAY[${inside.filter(({ shape }) => shape !== ",").map(({ value }) => literal(translation.name(value)))}]::text[]`;
}

function createTable(translation, tokens) {
  const { table, rest } = target(translation, tokens, 2);
  const end = closing(rest, 0) + 1;
  const options = rest.slice(end);
  const regclass = `${literal(table)}::regclass`;
  // Keys are recorded by Redshift and never enforced.
  const columns = translation
    .sql(rest.slice(0, end))
    .replace(/ , (primary key|unique) \([^()]*\)| primary key| unique/g, "");
  const style = literal(after(options, "DISTSTYLE") ? options[after(options, "DISTSTYLE")].value : "auto");
  const layout =
    rest[1].shape === "LIKE"
      ? `SELECT ${regclass}, style, distkey, sortkey FROM standin.layouts WHERE relation = ${literal(target(translation, rest, 2).table)}::regclass`
      : `VALUES (${regclass}, ${style}, (${namesAfter(translation, options, "DISTKEY")})[1], ${namesAfter(translation, options, "SORTKEY")})`;
  return [
    `CREATE TABLE ${table} ${columns}`,
    `INSERT INTO standin.layouts ${layout}`,
    `PERFORM standin.rebind(${literal(table)})`,
  ];
}

function createView(translation, { tokens, shape, text }) {
  const { table, rest } = target(translation, tokens, after(tokens, "VIEW"));
  const late = shape.endsWith(" WITH NO SCHEMA BINDING");
  const select = translation.sql(rest.slice(1, late ? -4 : undefined));
  const definition = late ? text : text.slice(rest[1].start - tokens[0].start);
  const values = [table, select, `${definition};`].map(literal);
  return [
    `PERFORM standin.define_view(${values}, ${late}, ${tokens[1].shape === "OR"})`,
    `PERFORM standin.rebind(${literal(table)})`,
  ];
}

function alterTable(translation, { tokens, text }) {
  const { table, rest } = target(translation, tokens, 2);
  const regclass = `${literal(table)}::regclass`;
  const name = rest[1].shape === "CONSTRAINT" ? literal(rest[2].value) : undefined;
  if (name && rest[0].shape === "DROP")
    return [`DELETE FROM standin.keys WHERE relation = ${regclass} AND coalesce(name, id::text) = ${name}`];
  const key = rest[name ? 3 : 1];
  if (["PRIMARY", "UNIQUE", "FOREIGN"].includes(key.shape)) {
    const definition = literal(text.slice(key.start - tokens[0].start));
    return [
      `INSERT INTO standin.keys (relation, name, definition) VALUES (${regclass}, ${name ?? "NULL"}, ${definition})`,
    ];
  }
  const changed = rest[0].shape === "RENAME" ? translation.sql([...tokens.slice(2, 4), rest[2]]) : table;
  const checks =
    rest[1].shape === "COLUMN" && rest[0].shape === "DROP"
      ? [`PERFORM standin.check_droppable(${literal(table)}, ${literal(translation.name(rest[2].value))})`]
      : [];
  return [...checks, translation.sql(tokens), `PERFORM standin.rebind(${literal(changed)})`];
}

/** By kind of statement, the steps that make it happen. They run as one block, which also gives no row count. */
const DEFINITIONS = {
  r_CREATE_TABLE_NEW: (translation, { tokens }) => createTable(translation, tokens),
  r_CREATE_TABLE_AS: (translation, { tokens }) => [translation.sql(tokens).replace(" backup no as ", " as ")],
  r_CREATE_VIEW: createView,
  r_ALTER_TABLE: alterTable,
};

/** The PostgreSQL statements for a statement of any kind but COPY. `writes` is the table whose write lock it takes. */
export function translate(translation, kind, statement, { inTransaction, isolation }) {
  const { tokens } = statement;
  if (DEFINITIONS[kind]) {
    const steps = DEFINITIONS[kind](translation, statement);
    const names = [...translation.longNames].map((pair) => `INSERT INTO standin.names VALUES (${pair.map(literal)})`);
    return { sql: `DO ${literal(`BEGIN ${[...names, ...steps].join("; ")}; END`)}` };
  }
  const sql = translation.sql(tokens);
  const skip = { r_INSERT_30: 2, r_UPDATE: 1, r_DELETE: 2 }[kind];
  if (skip) return { sql, writes: target(translation, tokens, skip).table };
  if (kind === "r_DROP_TABLE" && !/ IF EXISTS | CASCADE$/.test(statement.shape))
    return {
      sql: `DO ${literal(`BEGIN PERFORM standin.check_unreferenced(${literal(target(translation, tokens, 2).table)}); ${sql}; END`)}`,
    };
  if (kind === "r_BEGIN") return { sql: sql.replace("begin", `BEGIN ISOLATION LEVEL ${isolation}`) };
  if (kind === "r_TRUNCATE" && inTransaction) return { sql: `${sql}; COMMIT; BEGIN ISOLATION LEVEL ${isolation}` };
  if (kind === "r_VACUUM_command") return { sql: sql.replace(/ full| delete only| to \d+ percent/g, "") };
  return { sql: ["r_GRANT", "r_REVOKE"].includes(kind) ? sql.replace(/ (to|from) role /, " $1 ") : sql };
}

export function copyTarget(translation, tokens) {
  return {
    table: target(translation, tokens, 1).table,
    columns: namesAfter(translation, [tokens[0], ...target(translation, tokens, 1).rest], "COPY"),
  };
}
