import { expect, test } from "vitest";
import { describePairs } from "../support/engines.ts";
import { createProject, fill, seeded } from "../support/project.ts";

const ROUNDS = 25;

/** Plays random changes, and after each run compares the warehouse with the source through their own drivers. */
async function play(engines, seed, options = {}) {
  const random = seeded(seed);
  const p = await createProject(
    engines,
    {
      t: { mode: "incremental", cursor: "updated_at", ...options },
      by_text: { mode: "incremental", from: "t", key: ["code", "id"], cursor: "updated_at", ...options },
      keyless: {
        mode: "incremental",
        query: "SELECT code, updated_at FROM t",
        append_only: true,
        deletes: "drop",
        cursor: "updated_at",
        ...options,
      },
    },
    `CREATE TABLE t (id integer PRIMARY KEY, code varchar(9) NOT NULL, amount decimal(6,2), updated_at timestamp NULL);
     ${fill("t", 300, "n, 'a', 1.25, '2024-01-01 00:00:00'")}`,
  );
  let [minute, nextId, added, digits] = [0, 1000, 0, 6];
  const columns = ["amount"];
  const stamp = (minutesAgo = 0) =>
    `'${new Date(Date.UTC(2024, 1, 1, 0, minute - minutesAgo)).toISOString().slice(0, 19).replace("T", " ")}'`;
  const some = () => `id % 37 = ${random.below(37)}`;
  const insert = (at) =>
    `INSERT INTO t (id, code, updated_at) VALUES (${nextId++}, '${random.pick(["a", "A", "a ", ""])}', ${at})`;
  const set = () => `${random.pick(columns)} = ${random.pick(["NULL", `${random.below(900)}.75`])}`;
  const changes = [
    () => insert(stamp()),
    () => insert(random.pick([stamp(5), stamp(5000), "NULL", "'2037-01-01 00:00:00'"])),
    () => `UPDATE t SET ${set()}, updated_at = ${stamp()} WHERE ${some()}`,
    () => `UPDATE t SET ${set()} WHERE ${some()}`,
    () => `DELETE FROM t WHERE id % 97 = ${random.below(97)}`,
    () => `UPDATE t SET id = ${nextId++} WHERE id = ${random.below(300)}`,
    () => `UPDATE t SET code = '${random.pick(["b", "B"])}' WHERE ${some()}`,
  ];
  const schemaChanges = [
    () => `ALTER TABLE t ADD ${columns[columns.push(`c${added++}`) - 1]} decimal(6,2) DEFAULT 2.25`,
    () => (columns.length > 1 ? `ALTER TABLE t DROP COLUMN ${columns.pop()}` : insert(stamp())),
    () => engines.source.retype("t", "amount", `decimal(${++digits},2)`),
  ];
  // Where the source can, a transaction stays open across a run, and commits long after the time that it stamped.
  const slow = await p.source.connect?.();
  for (let round = 0; round < ROUNDS; round++) {
    minute += 15;
    for (let count = random.below(6); count > 0; count--) await p.source.sql(random.pick(changes)());
    if (random.chance(20)) await p.source.sql(random.pick(schemaChanges)());
    const late = slow && random.chance(30);
    if (late) await slow.rows(`BEGIN; ${insert(stamp(60))}`);
    await p.sync();
    const names = ["id", "code", "updated_at", ...columns].join(", ");
    await p.expectEqual("t", names);
    expect(await p.stored("by_text", names)).toEqual(await p.stored("t", names));
    expect(await p.stored("keyless")).toEqual(await p.stored("t", "code, updated_at"));
    if (late) await slow.rows("COMMIT");
  }
}

describePairs("incremental tables under random changes", (engines) => {
  test.each([1, 2])("equal their source after every run (seed %i)", (seed) => play(engines, seed));

  test("do not without reconcile, so the test can fail", async () => {
    await expect(play(engines, 1, { reconcile: "never" })).rejects.toThrow(/to deeply equal/);
  });
});
