import { expect, onTestFinished, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createMysqlDatabase, startMysql } from "../support/mysql.ts";
import { createProject, fill } from "../support/project.ts";
import { eventually, startProxy } from "../support/servers.ts";

const sources = [SOURCES.mariadb, SOURCES.mysql];

/** By declaration: a literal, and the value in canonical text. */
const VALUES = [
  ["tinyint(1)", "2", "2"],
  ["tinyint(1)", "-128", "-128"],
  ["tinyint unsigned", "255", "255"],
  ["smallint", "-32768", "-32768"],
  ["mediumint", "-8388608", "-8388608"],
  ["mediumint unsigned", "16777215", "16777215"],
  ["int", "-2147483648", "-2147483648"],
  ["bigint", "-9223372036854775808", "-9223372036854775808"],
  ["date", "'9999-12-31'", "9999-12-31"],
  ["DATETIME", "'1969-12-31 00:00:00'", "1969-12-31 00:00:00"],
  ["DATETIME(6)", "'1000-01-01 23:59:59.000001'", "1000-01-01 23:59:59.000001"],
  ["smallint unsigned", "65535", "65535"],
  ["int unsigned", "4294967295", "4294967295"],
  ["int(6) zerofill", "42", "42"],
  ["bigint unsigned", "18446744073709551615", "18446744073709551615"],
  ["bit(1)", "0", "false"],
  ["bit(9)", "b'100000001'", "257"],
  ["bit(64)", "18446744073709551615", "18446744073709551615"],
  ["float", "16777216", "16777216"],
  ["float", "0.1", "0.1"],
  ["double", "0.30000000000000004", "0.30000000000000004"],
  ["decimal(30,10)", "-12345678901234567890.0000000001", "-12345678901234567890.0000000001"],
  ["year", "2026", "2026"],
  ["date", "'0000-00-00'", null],
  ["DATETIME(6)", "'2024-03-01 00:00:00.031153'", "2024-03-01 00:00:00.031153"],
  ["DATETIME", "'0000-00-00 00:00:00'", null],
  ["TIMESTAMP(3) NULL", "'2024-03-01 00:00:00.5'", "2024-03-01 00:00:00.5+00"],
  ["time", "'25:00:00'", "0 months 0 days 90000000000 microseconds"],
  ["time(1)", "'-01:00:00.5'", "0 months 0 days -3600500000 microseconds"],
  ["enum('a','b')", "'b'", "b"],
  ["set('a','b')", "'b,a'", "a,b"],
  ["json", `'{"a": [1, "茶"]}'`, '{"a": [1, "茶"]}'],
  ["varchar(9)", "''", ""],
  ["varchar(9) CHARACTER SET cp932", "'①髙?\\'", "①髙?\\"],
  ["text CHARACTER SET latin1", "'é€'", "é€"],
  ["varbinary(9)", "x'5c7841ff00'", "\\x5c7841ff00"],
  ["point", "POINT(1, 2)", "\\x000000000101000000000000000000f03f0000000000000040"],
  ["int INVISIBLE", "7", "7"],
];

describePairs(
  "MySQL's types",
  (engines) => {
    test("arrive exactly, from a table and from a query, and hash alike on both sides", async () => {
      const names = VALUES.map((_, index) => `c${index}`);
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "id" }, q: { mode: "replace", query: `SELECT id, ${names} FROM t` } },
        `CREATE TABLE t (id int PRIMARY KEY, ${VALUES.map(([type], index) => `c${index} ${type}`)});
         INSERT INTO t (id, ${names}) VALUES (1, ${VALUES.map(([, literal]) => literal)}); INSERT INTO t (id) VALUES (2)`,
      );
      expect((await p.sync()).zero_dates).toBe(2);
      expect(await p.sync()).toMatchObject({ status: "up_to_date", read: 0 });
      for (const table of ["t", "q"])
        expect(await p.canonical(table)).toEqual([
          ["1", ...VALUES.map(([, , text]) => text)],
          ["2", ...VALUES.map(() => null)],
        ]);
    });
  },
  { sources },
);

