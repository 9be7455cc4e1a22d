import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { open } from "../src/index.ts";
import { LOCAL, s3 } from "./support/engines.ts";
import { createProject } from "./support/project.ts";
import { startWebhook } from "./support/servers.ts";

async function create(tables) {
  const p = await createProject(
    LOCAL,
    tables,
    "CREATE TABLE t (id integer PRIMARY KEY, n integer); INSERT INTO t VALUES (1, 1)",
  );
  const hook = await startWebhook();
  onTestFinished(hook.close);
  p.config.alerts = { webhook: hook.url };
  /** Runs, and returns the lines that were sent. */
  const told = async (options) => {
    await p.call("run", options);
    return hook.texts.splice(0).flatMap((text) => text.split("\n").slice(1));
  };
  return { p, hook, told };
}

test("a failure is told once, with no value and no markup, and so is its end", async () => {
  const { p, told } = await create({ "<!channel>": { mode: "replace", from: "t" } });
  expect(await told()).toEqual([]);
  await p.source.sql("UPDATE t SET n = 'private'");
  expect(await told()).toEqual([
    "Failed: &lt;!channel&gt;. A value or a key cannot be loaded as it is. `kakehi status` has the message.",
  ]);
  expect(await told()).toEqual([]);
  await p.source.sql("UPDATE t SET n = 2");
  expect(await told()).toEqual(["Recovered: &lt;!channel&gt;."]);
  expect(await told()).toEqual([]);
  expect(readdirSync(join(p.folder, ".kakehi/spool"))).toEqual([]);
});

test.each([["a folder"], ...(s3 ? [["S3"]] : [])])(
  "spooled and missed snapshots are told once, with the spool in %s",
  async (place) => {
    const { p, told } = await create({ t: { mode: "snapshot" } });
    if (place === "S3") p.config.spool = `${s3.url}/alerts-${Date.now()}`;
    expect(await told({ at: "2026-03-01" })).toEqual([]);
    expect(await told({ at: "2026-03-02", warehouseDown: true })).toEqual([
      expect.stringMatching(/^Captured, but only spooled: t. cannot open/),
    ]);
    expect(await told({ at: "2026-03-03", warehouseDown: true })).toEqual([]);
    expect(await told({ at: "2026-03-03" })).toEqual(["Recovered: t."]);
    expect(await told({ at: "2026-03-06" })).toEqual([
      "Missed snapshot: t. Nothing was captured for 2026-03-04, 2026-03-05.",
    ]);
    expect(await told({ at: "2026-03-07" })).toEqual([]);
  },
);

test("a table that no run takes any more is told as stale", async () => {
  const { told } = await create({
    t: { mode: "replace" },
    left: { mode: "replace", from: "t", fresh_within: "2 hours" },
  });
  await told({ at: "2026-03-01T00:00Z" });
  expect(await told({ at: "2026-03-01T01:00Z", select: ["t"] })).toEqual([]);
  expect(await told({ at: "2026-03-01T03:00Z", select: ["t"] })).toEqual(["Stale: left. Last synced on 2026-03-01."]);
  expect(await told({ at: "2026-03-01T04:00Z" })).toEqual(["Recovered: left."]);
});

test.each([500, "hang"])(
  "a webhook that answers %s stops nothing, is never named, and is tried again",
  async (answer) => {
    const { p, hook, told } = await create({ t: { mode: "replace" }, gone: { mode: "replace" } });
    hook.answer = answer;
    const { code, stdout, stderr } = await p.start("run", "--log-format", "json").done;
    const log = stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect([code, log.map(({ level }) => level).sort()]).toEqual([1, ["error", "info", "info"]]);
    expect(log.at(-1).message).toMatch(/could not be sent to the webhook \((it answered 500|no answer within 10 s)\)/);
    expect(stdout + stderr).not.toContain("token-of-the-hook");
    await p.expectEqual("t");
    hook.answer = 200;
    expect(await told()).toEqual([expect.stringContaining("Failed: gone.")]);
  },
);

test("a config does not load the captures of another in its folder", async () => {
  const { p } = await create({ t: { mode: "snapshot" } });
  const run = async (file, warehouse, day) => {
    writeFileSync(join(p.folder, file), stringify({ ...p.config, warehouse }));
    return (await (await open(join(p.folder, file))).run({ now: () => new Date(day) })).tables[0].status;
  };
  expect(await run("live.yaml", LOCAL.warehouse.down, "2026-03-01")).toBe("spooled");
  expect(await run("trial.yaml", "duckdb:trial.duckdb", "2026-03-02")).toBe("ok");
  expect(await run("live.yaml", p.warehouse.url, "2026-03-02")).toBe("ok");
  expect(await p.stored("t", "_slot")).toEqual([["2026-03-01"], ["2026-03-02"]]);
});
