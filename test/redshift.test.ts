import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { dialect } from "../src/engines/redshift/dialect.ts";
import { adoptedType } from "../src/sync/adopt.ts";
import { startStandIn } from "./standin/server.ts";
import { postgres, redshift, SOURCES, s3, WAREHOUSES } from "./support/engines.ts";
import { createProject, fill, startCommand } from "./support/project.ts";
import { createRedshiftSchemas } from "./support/redshift.ts";
import { keysUnder, READ_ONLY, s3Client } from "./support/s3.ts";
import { eventually, PASSWORD, runOnPostgres } from "./support/servers.ts";

const ORDERS = `CREATE TABLE orders (id integer PRIMARY KEY, status varchar(10), amount float8, updated_at timestamptz);
  INSERT INTO orders VALUES (1, 'new', 0.1, '2026-01-01'), (2, 'new', 0.2, '2026-02-01')`;
const INCREMENTAL = { mode: "incremental", cursor: "updated_at" };

const RESTRICTED = `CREATE OR REPLACE VIEW redshift.svv_user_info AS
  SELECT current_user::text AS user_name, false AS superuser, 'RESTRICTED' AS syslog_access`;
const MASKED = "INSERT INTO redshift.svv_attached_masking_policy VALUES ('@original', 'orders')";

const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.redshift };
const uploads = (p) => keysUnder(s3.env, p.warehouse.block.s3);

/** A project on a stand-in of its own, whose `hook` the test may set to see, delay or fail kakehi's statements. */
async function onOwnStandIn(tables, setUp, options = {}) {
  const hooks = {};
  const standIn = await startStandIn({
    postgresPort: postgres.port,
    s3: s3Client(s3.env),
    onStatement: (statement) => hooks.on?.(statement.text),
    ...options,
  });
  onTestFinished(standIn.close);
  const warehouse = { ...WAREHOUSES.redshift, create: () => createRedshiftSchemas({ ...redshift, url: standIn.url }) };
  const p = await createProject({ ...engines, warehouse }, tables, setUp);
  const expireLeases = () =>
    runOnPostgres(
      standIn.backdoor,
      `UPDATE ${p.warehouse.prefix}kakehi_state.lease_renewals SET expires_at = now()::timestamp`,
    );
  return Object.assign(p, { hooks, expireLeases, backdoor: standIn.backdoor });
}

function withEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

