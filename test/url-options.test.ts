import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { passwordsIn } from "../src/config/secrets.ts";
import { parametersOf } from "../src/config/url-options.ts";
import { tlsFor } from "../src/engines/network/tls.ts";
import { open } from "../src/index.ts";
import { LOCAL, postgres, SOURCES, WAREHOUSES } from "./support/engines.ts";
import { command, createProject, tempFolder } from "./support/project.ts";
import { PASSWORD, startProxy } from "./support/servers.ts";

const TABLE = "CREATE TABLE t (n integer); INSERT INTO t VALUES (1)";
const projectOn = (source) =>
  createProject({ source, warehouse: WAREHOUSES.duckdb }, { t: { mode: "replace" } }, TABLE);

const problemWith = (role, url) =>
  open(
    {
      sources: { main: role === "source" ? url : "sqlite:x" },
      tables: {},
      ...(role === "warehouse" && { warehouse: url }),
    },
    { folder: tempFolder() },
  ).then(
    () => "",
    (error) => error.message,
  );

test.each([
  ["source", "mysql://u:hunter22@127.0.0.1:1/d?sockett=/x", /"sockett".*Did you mean "socket".*ssl-mode/],
  ["source", "mariadb://u@127.0.0.1:1/d?password=hunter22&pwd=hunter22", /"pwd"/],
  ["source", "mysql://u@127.0.0.1:1/d?password=abc&hunter22", /after the password.*%26/],
  ["source", "mysql://u@127.0.0.1:1/d?charset=latin1", /"charset".*utf8mb4/],
  ["source", "postgres://u:hunter22@127.0.0.1:1/d?sslcrl=x", /"sslcrl".*sslrootcert/],
  ["source", "postgres://u:hunter22@127.0.0.1:1/d?target_session_attrs=read-write", /"target_session_attrs".*any/],
  ["source", "postgres://u:hunter22@127.0.0.1:1/d?gssencmode=require", /"gssencmode"/],
  ["warehouse", "postgres://u:hunter22@127.0.0.1:1/d?schema=shop", /"schema".*`schemas`/],
  ["warehouse", "redshift://u:hunter22@127.0.0.1:1/d?s3=s3://b&role=x", /"role".*iam_role/],
  ["warehouse", "redshift://u:hunter22@127.0.0.1:1/d?s3=s3://b&auth=IAMM", /"auth".*iam/],
  ["warehouse", "duckdb:w.duckdb?motherduck_token=hunter22", /"motherduck_token".*takes no options/],
  ["source", "sqlite:shop.db?mode=ro", /"mode".*takes no options/],
  ["source", "s3://bucket/in?region=eu-west-1&secret=hunter22", /"region".*takes no options.*`region`/],
])("the %s %s is refused", async (role, url, message) => {
  const problem = await problemWith(role, url);
  expect(problem).toMatch(message);
  expect(problem).not.toContain("hunter22");
});

test("the spool's URL takes no options either", async () => {
  const config = { sources: { main: "sqlite:x" }, tables: {}, spool: "s3://bucket/spool?region=eu-west-1" };
  await expect(open(config, { folder: tempFolder() })).rejects.toThrow(/spool: "region" is no option/);
});

test.each(["why?.db", "a?b=c.db"])("a file may be called %s", async (name) => {
  const p = await createProject(LOCAL, { t: { mode: "replace" } }, TABLE);
  await p.source.sql(`VACUUM INTO '${join(p.folder, name)}'`);
  p.config.sources.main = `sqlite:${join(p.folder, name)}`;
  expect((await p.sync()).inserted).toBe(1);
});

