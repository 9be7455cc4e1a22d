import { expect, onTestFinished, test } from "vitest";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";
import { startProxy } from "../support/servers.ts";

describePairs(
  "a silent source",
  (engines) => {
    async function create(table, onData) {
      const p = await createProject(
        engines,
        { t: table },
        "CREATE TABLE t (name varchar(20)); INSERT INTO t VALUES ('the row')",
      );
      const { port } = new URL(p.source.url);
      const proxy = await startProxy(Number(port), onData);
      onTestFinished(proxy.close);
      p.config.sources.main = { url: p.source.url.replace(`:${port}/`, `:${proxy.port}/`), stall_timeout: "1 second" };
      return p;
    }

    test("is read again where a proxy has stopped passing its rows on", async () => {
      let stalled = null;
      const p = await create({ mode: "replace" }, ({ chunk, client }) => {
        if (chunk.includes("the row")) stalled ??= client;
        return client !== stalled;
      });
      await p.sync();
      await p.expectEqual("t");
      expect(stalled).not.toBeNull();
    });

    test("is waited for where its statement is merely long", async () => {
      let reads = 0;
      const nap = engines.source.name === "postgres" ? "pg_sleep(2.5) IS NOT NULL" : "SLEEP(2.5) = 0";
      const p = await create({ mode: "replace", where: nap }, ({ chunk }) => {
        if (chunk.includes("(2.5)")) reads++;
      });
      await p.sync();
      expect(reads).toBe(1);
    });
  },
  { sources: [SOURCES.postgres, SOURCES.mariadb, SOURCES.mysql], warehouses: [WAREHOUSES.duckdb] },
);
