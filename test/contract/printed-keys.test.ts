import { expect, test } from "vitest";
import { foldText } from "../../src/model/collation.ts";
import { describePairs, SOURCES, WAREHOUSES } from "../support/engines.ts";
import { createProject } from "../support/project.ts";

describePairs(
  "a value that the two sides print differently",
  (engines) => {
    test.each([
      ["key", { key: "id", cursor: "n", deletes: "ignore", columns: { id: "bigint" } }],
      ["cursor", { append_only: true, cursor: "at", columns: { at: "timestamptz" } }],
    ])("as the %s never doubles a row of a table that keeps deleted ones", async (_, options) => {
      const p = await createProject(
        engines,
        { t: { mode: "incremental", ...options } },
        `CREATE TABLE t (id varchar(9), n int, at varchar(30));
         INSERT INTO t VALUES ('007', 1, '2024-01-01T00:00:00Z'), ('8', 2, '2024-01-02T00:00:00Z'), ('9', 3, '2024-01-03T00:00:00Z')`,
      );
      await p.sync();
      await p.source.sql("DELETE FROM t WHERE n = 3");
      await p.sync();
      expect((await p.stored("t", "n")).flat()).toEqual(["1", "2", "3"]);
    });
  },
  { sources: [SOURCES.postgres, SOURCES.mariadb], warehouses: [WAREHOUSES.duckdb, WAREHOUSES.postgres] },
);

test("a collation that knows A to Z alone keeps É and é apart", () => {
  expect(foldText("ÉA", { ignoresCase: true, asciiOnly: true })).toBe("Éa");
});