describe.each(["mariadb", "mysql"])("%s", (name) => {
  const served = test.skipIf(!SOURCES[name].available);

  served.each(["socket", "socketPath"])("is reached through the socket that ?%s= names", async (option) => {
    const p = await projectOn(SOURCES[name]);
    const [[socket]] = await p.source.sql("SELECT @@socket");
    const other = await startProxy(p.source.port, () => true);
    onTestFinished(other.close);
    p.config.sources.main = `${p.source.url.replace(`:${p.source.port}/`, `:${other.port}/`)}?${option}=${socket}`;
    expect((await p.sync()).inserted).toBe(1);
    expect(other.connections()).toBe(0);
    p.config.sources.main = { url: p.config.sources.main, ssh: "127.0.0.1:1" };
    expect((await p.run()).error).toMatch(/socket.*bastion/);
  });

  served("is read at a URL in the style of JDBC", async () => {
    const p = await projectOn(SOURCES[name]);
    p.config.sources.main = `mysql://127.0.0.1:${p.source.port}/${p.source.name}?user=reader&password=${PASSWORD}&useSSL=false&characterEncoding=UTF-8&serverTimezone=UTC`;
    expect((await p.sync()).inserted).toBe(1);
  });
});

test.skipIf(!postgres).each(["schema=Shop", 'currentSchema="Shop",PUBLIC'])(
  "?%s is where a PostgreSQL source's names are looked for",
  async (option) => {
    const p = await projectOn(SOURCES.postgres);
    await p.source.sql('CREATE SCHEMA "Shop"; CREATE TABLE "Shop".t AS SELECT 2 AS n');
    p.config.sources.main += `?${option}&pgbouncer=true&connect_timeout=5&client_encoding=LATIN1&supa=base-pooler.x`;
    p.config.tables = {
      "*": { mode: "replace", where: "n IN (SELECT n FROM t)" },
      q: { mode: "replace", query: "SELECT * FROM t" },
    };
    await p.sync();
    expect([await p.stored("t"), await p.stored("q")]).toEqual([[["2"]], [["2"]]]);
  },
);

test.each([
  ['ssl={"rejectUnauthorized":true}', "verify-full"],
  ['ssl={"rejectUnauthorized":false}', "require"],
  ["sslmode=require&sslaccept=strict", "verify-full"],
  ["sslaccept=accept_invalid_certs", "require"],
  ["useSSL=true", "verify-full"],
  ["useSSL=true&verifyServerCertificate=false", "require"],
  ["useSSL=false&requireSSL=true", "verify-full"],
  ["tls=skip-verify", "require"],
  ["useSSL=false", "disable"],
])("?%s asks for the TLS mode %s", (query, mode) => {
  const { tls, verifiedName } = tlsFor(undefined, parametersOf(`mysql://h/d?${query}`), "localhost", ".");
  expect(verifiedName ? "verify-full" : tls ? "require" : "disable").toBe(mode);
});

test("a certificate without a key is the server's authority, as Prisma has it", () => {
  const folder = tempFolder();
  writeFileSync(join(folder, "ca.pem"), "authority");
  const { tls } = tlsFor(undefined, parametersOf("mysql://h/d?sslcert=ca.pem"), "db.test", folder);
  expect([String(tls.ca), tls.cert]).toEqual(["authority", undefined]);
});

test.each([
  "postgres://user@server:hunter 22@h/d",
  "postgres://u@h/d?password=hunter 22&user=a@b",
  "postgres://u@h:5432/d?user=a@b&ssl-password=hunter 22",
])("the password in %s is found", (url) => {
  expect(passwordsIn(url)).toEqual(["hunter 22"]);
});

test.skipIf(!postgres)("init keeps a password out of the config where the user's name has an @", async () => {
  const p = await projectOn(SOURCES.postgres);
  const user = `${p.source.name}@server`;
  await p.source.sql(`CREATE ROLE "${user}" LOGIN PASSWORD 'hunter22'; GRANT SELECT ON t TO "${user}"`);
  const folder = join(p.folder, "new");
  mkdirSync(folder);
  const url = `postgres://${user}:hunter22@127.0.0.1:${postgres.port}/${p.source.name}`;
  expect(await command(folder, "init", "--source", url)).toMatchObject({ code: 0 });
  expect(readFileSync(join(folder, "kakehi.yaml"), "utf8")).not.toContain("hunter22");
});