describe.skipIf(!redshift || !s3)("Redshift, as the stand-in plays it", () => {
  test("the stand-in refuses and misbehaves as Redshift does", async () => {
    const { sql } = await createRedshiftSchemas(redshift);
    await sql(
      "CREATE SCHEMA mart; CREATE TABLE mart.t (\"Id\" integer PRIMARY KEY, v varchar(3)); INSERT INTO mart.t VALUES (1, 'a '), (1, 'a')",
    );
    expect(
      await sql(
        String.raw`SELECT count(id), count(DISTINCT v), CAST('abcdefghi' AS varchar(4)) <> 'abcdefghi', len('\\') FROM mart.t`,
      ),
    ).toEqual([["2", "1", "t", "1"]]);
    for (const refused of [
      "INSERT INTO mart.t VALUES (1, '茶a')",
      "SELECT 1 IS DISTINCT FROM 2",
      "SELECT string_agg(v, '') FROM mart.t",
      "CREATE INDEX i ON mart.t (id)",
      "BEGIN; VACUUM mart.t",
      "SELECT CAST(true AS varchar(9))",
    ]) {
      await expect(sql(refused), refused).rejects.toThrow(/warehouse says/);
    }
    await sql("BEGIN; TRUNCATE mart.t; ROLLBACK");
    expect(await sql("SELECT count(*) FROM mart.t")).toEqual([["0"]]);
  });

  test("values arrive exactly, hash alike on both sides, and leave nothing in S3", async () => {
    const values = {
      boolean: ["t", "f"],
      bigint: ["-9223372036854775808", "1234567890123"],
      float4: ["0.1", "NaN"],
      float8: ["0.30000000000000004", "-1e-200"],
      "numeric(19,0)": ["9999999999999999999", "-5"],
      "numeric(38,20)": ["-0.00000000000000000001", "1.50000000000000000000"],
      "numeric(6,2)": ["-0.05", "1234.50"],
      text: ["", `\\N "a",\r\n'b' 🍣 ${"x".repeat(60_000)}`],
      "varchar(3)": ["🍣🍣🍣", "a  "],
      bytea: ["\\x", `\\x${"00ff".repeat(40_000)}`],
      date: ["0001-01-01", "9999-12-31"],
      time: ["23:59:59.999999", "00:00:00"],
      timestamp: ["0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"],
      timestamptz: ["1999-12-31 23:59:59.5+00", "2024-02-29 10:00:00+00"],
      uuid: ["00000000-0000-0000-0000-000000000001", "ffffffff-ffff-4fff-8fff-fffffffffff0"],
      jsonb: ['{"a": "\\\\"}', "null"],
      "integer[]": ["{{1,2},{3,4}}", "{}"],
    };
    const rows = [0, 1, 2].map((row) => [String(row), ...Object.values(values).map((pair) => pair[row] ?? null)]);
    const p = await createProject(
      engines,
      { t: { mode: "incremental", cursor: "id" } },
      `CREATE TABLE t (id integer PRIMARY KEY, ${Object.keys(values).map((type, index) => `c${index} ${type}`)});
       INSERT INTO t VALUES ${rows.map((row) => `(${row.map((value) => (value === null ? "NULL" : `'${value.replaceAll("'", "''")}'`))})`)}`,
    );
    await p.sync();
    expect(await p.stored("t")).toEqual(rows);
    expect(await p.sync()).toMatchObject({ status: "up_to_date", read: 0 });
    await p.source.sql("UPDATE t SET c3 = 0.3 WHERE id = 0; UPDATE t SET c9 = set_byte(c9, 79999, 0) WHERE id = 1");
    expect((await p.sync()).updated).toBe(2);
    expect(await uploads(p)).toEqual([]);
  });

  test("keys that differ only in trailing blanks stay apart", async () => {
    const p = await createProject(
      engines,
      { t: { ...INCREMENTAL, key: "k" } },
      "CREATE TABLE t (k text, n integer, updated_at date); INSERT INTO t VALUES ('a', 1), ('a ', 2)",
    );
    await p.sync();
    await p.source.sql("UPDATE t SET n = 3 WHERE k = 'a '; INSERT INTO t VALUES ('a  ', 4)");
    expect(await p.sync()).toMatchObject({ updated: 1, inserted: 1 });
    await p.expectEqual("t");
  });

  test.each([
    ["text", "repeat('茶', 21846)", /has 65538 bytes.*at most 65535.*columns: \{ v: bytes \}/],
    ["numeric", "1e38", /does not fit decimal\(38/],
    ["timestamp", "'infinity'", /outside the years 1 to 9999/],
  ])("a %s of %s is refused, and the table stays as it was", async (type, value, message) => {
    const p = await createProject(
      engines,
      { t: { mode: "replace" } },
      `CREATE TABLE t (id integer PRIMARY KEY, v ${type}); INSERT INTO t VALUES (1, NULL)`,
    );
    await p.sync();
    await p.source.sql(`INSERT INTO t VALUES (2, ${value})`);
    const { error } = await p.run();
    expect(error).toMatch(/column "v".*id = "2"/);
    expect(error).toMatch(message);
    expect(await p.stored("t")).toEqual([["1", null]]);
  });

  test("a NUL and a system column's name are refused", async () => {
    const p = await createProject(
      { ...engines, source: SOURCES.sqlite },
      { t: { mode: "replace" }, u: { mode: "replace" } },
      "CREATE TABLE t (v TEXT); INSERT INTO t VALUES (char(0)); CREATE TABLE u (OID TEXT)",
    );
    const { tables } = await p.call("run");
    expect(tables.map(({ error }) => error)).toEqual([
      expect.stringContaining("NUL character"),
      expect.stringMatching(/"OID" and the system column.*Rename/),
    ]);
  });

  test("a VARCHAR is sized in bytes and widens, and a deep copy keeps all that was put on the table", async () => {
    const retention = { column: "updated_at", for: "1 year" };
    const p = await createProject(engines, { orders: { ...INCREMENTAL, retention } }, ORDERS);
    const [user, role] = ["user", "role"].map((name) => p.warehouse.prefix + name);
    await p.sync({ at: "2026-03-01" });
    await p.warehouse.sql(`CREATE USER ${user} PASSWORD '${PASSWORD}'; CREATE ROLE ${role}; CREATE SCHEMA mart;
      GRANT SELECT ON original.orders TO ROLE ${role}; GRANT SELECT (id) ON original.orders TO PUBLIC;
      COMMENT ON TABLE original.orders IS 'it''s \\\\ ours'; COMMENT ON COLUMN original.orders.status IS 'a word';
      ALTER TABLE original.orders ADD PRIMARY KEY (id); ALTER TABLE original.orders OWNER TO ${user};
      CREATE VIEW mart.late AS SELECT status FROM original.orders WITH NO SCHEMA BINDING`);
    const look = () =>
      Promise.all(
        [
          "SELECT column_name, distkey, sortkey, remarks FROM svv_redshift_columns WHERE schema_name = 'original' ORDER BY ordinal_position",
          "SELECT tablename, tableowner, remarks FROM pg_tables JOIN svv_tables ON table_name = tablename AND table_schema = schemaname WHERE schemaname = 'original'",
          "SELECT relation_name, identity_name, privilege_type FROM svv_relation_privileges WHERE namespace_name IN ('original', 'mart') ORDER BY 1",
          "SELECT column_name, identity_name FROM svv_column_privileges WHERE namespace_name = 'original'",
          "SELECT pg_get_constraintdef(k.oid) FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'original'",
        ].map(p.warehouse.sql),
      );
    const first = await look();
    expect(first[0].map((row) => row.slice(0, 3).join())).toEqual([
      "id,t,0",
      "status,f,0",
      "amount,f,0",
      "updated_at,f,1",
    ]);
    expect(first.map((rows) => rows.length)).toEqual([4, 1, 1, 1, 1]);
    expect((await p.call("compact", { at: "2027-01-15" })).tables).toMatchObject([{ deleted: 1, error: undefined }]);
    expect(await look()).toEqual(first);

    await p.warehouse.sql(`CREATE VIEW mart.bound AS SELECT status FROM original.orders; CREATE VIEW mart.above AS SELECT status FROM mart.bound;
      GRANT SELECT ON mart.bound TO ROLE ${role}`);
    const second = await look();
    await p.source.sql("ALTER TABLE orders ALTER status TYPE varchar(50); UPDATE orders SET status = repeat('🍣', 50)");
    await p.sync({ at: "2027-01-15" });
    expect((await p.call("compact", { at: "2027-01-15" })).ok).toBe(true);
    expect(await look()).toEqual(second);
    expect(
      await p.warehouse.sql(
        "SELECT data_type FROM svv_columns WHERE table_schema = 'original' AND column_name = 'status'",
      ),
    ).toEqual([["character varying(200)"]]);
    for (const view of ["late", "above"]) expect(await p.stored(`mart.${view}`)).toEqual([["🍣".repeat(50)]]);
  });

  test.each([
    ["ALTER TABLE @original.orders ENABLE ROW LEVEL SECURITY", /under row-level security/],
    [
      "CREATE OR REPLACE FUNCTION redshift.db_collation() RETURNS text LANGUAGE sql RETURN 'case_insensitive'",
      /ignores letter case/,
    ],
    [
      `GRANT SELECT ON @original.orders TO pg_monitor; ALTER VIEW redshift.svv_relation_privileges RENAME TO every;
       CREATE VIEW redshift.svv_relation_privileges AS SELECT * FROM redshift.every WHERE false`,
      /grants to pg_monitor cannot be seen/,
    ],
    [RESTRICTED, /would lose the grants.*SYSLOG ACCESS UNRESTRICTED/],
    [MASKED, /would lose its masking policy/],
  ])("a table is left as it is after %s", async (setting, message) => {
    const p = await onOwnStandIn({ orders: INCREMENTAL }, ORDERS);
    await p.sync();
    await runOnPostgres(p.backdoor, setting.replace("@", p.warehouse.prefix));
    await p.source.sql("ALTER TABLE orders ALTER id TYPE bigint; DELETE FROM orders WHERE id = 1");
    expect((await p.run()).error).toMatch(message);
    expect(await p.stored("orders")).toHaveLength(2);
  });

  test.each([RESTRICTED, MASKED])("`compact` keeps the very table after %s", async (setting) => {
    const p = await onOwnStandIn({ orders: INCREMENTAL }, ORDERS);
    await p.sync();
    await runOnPostgres(p.backdoor, setting.replace("@", p.warehouse.prefix));
    const oid = () => runOnPostgres(p.backdoor, `SELECT '${p.warehouse.prefix}original.orders'::regclass::oid`);
    const before = await oid();
    expect((await p.call("compact")).ok).toBe(true);
    expect(await oid()).toEqual(before);
    const { warnings } = await p.call("check");
    expect(warnings.some((text) => text.includes("SYSLOG ACCESS"))).toBe(setting === RESTRICTED);
  });

  test("a user's foreign key to a table survives its deep copy", async () => {
    const p = await createProject(engines, { orders: INCREMENTAL }, ORDERS);
    await p.sync();
    await p.warehouse.sql(`ALTER TABLE original.orders ADD PRIMARY KEY (id); CREATE SCHEMA mart; CREATE TABLE mart.notes (id integer);
      ALTER TABLE mart.notes ADD CONSTRAINT to_orders FOREIGN KEY (id) REFERENCES original.orders (id)`);
    await p.source.sql("ALTER TABLE orders ALTER status TYPE varchar(50)");
    await p.sync();
    const references = `SELECT conname, relname FROM pg_constraint JOIN pg_class AS c ON c.oid = confrelid
      JOIN pg_namespace AS n ON n.oid = relnamespace WHERE nspname = 'original'`;
    expect(await p.warehouse.sql(references)).toEqual([["to_orders", "orders"]]);
  });

  test("`check` warns of another user's bound view", async () => {
    const p = await onOwnStandIn({ orders: INCREMENTAL }, ORDERS);
    await p.sync();
    await p.warehouse.sql("CREATE SCHEMA mart; CREATE VIEW mart.theirs AS SELECT id FROM original.orders");
    const warnings = async () => (await p.call("check")).tables[0].warnings.filter((text) => /view/.test(text));
    expect(await warnings()).toEqual([]);
    await runOnPostgres(
      p.backdoor,
      `ALTER VIEW ${p.warehouse.prefix}mart.theirs OWNER TO pg_monitor;
       CREATE VIEW redshift.pg_user AS SELECT usename, usesysid, false AS usesuper FROM pg_catalog.pg_user`,
    );
    expect(await warnings()).toEqual([expect.stringMatching(/type would be blocked.*mart\.theirs/)]);
  });

  test("a SUPER column is not adopted", () => {
    expect(() => adoptedType(dialect, { name: "tags", declared: "super" })).toThrow(/"tags" is super/);
  });

  test("a large load is several files under one COPY", async () => {
    const p = await onOwnStandIn(
      { t: { mode: "replace" } },
      `CREATE TABLE t (n integer, pad text); ${fill("t", 3000, "n, repeat(md5(n::text), 250)")}`,
    );
    const seen = [];
    p.hooks.on = async (sql) => sql.startsWith("COPY") && seen.push(await uploads(p));
    expect((await p.sync()).inserted).toBe(3000);
    // A file ends with the part that takes it past 6 MB. Wherever the network cuts the parts, 24 MB make four.
    expect(seen.map((keys) => keys.map((key) => key.split("/").at(-1)))).toEqual([
      [...[0, 1, 2, 3].map((number) => `00000${number}.csv.gz`), "manifest.json"],
    ]);
  });

  test("a load error names its column and cause", async () => {
    const p = await createProject(engines, { orders: { mode: "replace" } }, ORDERS);
    await p.sync();
    await p.warehouse.sql(
      "ALTER TABLE original.orders DROP COLUMN status; ALTER TABLE original.orders ADD COLUMN status INTEGER",
    );
    expect((await p.run()).error).toMatch(/refused a value of column "status" \(integer\): invalid input/);
    expect(await p.stored("orders")).toHaveLength(2);
    expect(await uploads(p)).toEqual([]);
  });

  test.each([
    [READ_ONLY, {}, /s3:PutObject failed on s3:.*AccessDenied.*Allow s3:PutObject/],
    [{ AWS_SECRET_ACCESS_KEY: "wrong-s3cret" }, {}, /Check the AWS credentials/],
    [{}, { iam_role: "arn:aws:iam::000000000000:role/denied" }, /Access Denied.*role in `iam_role`/],
  ])("no access (%j %j) is a clear error, and the table stays as it was", async (env, block, message) => {
    const p = await createProject(engines, { orders: { mode: "replace" } }, ORDERS);
    await p.sync();
    withEnv(env);
    Object.assign(p.config.warehouse, block);
    const { error } = await p.run();
    expect(error).toMatch(message);
    expect(error).not.toContain("s3cret");
    expect(await p.stored("orders")).toHaveLength(2);
  });

  describe("IAM", () => {
    /** Answers for the AWS APIs that hand out database passwords. */
    async function serveApi(answer) {
      const requests = [];
      const server = createServer(async (request, response) => {
        const body = String(Buffer.concat(await request.toArray()));
        requests.push(`${request.headers["x-amz-target"] ?? ""} ${body}`);
        const [status, text] = answer(/Action=(\w+)/.exec(body)?.[1]);
        response.writeHead(status, { connection: "close" }).end(text);
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => server.close());
      const url = `http://127.0.0.1:${server.address().port}`;
      withEnv({ AWS_ENDPOINT_URL_REDSHIFT: url, AWS_ENDPOINT_URL_REDSHIFT_SERVERLESS: url });
      return requests;
    }
    const grant = (action) => [
      200,
      action
        ? `<${action}Response><${action}Result><DbUser>postgres</DbUser><DbPassword>${PASSWORD}</DbPassword></${action}Result></${action}Response>`
        : JSON.stringify({ dbUser: "postgres", dbPassword: PASSWORD }),
    ];
    async function create(user, query) {
      const p = await createProject(engines, { orders: { mode: "replace" } }, ORDERS);
      p.config.warehouse = {
        ...p.config.warehouse,
        auth: "iam",
        url: `${redshift.url.replace(/\/\/.*@/, `//${user}`)}?${query}`,
      };
      return p;
    }

    test.each([
      ["etl@", "cluster=dwh", /Action=GetClusterCredentials&.*DbUser=etl|DbUser=etl.*Action=GetClusterCredentials&/],
      ["", "cluster=dwh", /Action=GetClusterCredentialsWithIAM/],
      ["", "workgroup=dwh", /GetCredentials .*"workgroupName":"dwh"/],
    ])("logs in as %j with ?%s, and renews its password", async (user, query, request) => {
      const requests = await serveApi(grant);
      const p = await create(user, query);
      vi.useFakeTimers({ toFake: ["Date"], now: Date.now() });
      onTestFinished(() => vi.useRealTimers());
      await p.sync({ onEvent: ({ type }) => type === "end" && vi.setSystemTime(Date.now() + 6 * 60_000) });
      expect(requests).toEqual([expect.stringMatching(request), expect.stringMatching(request)]);
    });

    test("says so when the AWS credentials have expired", async () => {
      await serveApi(() => [
        403,
        "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>too old</Message></Error></ErrorResponse>",
      ]);
      expect((await (await create("", "cluster=dwh")).run()).error).toMatch(/credentials have expired. Renew them/);
    });
  });

  test("check warns before the quota of tables is reached", async () => {
    const p = await onOwnStandIn({ orders: { mode: "replace" } }, ORDERS);
    expect(await p.call("check")).toMatchObject({ ok: true, warnings: [] });
    await runOnPostgres(
      p.backdoor,
      "DO $$ BEGIN FOR n IN 1..8000 LOOP EXECUTE format('CREATE TABLE t%s ()', n); IF n % 500 = 0 THEN COMMIT; END IF; END LOOP; END $$",
    );
    expect((await p.call("check")).warnings).toEqual([expect.stringMatching(/has 8\d{3} tables.*9,900/)]);
  });

  test("a serialization error is tried again from the start", async () => {
    const p = await onOwnStandIn({ orders: INCREMENTAL }, ORDERS);
    await p.sync();
    await p.source.sql("INSERT INTO orders VALUES (3)");
    let failures = 0;
    p.hooks.on = (sql) => {
      if (/^UPDATE .*"tables"/.test(sql) && failures++ < 2) throw new Error("1023");
    };
    expect((await p.sync()).inserted).toBe(1);
    expect(failures).toBe(3);
    await p.expectEqual("orders");
  });

  test.each([false, true])(
    "three processes at once lose and double nothing (serializable: %s)",
    async (serializable) => {
      const tables = {
        a: { ...INCREMENTAL, from: "orders" },
        b: { mode: "replace", from: "orders" },
        c: { mode: "snapshot", from: "orders" },
        d: { mode: "snapshot", layout: "delta", from: "orders" },
      };
      const p = await onOwnStandIn(tables, ORDERS, { serializable });
      for (const change of ["", "INSERT INTO orders VALUES (3, 'new', 1, now()); DELETE FROM orders WHERE id = 1"]) {
        await p.source.sql(change);
        const runs = [1, 2, 3].map((number) => {
          writeFileSync(join(p.folder, `${number}.yaml`), stringify({ ...p.config, spool: `spool${number}` }));
          return startCommand(p.folder, ["run", "--config", `${number}.yaml`]).done;
        });
        for (const { code, stdout } of await Promise.all(runs)) expect(code, stdout).toBe(0);
      }
      for (const table of ["a", "b"]) expect(await p.stored(table, "id")).toEqual([["2"], ["3"]]);
      for (const table of ["c__latest", "d__latest"]) expect(await p.stored(table)).toHaveLength(2);
      expect(await p.stored("original_history.a__deleted", "id")).toEqual([["1"]]);
      expect([await p.stored("kakehi_state.leases"), await uploads(p)]).toEqual([[], []]);
    },
  );

  test.each(["SIGKILL", "SIGSTOP"])(
    "after %s in mid-load, the lease passes on, the uploads go, and the old holder keeps nothing",
    async (signal) => {
      const p = await onOwnStandIn({ orders: { mode: "replace" } }, ORDERS);
      await p.sync();
      let struck = false;
      p.hooks.on = (sql) => {
        if (sql.startsWith("COPY") && !struck) struck = holder.child.kill(signal);
      };
      const holder = p.start("run");
      await eventually(() => expect(struck).toBe(true));
      p.config.warehouse.lock_wait = "1 second";
      expect(await p.run()).toMatchObject({
        status: "locked",
        error: expect.stringContaining(`process ${holder.child.pid}`),
      });
      expect(await uploads(p)).toHaveLength(2);

      await p.expireLeases();
      await p.source.sql("UPDATE orders SET status = 'newer'");
      await p.sync();
      expect(await uploads(p)).toEqual([]);
      holder.child.kill("SIGCONT");
      await holder.done;
      await p.expectEqual("orders");
    },
  );

  test("the statements of each operation are those in test/golden", async () => {
    // A lease is renewed by the clock, and that would fall anywhere among the statements.
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const retention = { daily: 1 };
    const p = await onOwnStandIn({}, ORDERS);
    const change =
      "UPDATE orders SET status = status || '!', amount = amount + 1 WHERE id = 2; INSERT INTO orders SELECT max(id) + 1 FROM orders; DELETE FROM orders WHERE id = 1";
    const steps = [
      ["first-load", { orders: INCREMENTAL }, "", "run"],
      ["reconcile", { orders: INCREMENTAL }, change, "run"],
      ["merge", { orders: { ...INCREMENTAL, reconcile: "never" } }, change, "run"],
      ["widen", { orders: INCREMENTAL }, "ALTER TABLE orders ALTER status TYPE varchar(20)", "run"],
      ["compact", { orders: { ...INCREMENTAL, retention: { column: "updated_at", for: "1 year" } } }, "", "compact"],
      ["replace", { copy: { mode: "replace", from: "orders" } }, "", "run"],
      ["series", { days: { mode: "snapshot", from: "orders", retention } }, "", "run"],
      ["delta", { changes: { mode: "snapshot", from: "orders", layout: "delta", retention } }, change, "run"],
    ];
    for (const [name, tables, sql, call] of steps) {
      p.config.tables = tables;
      if (!tables.orders) await p.sync({ at: "2026-03-01" });
      await p.source.sql(sql);
      const statements = [];
      p.hooks.on = (text) => statements.push(text);
      expect((await p.call(call, { at: call === "run" ? "2026-03-02" : "2027-02-02" })).ok).toBe(true);
      p.hooks.on = undefined;
      // Every operation opens the state and takes its lease in the same way, so only the first file shows that.
      const own = statements.slice(
        statements.findIndex((text) => /FROM \S*"tables".*"table_name" =/.test(text)) - 1,
        statements.findLastIndex((text) => /^DELETE FROM \S*"leases"/.test(text)) + 2,
      );
      const steady = (name === "first-load" ? statements : own)
        .filter(
          (text) =>
            !/^SET (timezone|datestyle|extra_float)|^SET statement_timeout TO 0|^INSERT INTO \S*"runs"/.test(text),
        )
        .map((text) => `${text.replace(/\s*\n\s*/g, "\n  ")};\n`)
        .join("")
        .replaceAll(p.warehouse.prefix, "")
        .replaceAll(`${postgres.port}/${p.source.name}`, "…")
        .replaceAll(p.source.name, "…")
        .replace(
          /[\da-f]{8}-[\da-f-]{27}|\b\d{19}\b|(?<![\da-f])(?=\d*[a-f])[\da-f]{16}(?![\da-f])|(?<=stage_|copy_|null-|\/)\d{16}/g,
          "…",
        )
        .replace(/(?<=SELECT max\(.* <= CAST\(')[^']*/g, "…")
        .replace(/'[^']* \(process \d+\)', \d+/g, "'…', …")
        .replace(/(?<="at":)\d+/g, "…")
        .replace(/"offset":"\d+"|,"mark":"\d+"/g, (text) => (text[0] === "," ? "" : '"offset":"…"'));
      await expect(steady).toMatchFileSnapshot(`golden/redshift-${name}.sql`);
    }
  });
});

describe.skipIf(!s3)("a spool on S3", () => {
  test("keeps a capture for another machine to load", async () => {
    const p = await createProject(
      { source: SOURCES.sqlite, warehouse: WAREHOUSES.duckdb },
      { t: { mode: "snapshot" } },
      "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (7)",
    );
    p.config.spool = `${s3.url}/spool-${process.pid}-${Date.now()}`;
    expect(await p.run({ at: "2026-03-01", warehouseDown: true })).toMatchObject({
      status: "spooled",
      error: expect.stringContaining(p.config.spool),
    });
    expect(await keysUnder(s3.env, p.config.spool)).toHaveLength(4);
    await p.source.sql("UPDATE t SET n = 8");
    await p.sync({ at: "2026-03-02" });
    expect(await p.stored("t", "_slot, n")).toEqual([
      ["2026-03-01", "7"],
      ["2026-03-02", "8"],
    ]);
    expect(await keysUnder(s3.env, p.config.spool)).toEqual([]);
  });
});
