import { startChecker } from "../standin/checker.ts";
import { startStandIn } from "../standin/server.ts";
import { startMysql } from "./mysql.ts";
import { providePostgres } from "./programs.ts";
import { s3Client, startS3 } from "./s3.ts";
import { startPostgres } from "./servers.ts";

/** KAKEHI_TEST_ENGINES narrows the tests to some engines, and spares starting the others' servers. */
const wanted = (engine) => process.env.KAKEHI_TEST_ENGINES?.split(",").includes(engine) ?? true;

/** The warehouse block of a real cluster to test in place of the stand-in. */
function realCluster() {
  if (process.env.npm_lifecycle_event !== "test:redshift") return undefined;
  if (process.env.KAKEHI_TEST_REDSHIFT) return JSON.parse(process.env.KAKEHI_TEST_REDSHIFT);
  throw new Error('Set KAKEHI_TEST_REDSHIFT to a warehouse block as JSON: {"url": "redshift://…", "s3": "s3://…"}');
}

/** Starts the servers that the test files share. Each test makes its own databases on them. */
export default async function setup({ provide }) {
  const cluster = realCluster();
  const bin = providePostgres();
  // A source's settings must not change what arrives, so the shared server has awkward ones.
  const awkward = {
    TimeZone: "Asia/Kathmandu",
    DateStyle: "SQL,DMY",
    IntervalStyle: "sql_standard",
    extra_float_digits: -3,
  };
  const [postgres, s3, mariadb, mysql] = await Promise.all([
    bin && startPostgres(bin, { settings: { fsync: "off", max_connections: 200, ...awkward } }),
    !cluster && (wanted("redshift") || wanted("s3")) && startS3(),
    ...["mariadb", "mysql"].map((flavour) => !cluster && wanted(flavour) && startMysql(flavour)),
  ]);
  const checker = postgres && s3 && wanted("redshift") && startChecker();
  const standIn =
    checker && (await startStandIn({ postgresPort: postgres.port, s3: s3Client(s3.env), onStatement: checker.check }));
  provide("postgres", postgres ? { bin, port: postgres.port } : null);
  provide("mariadb", mariadb ? mariadb.port : null);
  provide("mysql", mysql ? mysql.port : null);
  provide("s3", s3 ? { env: s3.env, url: s3.url } : null);
  provide("redshift", cluster ?? (standIn ? { url: standIn.url, s3: `${s3.url}/loads` } : null));
  return async () => {
    if (standIn) await Promise.all([standIn.close(), checker.close()]);
    await Promise.all([postgres, s3, mariadb, mysql].map((server) => server?.destroy?.()));
  };
}
