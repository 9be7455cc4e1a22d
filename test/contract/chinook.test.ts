import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { describePairs } from "../support/engines.ts";
import { command, createProject, sorted } from "../support/project.ts";

// The Chinook sample database by Luis Rocha (MIT licence) is not part of this project.
const FOLDER =
  process.env.KAKEHI_TEST_CHINOOK ?? fileURLToPath(new URL("../../../shared/data/chinook", import.meta.url));

const DUMPS = {
  postgres: () => readFileSync(`${FOLDER}/Chinook_PostgreSql.sql`, "utf8").split(/^\\c chinook;?/m)[1],
  sqlite: () => readFileSync(`${FOLDER}/Chinook_Sqlite.sql`, "utf8"),
};

describePairs("Chinook", (engines) => {
  test.skipIf(!existsSync(FOLDER))("goes from init to run, and every value equals its source", async () => {
    const p = await createProject(engines, {}, DUMPS[engines.source.name]());
    const proposed = await command(p.folder, "init", "--source", p.source.url, "--json");
    const file = join(p.folder, "kakehi.yaml");
    writeFileSync(file, stringify({ ...parse(readFileSync(file, "utf8")), warehouse: p.config.warehouse }));
    expect((await command(p.folder, "run")).code).toBe(0);
    // SQLite keeps 13.90 as the float 13.9.
    const plain = (rows) => sorted(rows.map((row) => row.map((value) => value?.replace(/^(\d+\.\d)0$/, "$1") ?? null)));
    let rows = 0;
    for (const { table } of JSON.parse(proposed.stdout).tables) {
      const stored = await p.stored(`"${table}"`);
      expect(plain(stored)).toEqual(plain(await p.source.sql(`SELECT * FROM "${table}"`)));
      rows += stored.length;
    }
    expect(rows).toBe(15_607);
    expect((await command(p.folder, "verify")).code).toBe(0);
  });
});
