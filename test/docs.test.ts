import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { resolveConfig } from "../src/config/load.ts";
import { configJsonSchema } from "../src/config/problems.ts";
import { LOCAL, postgres, SOURCES, WAREHOUSES } from "./support/engines.ts";
import { command, createProject, tempFolder } from "./support/project.ts";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const PAGES = [
  "README.md",
  "README.ja.md",
  "CONTRIBUTING.md",
  "examples/README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, text]) => text);

/** Runs a script in a folder in which kakehi is installed. */
function shell(folder, script) {
  mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
  if (!existsSync(join(folder, "node_modules/kakehi"))) symlinkSync(ROOT, join(folder, "node_modules/kakehi"));
  writeFileSync(
    join(folder, "node_modules/.bin/kakehi"),
    `#!/bin/sh\nexec "${process.execPath}" "${ROOT}dist/cli.js" "$@"`,
    { mode: 0o755 },
  );
  return promisify(execFile)("sh", ["-ec", script], {
    cwd: folder,
    env: { ...process.env, PATH: `${folder}/node_modules/.bin:${process.env.PATH}` },
  });
}

const ORDERS =
  "CREATE TABLE orders (id integer PRIMARY KEY, updated_at timestamp); INSERT INTO orders VALUES (1, '2026-01-01'), (2, '2026-01-02')";

test.each(PAGES)("the links of %s lead somewhere, and its configs load", (page) => {
  const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
  for (const [, path, anchor] of links) {
    const target = path ? join(dirname(page), path) : page;
    expect(existsSync(join(ROOT, target)), target).toBe(true);
    const headings =
      anchor &&
      read(target)
        .match(/^#+ .*/gm)
        .map((line) =>
          line
            .toLowerCase()
            .replace(/^#+ |[^\w\s-]/g, "")
            .replaceAll(" ", "-"),
        );
    if (anchor) expect(headings, target).toContain(anchor);
  }
  for (const text of blocks(page, "yaml")) {
    const config = parse(
      text.replace(/\$\{(\w+)\}/g, (_, name) =>
        /WEBHOOK/.test(name) ? "https://hooks.example/x" : "postgres://host/name",
      ),
    );
    expect(resolveConfig({ sources: { main: "sqlite:a.db" }, tables: {}, ...config }, ROOT).tables).toHaveLength(
      Object.keys(config.tables ?? {}).length,
    );
  }
});

test("the reference has every option of the config", () => {
  const keys = (schema) =>
    typeof schema === "object" && schema
      ? [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(keys)]
      : [];
  const options = new Set(keys(configJsonSchema()));
  expect(options.size).toBeGreaterThan(60);
  expect([...options].filter((key) => !new RegExp(`\\b${key}\\b`).test(read("docs/configuration.md")))).toEqual([]);
});

test("the reference has every command and flag", async () => {
  const help = async (...args) => (await command(ROOT, ...args, "--help")).stdout;
  const names = (await help())
    .split("Commands:")[1]
    .match(/(?<=^ {2})\w+/gm)
    .filter((name) => name !== "help");
  const flags = (await Promise.all(names.map((name) => help(name)))).join().match(/--[a-z-]+/g);
  expect(names).toContain("serve");
  expect(
    [...names.map((name) => `\`${name}`), ...flags].filter((word) => !read("docs/commands.md").includes(word)),
  ).toEqual([]);
});

test.skipIf(!postgres).each(["README.md", "README.ja.md"])("the first steps in %s work", async (page) => {
  const { source } = await createProject({ source: SOURCES.postgres, warehouse: WAREHOUSES.duckdb }, {}, ORDERS);
  const folder = tempFolder();
  const steps = blocks(page, "sh")[1]
    .replace(/postgres:\S+/, source.url)
    .replace(/^kakehi serve.*/m, "");
  expect((await shell(folder, steps)).stdout).toMatch(/count\S*\n +2\n/);
  const [, schema] = /\$schema=(.*)/.exec(readFileSync(join(folder, "kakehi.yaml"), "utf8"));
  expect(JSON.parse(readFileSync(schema, "utf8"))).toEqual(configJsonSchema());
});

test("the commands for taking over, erasing and dbt, the library's example and the crontab's command run", async () => {
  const p = await createProject(LOCAL, { orders: { mode: "incremental", cursor: "updated_at" } }, ORDERS);
  await p.start("check").done;
  await shell(
    p.folder,
    [blocks("docs/adopt.md", "sh"), blocks("docs/dbt.md", "sh")]
      .flat()
      .join("")
      .replace(/^dbt .*/gm, ""),
  );
  await shell(p.folder, blocks("docs/erase.md", "sh")[0].replaceAll("42", "2"));
  expect(await p.stored("orders", "id")).toEqual([["1"]]);
  await shell(p.folder, `${/^[^#].* cd \S+ && (.*)/m.exec(read("examples/crontab"))[1]}`);
  await p.expectEqual("orders", "id");
  writeFileSync(join(p.folder, "docs.mjs"), blocks("docs/library.md", "js")[0]);
  cpSync(join(ROOT, "examples/library.mjs"), join(p.folder, "example.mjs"));
  expect((await shell(p.folder, `node docs.mjs; SHOP_URL=${p.source.url} node example.mjs`)).stdout).toMatch(
    /orders up_to_date.*orders: up_to_date/s,
  );
});

test("the queries on snapshots run", async () => {
  const p = await createProject(
    LOCAL,
    { inventory: { mode: "snapshot" } },
    "CREATE TABLE inventory (sku text, quantity integer); INSERT INTO inventory VALUES ('a', 5)",
  );
  await p.sync({ at: "2026-03-01" });
  await p.source.sql("UPDATE inventory SET quantity = 3");
  await p.sync({ at: "2026-03-02" });
  const results = [];
  for (const query of blocks("docs/snapshots.md", "sql")[0].replace(/--.*/g, "").split(";").slice(0, -1))
    results.push(await p.warehouse.sql(query));
  expect([results.map((rows) => rows.length), results.at(-1)]).toEqual([[1, 1, 2, 1], [["a", "-2"]]]);
});
