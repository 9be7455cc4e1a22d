/** SQL for what a server shows of its log: how far it has come, on which timeline, and a replica's lag in seconds. */
export interface LogSql {
  offset: string;
  timeline: string;
  lag: string;
}

const WAL: LogSql = {
  offset: "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0'",
  // The control file learns of a promotion only at the next checkpoint.
  timeline: `CASE WHEN pg_is_in_recovery() THEN (SELECT timeline_id FROM pg_control_checkpoint())
    ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END`,
  lag: `CASE WHEN pg_last_wal_receive_lsn() = pg_last_wal_replay_lsn() AND EXISTS (SELECT FROM pg_stat_wal_receiver) THEN 0
    ELSE extract(epoch FROM clock_timestamp() - pg_last_xact_replay_timestamp()) END`,
};

const NONE: LogSql = { offset: "NULL", timeline: "NULL", lag: "NULL" };

/** Aurora refuses the functions of the log, but tells how far each reader is behind the writer. */
const AURORA: LogSql = {
  ...NONE,
  lag: `(SELECT max(replica_lag_in_msec) / 1000.0 FROM aurora_replica_status()
    WHERE server_id = aurora_db_instance_identifier())`,
};

/** To be tried in this order, each with the error codes that lead on to the next. */
export const LOGS: readonly [LogSql, refusals: readonly unknown[]][] = [
  [WAL, ["0A000", "55000"]],
  [AURORA, ["0A000", "55000", "42883", "42703", "42501"]],
  [NONE, []],
];
