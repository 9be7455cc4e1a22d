import { hasCode } from "../../errors.ts";
import { originsOf } from "../gtids.ts";
import type { Position, ServerIdentity } from "../position.ts";
import type { Reader } from "../source.ts";
import type { Link } from "./connections.ts";

export interface Status extends Pick<Reader, "now" | "replica"> {
  server: ServerIdentity;
  position: Position;
}

type Named = Record<string, string | null | undefined>;

const listed = (kind: string, name: string): string =>
  `(SELECT variable_value FROM information_schema.global_${kind} WHERE variable_name = '${name}')`;

// The nodes of a Galera cluster hold the same rows, but each counts GTIDs by itself.
const STATUS = `SELECT UNIX_TIMESTAMP(NOW(3)) * 1000 AS ms, DATABASE() AS db, VERSION() AS version, @@log_bin AS logs,
  @@read_only AS read_only, @@innodb_read_only AS storage_read_only
  /*M! , @@server_id AS server_id, CONCAT(@@gtid_binlog_state, ',', @@gtid_slave_pos) AS gtids,
    IF(@@gtid_binlog_state = '' AND @@gtid_slave_pos = '' OR ${listed("variables", "wsrep_on")} = 'ON', 'OFF', 'ON') AS gtid_mode,
    IF(@@gtid_slave_pos = '', NULL, ${listed("status", "slaves_running")}) AS running */
  /*!50700 , @@server_uuid AS uuid, @@global.gtid_executed AS gtids, @@gtid_mode AS gtid_mode */`;

const AURORA_LAG = `SELECT replica_lag_in_milliseconds / 1000 AS seconds FROM information_schema.replica_host_status
  WHERE server_id = @@aurora_server_id`;

const SINCE_LAST_CHANGE = `SELECT GREATEST(UNIX_TIMESTAMP() - UNIX_TIMESTAMP(MAX(IFNULL(update_time, create_time))), 0) AS seconds
  FROM information_schema.tables WHERE table_schema = DATABASE()`;

const isOn = (value: Named[string]): boolean => value === "1" || value === "ON";

/** Rows by column name. MySQL 8.0.22 renamed those on replication, and the old names are given for the new. */
async function namedRows(link: Link, sql: string): Promise<Named[]> {
  const { rows, fields } = await link.result(sql);
  const names = fields.map(({ name }) => name.replace("Source", "Master").replace("Replica", "Slave"));
  return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
}

/** By connection, the statements that were refused or gave no rows. */
const fruitless = new WeakMap<Link, Set<string>>();

/** The rows of a statement that this server may not know, or this user may not run. */
async function optionalRows(link: Link, sql: string): Promise<Named[]> {
  if (fruitless.get(link)?.has(sql)) return [];
  const rows = await namedRows(link, sql).catch((error) =>
    hasCode(error, "source") && !error.transient ? [] : Promise.reject(error),
  );
  if (rows.length === 0) fruitless.set(link, (fruitless.get(link) ?? new Set<string>()).add(sql));
  return rows;
}

function statementsFor({ version, uuid }: Named): { replica: string; log: string } {
  const [major = 0, minor = 0, patch = 0] = (version ?? "").split(".").map((part) => Number.parseInt(part, 10));
  const number = major * 10_000 + minor * 100 + patch;
  return {
    replica: `SHOW ${uuid === undefined ? "ALL SLAVES" : number >= 80_022 ? "REPLICA" : "SLAVE"} STATUS`,
    log: `SHOW ${number >= 80_200 ? "BINARY LOG" : "MASTER"} STATUS`,
  };
}

/** The GTIDs, or else the place in the primary's binlog, which takes REPLICATION CLIENT to see. */
async function logPosition(
  link: Link,
  status: Named,
  channels: readonly Named[],
  isReplica: boolean,
): Promise<Position> {
  if (isOn(status.gtid_mode)) return { system: "gtid", gtids: status.gtids?.replace(/\s/g, "") };
  const inBinlog = (uuid: Named[string], file: Named[string], offset: Named[string]): Position => {
    const number = /\d+$/.exec(file ?? "")?.[0];
    return uuid && number && offset
      ? { system: `binlog ${uuid}`, offset: String((BigInt(number) << 40n) + BigInt(offset)) }
      : { system: "binlog" };
  };
  if (isReplica || !status.uuid || !isOn(status.logs)) {
    const only = channels.length === 1 ? channels[0] : undefined;
    return inBinlog(only?.Master_UUID, only?.Relay_Master_Log_File, only?.Exec_Master_Log_Pos);
  }
  const [log] = await optionalRows(link, statementsFor(status).log);
  return inBinlog(status.uuid, log?.File, log?.Position);
}

/** A replica that has stopped tells no lag. As in PostgreSQL, it is taken to stand where it last changed. */
async function lagOf(link: Link, channels: readonly Named[], stopped: boolean): Promise<number | undefined> {
  if (!stopped)
    return channels.length > 0
      ? Math.max(...channels.map((channel) => Number(channel.Seconds_Behind_Master)))
      : undefined;
  // MySQL would otherwise give the times that it noted up to a day ago.
  await link.rows("SET sql_mode = '' /*!80003 , information_schema_stats_expiry = 0 */");
  const seconds = (await namedRows(link, SINCE_LAST_CHANGE))[0]?.seconds;
  return seconds ? Number(seconds) : undefined;
}

/** Who the server is, how far it has come, and whether it follows another. */
export async function readStatus(link: Link): Promise<Status> {
  const [status = {}] = await namedRows(link, STATUS);
  const now = new Date(Number(status.ms));
  const origins = originsOf(status.gtids ?? "");
  // MariaDB has no lasting id: server_id is mostly 1, and server_uid follows the network card. TiDB's UUID is all zeros.
  const ids = status.uuid && /[^0-]/.test(status.uuid) ? [...new Set([status.uuid, ...origins])] : [];
  const server = { ids, replicasDiffer: !isOn(status.gtid_mode), database: status.db ?? "" };
  const statusAt = (log: Position, isReplica: boolean, lagSeconds?: number): Status => {
    const position = { ...log, at: now.getTime() - Math.round((lagSeconds ?? 0) * 1000) };
    return { now, server, position, replica: isReplica ? { applied: position, lagSeconds } : undefined };
  };

  // An Aurora reader follows its writer's storage, not a binlog.
  const [aurora] = isOn(status.storage_read_only) ? await optionalRows(link, AURORA_LAG) : [];
  if (aurora) return statusAt({ system: "aurora" }, true, Number(aurora.seconds));

  const own = status.uuid ?? ((isOn(status.gtid_mode) && status.server_id) || undefined);
  // A MariaDB server that has never applied a transaction from another is no replica.
  const channels = status.running === null ? [] : await optionalRows(link, statementsFor(status).replica);
  const readOnly = !/^(0|OFF)$/.test(status.read_only ?? "");
  const running =
    channels.length > 0
      ? channels.every((channel) => channel.Seconds_Behind_Master !== null)
      : Number(status.running) > 0;
  const follows = channels.length > 0 || typeof status.running === "string";
  // A promoted replica may still have the settings with which it followed its primary.
  const stopped = follows && !running && (readOnly || !origins.includes(own ?? ""));
  const isReplica = readOnly || running || stopped;
  const log = await logPosition(link, status, channels, isReplica);
  const ownIsLocal = (isReplica && origins.some((origin) => origin !== own)) || undefined;
  const lagSeconds = running || stopped ? await lagOf(link, channels, stopped) : undefined;
  return statusAt({ ...log, own, ownIsLocal }, isReplica, lagSeconds);
}
