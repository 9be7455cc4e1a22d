import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { LOCAL } from "../support/engines.ts";
import { providePython } from "../support/programs.ts";
import { createProject } from "../support/project.ts";

const bin = providePython("dbt", new URL("requirements.txt", import.meta.url));

test.skipIf(!bin)("dbt builds a mart from the exported sources, and judges their freshness", async () => {
  const tables = {
    orders: { mode: "replace", fresh_within: "1 hour" },
    stock: { mode: "snapshot", from: "orders" },
    "{{ 1 / 0 }}": { mode: "replace", from: "orders" },
  };
  const p = await createProject(
    LOCAL,
    tables,
    'CREATE TABLE orders (id integer, "on" integer); INSERT INTO orders VALUES (1, 5), (2, 7)',
  );
  await p.sync({ now: () => new Date(Date.now() - 90 * 60_000) });
  const exported = await p.start("export", "dbt", "--output", "models/sources.yml").done;
  expect(exported).toMatchObject({ code: 0, stderr: expect.stringContaining("dbt cannot quote its name") });

  const write = (file, text) => writeFileSync(join(p.folder, file), text);
  write("dbt_project.yml", stringify({ name: "shop", profile: "shop", flags: { send_anonymous_usage_stats: false } }));
  write(
    "profiles.yml",
    stringify({
      shop: { target: "local", outputs: { local: { type: "duckdb", path: p.warehouse.path, schema: "mart" } } },
    }),
  );
  write(
    "models/totals.sql",
    `{{ config(materialized = 'table') }} SELECT sum(o."on" + s."on") AS total
     FROM {{ source('original', 'orders') }} AS o JOIN {{ source('original', 'stock__latest') }} AS s USING (id)`,
  );
  const dbt = (...args) =>
    spawnSync(join(bin, "dbt"), [...args, "--profiles-dir", "."], {
      cwd: p.folder,
      encoding: "utf8",
      env: { DO_NOT_TRACK: "1" },
    });
  expect(dbt("build")).toMatchObject({ status: 0, stdout: expect.not.stringMatching(/WARNING/) });
  expect(await p.stored("mart.totals")).toEqual([["24"]]);
  dbt("source", "freshness");
  const { results } = JSON.parse(readFileSync(join(p.folder, "target/sources.json"), "utf8"));
  expect(results.map(({ unique_id, status }) => `${unique_id.split(".").at(-1)} ${status}`).sort()).toEqual([
    "orders warn",
    "stock pass",
    "stock__latest pass",
  ]);

  write("mine.yml", "version: 2");
  expect((await p.start("export", "dbt", "-o", "mine.yml").done).stderr).toContain("left alone");
});