describePairs(
  "a MySQL source",
  (engines) => {
    test.each([
      ["date", "'2026-02-31'", /"2026-02-31" in the row with id = "1"/],
      ["date", "'2026-00-15'", /"2026-00-15" in the row with id = "1"/],
      ["varchar(9) CHARACTER SET sjis", "x'8740'", /in the row with id = "1" is not valid UTF-8/],
    ])("names a %s of %s that cannot arrive", async (type, value, message) => {
      const setUp = `SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int PRIMARY KEY, v ${type}); INSERT INTO t VALUES (1, ${value})`;
      expect((await (await createProject(engines, { t: { mode: "replace" } }, setUp)).run()).error).toMatch(message);
    });

    test("follows a key whose case changes under a collation that ignores it", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: "n" } },
        "CREATE TABLE t (k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int); INSERT INTO t VALUES ('a', 1), ('e', 1), ('🍣', 1), ('01', 1)",
      );
      await p.sync();
      await p.source.sql(
        "UPDATE t SET k = 'A' WHERE k = 'a'; UPDATE t SET k = 'é' WHERE k = 'e'; UPDATE t SET k = '🍺' WHERE k = '🍣'",
      );
      await p.sync();
      await p.expectEqual("t");
    });

    test("keeps its cursor as an instant under a server in another zone, and reads rows with a zero date", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", cursor: ["at", "local"], reconcile: "never" } },
        `CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP NULL, local DATETIME);
         SET time_zone = '+09:00'; INSERT INTO t VALUES (1, '2024-03-01 00:00:00', '2024-03-01 00:00:00'); SET time_zone = '+00:00'`,
      );
      await p.sync();
      expect(await p.stored("kakehi_state.tables", "cursor_values")).toEqual([
        ['{"at":"2024-02-29 15:00:00+00","local":"2024-03-01 00:00:00"}'],
      ]);
      await p.source.sql("INSERT INTO t VALUES (2, '2024-02-29 15:00:01', '2024-02-01 00:00:00'), (3, 0, 0)");
      await p.sync();
      expect(await p.stored("t")).toEqual([
        ["1", "2024-02-29 15:00:00+00", "2024-03-01 00:00:00"],
        ["2", "2024-02-29 15:00:01+00", "2024-02-01 00:00:00"],
        ["3", null, null],
      ]);
    });

    test("never reads a table that is swapped for another as empty", async () => {
      const p = await createProject(
        engines,
        { a: { mode: "snapshot" }, b: { mode: "snapshot" } },
        "CREATE TABLE a (n int); INSERT INTO a VALUES (1); CREATE TABLE b (n int); INSERT INTO b VALUES (1)",
      );
      let swapping = null;
      const onEvent = ({ type }) => {
        if (type === "progress")
          swapping ??= p.source.sql("CREATE TABLE c (n int); INSERT INTO c VALUES (2); RENAME TABLE b TO old, c TO b");
      };
      await p.sync({ onEvent });
      await swapping;
      expect(await p.stored("b", "n")).toEqual([["1"]]);
    });

    test("reads long values, and keeps nothing of a read whose connection dies", async () => {
      const p = await createProject(
        engines,
        { t: { mode: "replace" } },
        `CREATE TABLE t (n int, pad longtext); ${fill("t", 3000, "n, repeat('x', n)")}; INSERT INTO t VALUES (0, repeat('y', 17000000)), (0, repeat('z', 70000))`,
      );
      let bytes = 0;
      const proxy = await startProxy(p.source.port, ({ chunk, toServer, cut }) => {
        bytes = toServer ? 0 : bytes + chunk.length;
        if (bytes < 3e6) return;
        bytes = 0;
        cut();
      });
      onTestFinished(proxy.close);
      const failing = p.source.url.replace(`:${p.source.port}/`, `:${proxy.port}/`);
      p.config.sources.main = [p.source.url, failing];
      await p.sync();
      await p.source.sql("UPDATE t SET n = n + 1");
      p.config.sources.main = failing;
      expect((await p.run()).error).toMatch(/lost the connection to the source/);
      expect(await p.stored("t", "count(*), min(n), sum(length(pad))")).toEqual([["3002", "0", "21571500"]]);
    });

    test("a wrong password is named, and not shown", async () => {
      const p = await createProject(engines, { t: { mode: "replace" } });
      p.config.sources.main = p.source.url.replace(/reader:.*@/, "reader:wrong-s3cret@");
      expect((await p.run()).error).toMatch(/^(?!.*s3cret).*Access denied.*Check the user name and the password/);
    });
  },
  { sources, warehouses: [WAREHOUSES.duckdb] },
);

test.skipIf(!SOURCES.mariadb.available)("a MariaDB replica that is behind never rolls a table back", async () => {
  const [primary, replica] = await Promise.all(
    [1, 2].map((id) => startMysql("mariadb", ["--log-bin=binlog", `--server-id=${id}`])),
  );
  onTestFinished(() => Promise.all([primary.destroy(), replica.destroy()]));
  const source = { create: () => createMysqlDatabase(primary.port, onTestFinished) };
  const p = await createProject(
    { source, warehouse: WAREHOUSES.duckdb },
    { t: { mode: "replace" } },
    "CREATE TABLE t (n int); INSERT INTO t VALUES (1)",
  );
  const copy = await createMysqlDatabase(replica.port, onTestFinished);
  await copy.sql(`RESET MASTER; SET GLOBAL read_only = 1; SET GLOBAL gtid_slave_pos = '0-1-1';
    CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${primary.port}, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos; START SLAVE`);
  await eventually(async () => expect(await copy.sql(`SELECT * FROM ${p.source.name}.t`)).toHaveLength(1));
  await copy.sql("STOP SLAVE");
  await p.source.sql("INSERT INTO t VALUES (2)");
  const replicaUrl = p.source.url.replace(`:${primary.port}/`, `:${replica.port}/`);
  p.config.sources.main = [p.source.url, replicaUrl];
  await p.sync();
  p.config.sources.main = replicaUrl;
  expect((await p.run()).error).toContain("replica that is behind");
  await copy.sql("START SLAVE");
  await eventually(() => p.sync());
  await p.expectEqual("t");
});
