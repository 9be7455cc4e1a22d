import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { postgresUrl, runOnPostgres, serverFolder } from "../support/servers.ts";
import { stageCopy } from "./copy.ts";
import { classify } from "./rules.ts";
import { statementsOf } from "./tokens.ts";
import { copyTarget, literal, Translation, translate } from "./translate.ts";
import { errorFields, errorMessage, frame, messagesOf } from "./wire.ts";

const [SSL_REQUEST, GSS_REQUEST] = [80_877_103, 80_877_104];

/** One client's connection, passed on to a PostgreSQL connection of its own. */
class Conversation {
  inTransaction = false;
  fromKakehi = false;
  lastCopyCount = 0;
  /** For each LOCK on its way, whether the stand-in added it, so that its answer is not the client's. */
  locks = [];
  files = [];

  constructor(standIn, client) {
    this.standIn = standIn;
    this.client = client;
    this.server = connect({ port: standIn.postgresPort, host: "127.0.0.1", noDelay: true });
  }

  async statement(statement, batch) {
    const { standIn } = this;
    const kind = classify(statement, this.inTransaction);
    if (this.fromKakehi) await standIn.onStatement?.(statement, kind);
    const translation = new Translation();
    let { sql, writes } =
      kind === "r_COPY"
        ? {}
        : translate(translation, kind, statement, { ...standIn, inTransaction: this.inTransaction });
    if (kind === "r_COPY") {
      const { table, columns } = copyTarget(translation, statement.tokens);
      const { path, rows, manifest } = await stageCopy(standIn, statement);
      this.files.push(path);
      this.lastCopyCount = rows;
      [sql, writes] = [
        `DO ${literal(`BEGIN PERFORM standin.copy(${literal(table)}, ${columns}, ${literal(path)}, ${literal(manifest)}); END`)}`,
        table,
      ];
    }
    await Promise.all([...translation.widths].map(standIn.provideVarchar));
    if (["r_BEGIN", "r_COMMIT", "r_ROLLBACK"].includes(kind)) this.inTransaction = kind === "r_BEGIN";
    if (kind === "r_LOCK") this.locks.push(false);
    sql = sql.replaceAll("pg_last_copy_count ( )", this.lastCopyCount);
    // Redshift's write locks are per table, and are held until the transaction ends.
    return writes && batch && this.locks.push(true) ? `LOCK ${writes} IN SHARE ROW EXCLUSIVE MODE; ${sql}` : sql;
  }

  /** A refusal becomes a statement that fails, so that it aborts the transaction as a real error does. */
  async rewrite(sql, batch) {
    const rewritten = [];
    try {
      for (const statement of statementsOf(sql)) rewritten.push(await this.statement(statement, batch));
    } catch (error) {
      rewritten.push(`DO ${literal(`BEGIN RAISE USING ERRCODE = 'XX000', MESSAGE = ${literal(error.message)}; END`)}`);
    }
    return rewritten.join("; ");
  }

  async fromClient() {
    let opening = true;
    for await (const { type, body, whole } of messagesOf(this.client, () => opening)) {
      if (opening && [SSL_REQUEST, GSS_REQUEST].includes(body.readUInt32BE())) this.client.write("N");
      else if (type === "Q" || type === "P") {
        const start = type === "P" ? body.indexOf(0) + 1 : 0;
        const end = body.indexOf(0, start);
        const sql = await this.rewrite(body.toString("utf8", start, end), type === "Q");
        this.server.write(frame(type, Buffer.concat([body.subarray(0, start), Buffer.from(sql), body.subarray(end)])));
      } else {
        if (opening) this.fromKakehi = body.includes("application_name\0kakehi\0");
        opening = false;
        this.server.write(whole);
      }
    }
  }

  async fromServer() {
    for await (const { type, body, whole } of messagesOf(this.server)) {
      if (type === "C" && body.includes("LOCK TABLE") && this.locks.shift()) continue;
      if (type === "Z") {
        this.inTransaction = String(body) !== "I";
        this.locks = [];
        for (const file of this.files.splice(0)) rmSync(file);
      }
      const { S, C, H, M } = type === "E" ? errorFields(body) : {};
      if (C === "40001")
        this.client.write(errorMessage({ S, C: "XX000", M: "1023", D: "Serializable isolation violation on table" }));
      else if (H?.includes("sys_load_error_detail"))
        await this.standIn.admin.rows(H).then(() => this.client.write(errorMessage({ S, C, M })));
      else this.client.write(whole);
    }
  }
}

/**
 * A stand-in for Amazon Redshift on a loopback port, in front of a new database on a throwaway PostgreSQL.
 * `onStatement` sees each statement of kakehi's before it runs, and may throw to make it fail.
 */
export async function startStandIn({ postgresPort, s3, serializable = false, onStatement }) {
  const database = `redshift_${randomBytes(6).toString("hex")}`;
  const settings = {
    search_path: "public, redshift, pg_catalog",
    "standin.isolation": serializable ? "'Serializable'" : "'Snapshot Isolation'",
    client_connection_check_interval: 1000,
    jit: "off",
  };
  await runOnPostgres(postgresUrl(postgresPort), `CREATE DATABASE ${database}`);
  // A connection for each use, so that the server behind may be restarted.
  const admin = { rows: (sql) => runOnPostgres(postgresUrl(postgresPort, database), sql) };
  await admin.rows(readFileSync(new URL("emulation.sql", import.meta.url), "utf8"));
  for (const [name, value] of Object.entries(settings))
    await admin.rows(`ALTER DATABASE ${database} SET ${name} = ${value}`);

  const domains = new Map();
  let queue = Promise.resolve();
  const provideVarchar = (width) => {
    if (!domains.has(width)) {
      queue = queue.then(() =>
        admin.rows(`CREATE DOMAIN standin.varchar_${width} AS bpchar CHECK (octet_length(VALUE) <= ${width})`),
      );
      domains.set(width, queue);
    }
    return domains.get(width);
  };
  const folder = serverFolder("copy");
  chmodSync(folder, 0o755);
  const standIn = {
    postgresPort,
    s3,
    folder,
    admin,
    onStatement,
    provideVarchar,
    isolation: serializable ? "SERIALIZABLE" : "REPEATABLE READ",
  };
  const sockets = new Set();
  const server = createServer({ noDelay: true }, async (client) => {
    const conversation = new Conversation(standIn, client);
    for (const socket of [client, conversation.server]) socket.on("error", () => {});
    sockets.add(client);
    await Promise.race([conversation.fromClient(), conversation.fromServer()]).catch(() => {});
    sockets.delete(client);
    for (const socket of [client, conversation.server]) socket.destroySoon();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: postgresUrl(server.address().port, database).replace("postgres:", "redshift:"),
    /** The same database without the stand-in in front. */
    backdoor: postgresUrl(postgresPort, database),
    async close() {
      for (const socket of sockets) socket.destroy();
      server.close();
      rmSync(folder, { recursive: true });
    },
  };
}
