import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { LOCAL, postgres, SOURCES, WAREHOUSES } from "./support/engines.ts";
import { createProject } from "./support/project.ts";
import { eventually, PASSWORD, runOnPostgres, startPostgres, startWebhook } from "./support/servers.ts";

const STOCK =
  "CREATE TABLE stock (id integer PRIMARY KEY, quantity integer, updated_at timestamp); INSERT INTO stock VALUES (1, 10, '2026-01-01')";

/** A clock that runs on from whatever time it is set to. */
function clockAt(time) {
  let offset = 0;
  const set = (to) => {
    offset = Date.parse(to) - Date.now();
  };
  set(time);
  return { set, now: () => new Date(Date.now() + offset) };
}

const outcomes = (service) => service.results().map(({ table, status }) => `${table} ${status}`);

/** A zone in which it is now about noon, so that no day ends during a test. */
const MIDDAY = `Etc/GMT${new Date().getUTCHours() < 12 ? "" : "+"}${new Date().getUTCHours() - 12}`;

describe.skipIf(!postgres)("serve", () => {
  const engines = { source: SOURCES.postgres, warehouse: WAREHOUSES.postgres };

  test("through a warehouse outage and its own restart: it captures, alerts once, and recovers in order", async () => {
    const [server, hook] = [await startPostgres(postgres.bin), await startWebhook()];
    for (const stop of [server.destroy, hook.close]) onTestFinished(stop);
    const warehouse = { create: () => ({ url: server.url(), sql: (sql) => runOnPostgres(server.url(), sql) }) };
    const tables = { copy: { mode: "replace", from: "stock", schedule: "0 0 1 1 *" }, stock: { mode: "snapshot" } };
    const p = await createProject({ ...engines, warehouse }, tables, STOCK);
    Object.assign(p.config, { timezone: MIDDAY, alerts: { webhook: hook.url } });
    const start = async () => {
      const started = p.start("serve", "--port", "0", "--log-format", "json");
      const log = () =>
        started.output.stderr
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line));
      const url = await eventually(() => /http:[^"]+/.exec(started.output.stderr)[0]);
      const outcomes = () =>
        log().flatMap(({ event, table, status }) => (event === "result" ? `${table} ${status}` : []));
      return { ...started, outcomes, get: async (path) => (await fetch(url + path)).text() };
    };

    await server.stop();
    const first = await start();
    await eventually(() => expect(hook.texts).toHaveLength(1));
    expect(hook.texts[0]).toMatch(/only spooled: stock. cannot connect.*\nFailed: copy. cannot connect/);
    expect(await first.get("/")).toMatch(/The warehouse cannot be read.*spooled/s);
    expect(await first.get("/metrics")).toMatch(
      /^kakehi_spool_captures\{table="stock"\} 1$.*^kakehi_warehouse_up 0$/ms,
    );
    expect(await first.get("/healthz")).toBe('{"ok":true}');
    first.child.kill("SIGTERM");
    expect((await first.done).code).toBe(143);

    await p.source.sql("UPDATE stock SET quantity = 20");
    const second = await start();
    await eventually(() => expect(second.outcomes()).toContain("copy failed"));
    await server.start();
    await eventually(() => expect(hook.texts).toHaveLength(2));
    expect(hook.texts[1]).toBe("kakehi (kakehi.yaml)\nRecovered: stock, copy.");
    expect(second.outcomes().filter((outcome) => outcome.endsWith("ok"))).toEqual(["stock ok", "copy ok"]);
    expect([await p.stored("stock", "quantity"), await p.stored("copy", "quantity")]).toEqual([[["10"]], [["20"]]]);
    expect(first.output.stderr + second.output.stderr + hook.texts + (await second.get("/"))).not.toContain(PASSWORD);
  });

  test("a due snapshot does not wait for long loads, and a failed capture is tried again", async () => {
    const slow = { mode: "replace", query: "SELECT pg_advisory_xact_lock_shared(1)::text AS waited" };
    const tables = { a: slow, b: slow, c: slow, d: slow, stock: { mode: "snapshot", at: "02:00", window: "1 hour" } };
    const p = await createProject({ ...engines, warehouse: WAREHOUSES.duckdb }, tables, STOCK);
    await p.source.sql("SELECT pg_advisory_lock(1); ALTER TABLE stock RENAME TO away");
    const clock = clockAt("2026-03-01T01:00Z");
    const service = await p.serve({ now: clock.now });
    const waiting =
      "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    await eventually(async () => expect(await p.source.sql(waiting)).toEqual([["3"]]));
    clock.set("2026-03-01T02:00Z");
    await eventually(() => expect(outcomes(service)).toContain("stock failed"));
    await p.source.sql("ALTER TABLE away RENAME TO stock");
    await eventually(() => expect(outcomes(service)).toContain("stock ok"));
    expect(outcomes(service).filter((outcome) => !outcome.startsWith("stock"))).toEqual([]);
    await service.close();
    expect(await p.stored("stock", "_slot")).toEqual([["2026-03-01"]]);
    expect(await p.objects("original")).toEqual(["stock", "stock__latest"]);
  });
});

