import { describe, expect, onTestFinished, test } from "vitest";
import { openSource } from "../../src/engines/registry.ts";
import { SOURCES } from "../support/engines.ts";
import { tempFolder } from "../support/project.ts";

async function opened(engine, setUp) {
  const folder = tempFolder();
  const database = await engine.create(folder);
  await database.sql(setUp);
  const source = await openSource({ url: database.url, folder, signal: new AbortController().signal });
  onTestFinished(() => source.close());
  return { database, source };
}

const TRAITS = { ignoresCase: "case", ignoresAccents: "accents", ignoresTrailingBlanks: "blanks" };

const overlooked = ({ columns }) =>
  columns.map(({ collation }) =>
    Object.entries(TRAITS)
      .flatMap(([trait, word]) => (collation?.[trait] ? word : []))
      .join(" "),
  );

const MYSQL = {
  int: "",
  "varbinary(9)": "",
  "varchar(9) COLLATE utf8mb4_general_ci": "case accents blanks",
  "text COLLATE utf8mb4_unicode_520_ci": "case accents blanks",
  "varchar(9) COLLATE utf8mb4_bin": "blanks",
  "varchar(9) COLLATE latin1_swedish_ci": "case blanks",
  "varchar(9) COLLATE latin1_general_ci": "case blanks",
  "varchar(9) COLLATE utf8mb4_spanish_ci": "case blanks",
  "varchar(9) COLLATE utf8mb4_turkish_ci": "blanks",
};

/** By engine and declaration, what the source overlooks when it compares. */
const DECLARED = {
  mariadb: {
    ...MYSQL,
    "varchar(9) COLLATE utf8mb4_general_nopad_ci": "case accents",
    "varchar(9) COLLATE utf8mb4_uca1400_ai_cs": "accents blanks",
    "varchar(9) COLLATE utf8mb4_uca1400_swedish_ai_ci": "case blanks",
  },
  mysql: {
    ...MYSQL,
    "varchar(9) COLLATE utf8mb4_0900_ai_ci": "case accents",
    "varchar(9) COLLATE utf8mb4_0900_as_ci": "case",
    "varchar(9) COLLATE utf8mb4_sv_0900_ai_ci": "case",
    "varchar(9) COLLATE utf8mb4_0900_bin": "",
  },
  postgres: {
    text: "",
    citext: "case",
    email: "case",
    "char(9)": "blanks",
    "text COLLATE level1": "case accents",
    "text COLLATE level2": "case",
    "text COLLATE cased": "accents",
    "text COLLATE swedish": "case",
    "text COLLATE sorting": "",
  },
  sqlite: { text: "", "text COLLATE NOCASE": "case", "text COLLATE RTRIM": "blanks", integer: "" },
};

const icu = (name, locale, deterministic = false) =>
  `CREATE COLLATION ${name} (provider = icu, locale = '${locale}', deterministic = ${deterministic});`;

const PREPARED = {
  postgres: `CREATE EXTENSION citext; CREATE DOMAIN email AS citext; ${icu("level1", "und-u-ks-level1")}
    ${icu("level2", "@colStrength=secondary")} ${icu("cased", "und-u-ks-level1-kc-true")}
    ${icu("swedish", "sv-u-ks-level1")} ${icu("sorting", "und-u-ks-level1", true)}`,
};

for (const engine of Object.values(SOURCES)) {
  describe.skipIf(!engine.available)(`the catalog of ${engine.name}`, () => {
    test("tells what each column's collation overlooks, in a table, a view and a query", async () => {
      const declared = DECLARED[engine.name];
      const columns = Object.keys(declared).map((type, index) => `c${index} ${type}`);
      const { source } = await opened(
        engine,
        `${PREPARED[engine.name] ?? ""} CREATE TABLE t (${columns}); CREATE VIEW v AS SELECT * FROM t`,
      );
      const tables = await source.describe([
        { from: "t" },
        { from: "v" },
        { query: "SELECT * FROM t" },
        { query: "SELECT * FROM v ORDER BY 1 LIMIT 5" },
      ]);
      expect(tables.map(overlooked)).toEqual(Array(4).fill(Object.values(declared)));
    });

    test.runIf(/^m/.test(engine.name))("describes a query without running it", async () => {
      const { source } = await opened(engine, "CREATE TABLE t (v text); INSERT INTO t VALUES ('a'), ('b')");
      const started = performance.now();
      await source.describe(
        [
          "SELECT max(v) AS v FROM t WHERE sleep(5) = 0 GROUP BY v",
          "SELECT v FROM t WHERE sleep(5) = 0 UNION SELECT 'c'",
        ].map((query) => ({ query })),
      );
      expect(performance.now() - started).toBeLessThan(5000);
    });

    test.runIf(/^m/.test(engine.name))("names its database, and itself where it has a lasting id", async () => {
      const { source, database } = await opened(engine, "");
      const reader = await source.open([]);
      await reader.close();
      const ids = engine.name === "mysql" ? (await database.sql("SELECT @@server_uuid"))[0] : [];
      expect(reader.server).toMatchObject({ ids, database: database.name });
    });
  });
}

test("in SQLite, the collation of a unique index counts, and that of another index does not", async () => {
  const { source } = await opened(
    SOURCES.sqlite,
    `CREATE TABLE t (a text, b text, c text COLLATE NOCASE, PRIMARY KEY (c COLLATE BINARY));
     CREATE UNIQUE INDEX one ON t (a COLLATE nocase); CREATE INDEX many ON t (b COLLATE NOCASE)`,
  );
  expect((await source.describe([{ from: "t" }])).map(overlooked)).toEqual([["case", "", ""]]);
});
