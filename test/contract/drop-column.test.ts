import { expect, test } from "vitest";
import { describePairs, EVERY_WAREHOUSE } from "../support/engines.ts";
import { createProject } from "../support/project.ts";
import { withWarehouse } from "../support/warehouse.ts";

const TABLE = "CREATE TABLE t (id integer PRIMARY KEY, ssn text, n integer); INSERT INTO t VALUES (1, 'x', 7)";

describePairs(
  "a warehouse drops a column",
  (engines) => {
    const engine = engines.warehouse.name;
    const loaded = async (options, sql) => {
      const p = await createProject(engines, { t: options }, TABLE);
      await p.sync();
      await p.warehouse.sql(`CREATE SCHEMA mart; ${sql}`);
      return p;
    };
    const drop = (p, name) =>
      withWarehouse(p, (warehouse, schema) =>
        warehouse.transaction((tx) => tx.dropColumn({ schema, name: "t" }, name)),
      );
    const narrowViews = (p) =>
      withWarehouse(p, (warehouse, schema) =>
        warehouse.transaction(async (tx) => {
          await tx.defineView({ schema, name: "t" }, "SELECT 1 AS id, 7 AS n", true);
          await tx.defineView({ schema, name: "t__latest" }, `SELECT * FROM ${schema}.t`, true);
        }),
      );
    const comment = async (p) =>
      (
        await p.warehouse.sql(
          {
            duckdb: "SELECT comment FROM duckdb_columns() WHERE comment IS NOT NULL",
            postgres: "SELECT description FROM pg_description WHERE objoid >= 16384",
            redshift: "SELECT remarks FROM svv_columns WHERE table_schema = 'original' AND remarks IS NOT NULL",
          }[engine],
        )
      ).flat();
    const COMMENTS = "COMMENT ON COLUMN original.t.ssn IS 'secret'; COMMENT ON COLUMN original.t.n IS 'a number'";

    test.each([
      ["a plain one", {}],
      ["one that places the rows", { distkey: "ssn", sortkey: ["ssn", "id"] }],
    ])("%s, and keeps the rest", async (_, options) => {
      const indexes = "CREATE INDEX by_ssn ON original.t (ssn); CREATE UNIQUE INDEX by_n ON original.t (n)";
      const p = await loaded(
        { mode: "replace", ...options },
        `CREATE VIEW mart.v AS SELECT id, n FROM original.t; ${COMMENTS}; ${engine === "redshift" ? "" : indexes}`,
      );
      await drop(p, "ssn");
      expect(await p.stored("t")).toEqual([["1", "7"]]);
      expect(await p.stored("mart.v")).toEqual([["1", "7"]]);
      expect(await comment(p)).toEqual(["a number"]);
      if (engine !== "redshift")
        await expect(p.warehouse.sql("INSERT INTO original.t VALUES (2, 7)")).rejects.toThrow(/duplicate key/i);
    });

    const late = engine === "redshift" ? " WITH NO SCHEMA BINDING" : "";
    test.each([
      ["a view", "CREATE VIEW mart.v AS SELECT ssn FROM original.t", /break view \w*mart\.v\./],
      [
        "a view on a view",
        `CREATE VIEW mart.every AS SELECT * FROM original.t${late}; CREATE VIEW mart.v AS SELECT ssn FROM mart.every${late}`,
        /break view \w*mart\.(v|every)\./,
      ],
      engine === "redshift"
        ? ["a wider key", "ALTER TABLE original.t ADD UNIQUE (ssn, n)", /UNIQUE \(ssn, n\)/]
        : ["a wider index", "CREATE UNIQUE INDEX pair ON original.t (ssn, n)", /index (original\.)?pair/],
    ])("but not one that %s needs", async (_, sql, message) => {
      const p = await loaded({ mode: "replace" }, sql);
      await expect(drop(p, "ssn")).rejects.toMatchObject({ code: "refused", message: expect.stringMatching(message) });
      expect(await p.stored("t")).toEqual([["1", "x", "7"]]);
    });

    test("from a snapshot's views, which keep what users have put on them", async () => {
      const p = await loaded(
        { mode: "snapshot" },
        `CREATE VIEW mart.v AS SELECT n FROM original.t__latest; ${COMMENTS}`,
      );
      await narrowViews(p);
      expect(await p.stored("t__latest")).toEqual([["1", "7"]]);
      expect(await p.stored("mart.v")).toEqual([["7"]]);
      expect(await comment(p)).toEqual(["a number"]);
    });

    test("but not from a snapshot's views while a user's view reads it", async () => {
      const p = await loaded({ mode: "snapshot" }, "CREATE VIEW mart.v AS SELECT ssn FROM original.t__latest");
      await expect(narrowViews(p)).rejects.toMatchObject({
        code: "refused",
        message: expect.stringContaining("mart.v"),
      });
      expect(await p.stored("mart.v")).toEqual([["x"]]);
    });
  },
  EVERY_WAREHOUSE,
);