test("after downtime each table that is behind runs once, then by its schedule, and retention is applied", async () => {
  const tables = {
    "sto*": { mode: "replace", schedule: "*/15 * * * *" },
    yearly: { mode: "replace", from: "stock", schedule: "0 0 1 1 *" },
    manual: { mode: "replace", from: "stock", schedule: "never" },
    kept: {
      mode: "incremental",
      from: "stock",
      cursor: "updated_at",
      retention: { column: "updated_at", for: "10 days" },
    },
  };
  const p = await createProject(LOCAL, tables, `${STOCK}; INSERT INTO stock VALUES (2, 5, '2026-02-28')`);
  await p.sync({ at: "2026-01-02" });
  const clock = clockAt("2026-03-01T12:01Z");
  const service = await p.serve({ now: clock.now });
  await eventually(async () =>
    expect(await (await service.get("/metrics")).text()).toContain('kakehi_rows{table="kept"} 1\n'),
  );
  expect(outcomes(service).sort()).toEqual(["kept up_to_date", "stock ok"]);
  clock.set("2026-03-01T12:46Z");
  await eventually(() => expect(outcomes(service)).toHaveLength(3));
  clock.set("2025-06-01T00:14:59Z");
  await eventually(() => expect(outcomes(service)).toHaveLength(4));
  await sleep(500);
  expect(outcomes(service).slice(2)).toEqual(["stock ok", "stock ok"]);
});

describe("the server", () => {
  const create = () => createProject(LOCAL, { stock: { mode: "replace" } }, STOCK);
  const statusFor = async (url, host) =>
    (await once(get(url, { headers: { host } }), "response"))[0].resume().statusCode;

  test("answers only to loopback's names, and only reads", async () => {
    const service = await (await create()).serve();
    const hosts = ["localhost:7070", "[::1]", "rebound.example", "127.0.0.1.example"];
    expect(await Promise.all(hosts.map((host) => statusFor(service.url, host)))).toEqual([200, 200, 403, 403]);
    expect((await service.get("/", { method: "POST" })).status).toBe(404);
  });

  test("needs a token off loopback, and then asks for it", async () => {
    const [p, token] = [await create(), "a-token-of-the-tests"];
    await expect(p.serve({ host: "0.0.0.0" })).rejects.toThrow(/Set KAKEHI_TOKEN/);
    await expect(p.serve({ token: "short" })).rejects.toThrow(/too short/);
    const service = await p.serve({ token });
    const given = ["", "Bearer wrong", `Bearer ${token}`, `Basic ${btoa(`anyone:${token}`)}`];
    for (const path of ["/", "/metrics"]) {
      const answers = await Promise.all(
        given.map((authorization) => service.get(path, { headers: { authorization } })),
      );
      expect(answers.map(({ status }) => status)).toEqual([401, 401, 200, 200]);
    }
    expect((await service.get("/healthz")).status).toBe(200);
  });

  test("names a busy port, and a selection that matches nothing", async () => {
    const p = await create();
    const { port } = new URL((await p.serve()).url);
    expect(await p.start("serve", "--port", port).done).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/another program has that port.*--port/),
    });
    await expect(p.serve({ select: ["stok"] })).rejects.toThrow(/Did you mean "stock"/);
  });
});
