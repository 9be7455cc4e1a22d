import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import mysql from "mysql2/promise";
import { provideProgram } from "./programs.ts";
import { eventually, freePort, PASSWORD, serverFolder, UNPRIVILEGED } from "./servers.ts";

const PROGRAMS = {
  mariadb: { program: "mariadbd", folders: () => ["/usr/sbin"], debian: ["mariadb-server-core"] },
  // Debian's mysqld is MariaDB under another name.
  mysql: { program: "mysqld", conda: "mysql-server=8.4", onPath: false },
};

/** A source's settings must not change what arrives, so the tests' servers have awkward ones. */
const FOR_TESTS = [
  "--default-time-zone=+09:00",
  "--innodb-flush-log-at-trx-commit=0",
  "--sync-binlog=0",
  "--log-bin=binlog",
  "--server-id=1",
  "--performance-schema=OFF",
];

/** A connection as the administrator, which gives every value as text. */
async function connectMysql(port, database) {
  const typeCast = (field) => field.string("utf8")?.replace(/(:\d\d)\.0+$|(:\d\d\.\d+?)0+$/, "$1$2") ?? null;
  const connection = await mysql.createConnection({
    host: "127.0.0.1",
    port,
    user: "root",
    database,
    multipleStatements: true,
    rowsAsArray: true,
    typeCast,
  });
  await connection.query(
    "SET time_zone = '+00:00', sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', sql_select_limit = 1000000000",
  );
  // The tests' `timestamp` is the standard's, which has no zone.
  const rows = async (sql) =>
    sql.trim() ? (await connection.query(sql.replace(/(?<!^SELECT.*)\btimestamp\b/g, "datetime")))[0] : [];
  return { rows, close: () => connection.end() };
}

/** A throwaway MariaDB or MySQL on a free loopback port, with a user that may only SELECT. */
export async function startMysql(flavour, settings = FOR_TESTS) {
  const bin = provideProgram(PROGRAMS[flavour]);
  if (!bin) return undefined;
  const [folder, port] = [serverFolder(flavour), await freePort()];
  const options = { ...UNPRIVILEGED, cwd: folder, stdio: "ignore", env: { PATH: process.env.PATH } };
  const program = join(bin, PROGRAMS[flavour].program);
  const base = ["--no-defaults", `--datadir=${folder}/data`];
  if (flavour === "mysql") await once(spawn(program, [...base, "--initialize-insecure"], options), "exit");
  else {
    const installer = [join(bin, "mariadb-install-db"), "/usr/bin/mariadb-install-db"].find(existsSync);
    execFileSync(installer, [...base, "--auth-root-authentication-method=normal", "--skip-test-db"], options);
  }
  const own =
    flavour === "mysql"
      ? ["--mysqlx=OFF", ...(settings === FOR_TESTS ? ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"] : [])]
      : [];
  const network = [
    `--port=${port}`,
    "--bind-address=127.0.0.1",
    `--socket=${folder}/socket`,
    "--max-allowed-packet=64M",
    "--character-set-server=utf8mb4",
  ];
  const child = spawn(program, [...base, ...network, ...own, ...settings], options);
  const admin = await eventually(() => connectMysql(port), 90_000);
  await admin.rows(
    `CREATE USER reader IDENTIFIED BY '${PASSWORD}'${settings === FOR_TESTS ? "; SET GLOBAL sql_select_limit = 2" : ""}`,
  );
  await admin.close();
  return {
    port,
    async destroy() {
      if (child.exitCode === null && child.kill("SIGKILL")) await once(child, "exit");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export async function createMysqlDatabase(port, onFinished) {
  const name = `test${randomBytes(6).toString("hex")}`;
  const connections = [await connectMysql(port)];
  const { rows } = connections[0];
  await rows(`CREATE DATABASE ${name}; GRANT SELECT ON ${name}.* TO reader; USE ${name}`);
  onFinished(async () => {
    await Promise.all(connections.slice(1).map((connection) => connection.close()));
    await rows(`DROP DATABASE ${name}`).finally(connections[0].close);
  });
  const connect = async () => connections[connections.push(await connectMysql(port, name)) - 1];
  return { url: `mysql://reader:${PASSWORD}@127.0.0.1:${port}/${name}`, name, port, sql: rows, connect };
}

/** A primary and its running replica, which takes writes too. */
export async function startMysqlPair(flavour, settings, onFinished) {
  const common = ["--log-bin=binlog", "--default-time-zone=+09:00", "--performance-schema=OFF", ...settings];
  const servers = await Promise.all([1, 2].map((id) => startMysql(flavour, [...common, `--server-id=${id}`])));
  const [primary, replica] = await Promise.all(servers.map(({ port }) => connectMysql(port)));
  onFinished(async () => {
    await Promise.all([primary.close(), replica.close()]);
    await Promise.all(servers.map((server) => server.destroy()));
  });
  // MySQL 8.4 has dropped the old words.
  const worded = (sql) =>
    flavour === "mysql"
      ? sql
          .replace("RESET MASTER", "RESET BINARY LOGS AND GTIDS")
          .replace("SHOW MASTER", "SHOW BINARY LOG")
          .replace("CHANGE MASTER", "CHANGE REPLICATION SOURCE")
          .replaceAll("MASTER_", "SOURCE_")
      : sql;
  const onReplica = (sql) => replica.rows(worded(sql));
  // Each server has logged the creation of its own reader.
  for (const server of [primary, replica]) await server.rows(worded("RESET MASTER"));
  await onReplica(
    `CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${servers[0].port}, MASTER_USER = 'root'; START REPLICA`,
  );
  const catchUp = async () => {
    const [[file, offset]] = await primary.rows(worded("SHOW MASTER STATUS"));
    await onReplica(`SELECT MASTER_POS_WAIT('${file}', ${offset}, 30)`);
  };
  return { ports: { primary: servers[0].port, replica: servers[1].port }, onReplica, catchUp };
}
