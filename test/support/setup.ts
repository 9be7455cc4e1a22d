import { providePostgres } from "./programs.ts";
import { startPostgres } from "./servers.ts";

/** Starts the servers that the test files share. Each test makes its own databases on them. */
export default async function setup({ provide }) {
  const bin = providePostgres();
  // A source's settings must not change what arrives, so the shared server has awkward ones.
  const awkward = {
    TimeZone: "Asia/Kathmandu",
    DateStyle: "SQL,DMY",
    IntervalStyle: "sql_standard",
    extra_float_digits: -3,
  };
  const postgres = bin && (await startPostgres(bin, { settings: { fsync: "off", max_connections: 200, ...awkward } }));
  provide("postgres", postgres ? { bin, port: postgres.port } : null);
  return () => postgres?.destroy();
}
