import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

/** Each may import those before it. */
const LAYERS =
  "model errors system aws formats config events engines spool state sync operations display alerts serve kakehi copy demo index cli".split(
    " ",
  );

const SOURCE = fileURLToPath(new URL("../../src", import.meta.url));
const rank = (path) => LAYERS.indexOf(path.split(/[/.]/)[0]);
const files = readdirSync(SOURCE, { recursive: true }).filter((path) => path.endsWith(".ts"));
const imports = files.flatMap((from) =>
  [...readFileSync(join(SOURCE, from), "utf8").matchAll(/(?:from |import\()"(\.[^"]+)"/g)].map(([, path]) => [
    from,
    join(dirname(from), path),
  ]),
);

test("imports go down the layers", () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(files.filter((path) => rank(path) < 0)).toEqual([]);
  expect(imports.filter(([from, to]) => rank(to) > rank(from))).toEqual([]);
});

test("nothing above the engines names one", () => {
  const named = /^engines\/(postgres|redshift|duckdb|mysql|sqlite|files)\//;
  // The demo plays the shop's own application, which writes SQLite.
  expect(imports.filter(([from, to]) => named.test(to) && !/^(engines|demo)\//.test(from))).toEqual([]);
});
