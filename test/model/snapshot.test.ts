import { expect, test } from "vitest";
import { describePairs, SOURCES } from "../support/engines.ts";
import { createProject, fill, seeded, sorted } from "../support/project.ts";

const DAYS = 400;
const RETENTION = { daily: 6, monthly: 4 };

const slotOf = (day) => new Date(Date.UTC(2025, 0, 1 + day)).toISOString().slice(0, 10);

/** What the history should be, kept as plainly as can be: every slot's rows, whole. */
class Model {
  slots = new Map();
  spool = new Map();
  /** The number of rows of every slot, also of those that have expired. */
  sizes = new Map();

  expire() {
    const newestFirst = [...this.slots.keys()].sort().reverse();
    const monthEnds = newestFirst.filter(
      (slot, index) => index > 0 && slot.slice(0, 7) !== newestFirst[index - 1].slice(0, 7),
    );
    const kept = [...newestFirst.slice(0, RETENTION.daily), ...monthEnds.slice(0, RETENTION.monthly)];
    for (const [slot, rows] of this.slots) this.sizes.set(slot, rows.length);
    // The last slot before one that has lost over half its rows stays.
    const all = [...this.sizes.keys()].sort();
    kept.push(...all.filter((slot, index) => this.sizes.get(all[index + 1]) < this.sizes.get(slot) / 2));
    for (const slot of newestFirst) if (!kept.includes(slot)) this.slots.delete(slot);
  }

  loadSpool() {
    for (const [slot, rows] of this.spool) this.slots.set(slot, rows);
    this.spool.clear();
  }

  rows(columns) {
    return sorted(
      [...this.slots].flatMap(([slot, rows]) => rows.map((row) => [slot, ...columns.map((name) => row[name] ?? null)])),
    );
  }
}

async function play(engines, seed) {
  const random = seeded(seed);
  const table = { mode: "snapshot", from: "t", retention: RETENTION };
  const p = await createProject(
    engines,
    { series: table, delta: { ...table, layout: "delta" } },
    `CREATE TABLE t (id integer PRIMARY KEY, n smallint); ${fill("t", 30, "n, n")}`,
  );
  const model = new Model();
  const [present, ever] = [
    ["id", "n"],
    ["id", "n"],
  ];
  const widenings = ["integer", "bigint", "decimal(25,0)", "varchar(30)"];
  const some = () => `id % 13 = ${random.below(13)}`;
  const changes = [
    () => `UPDATE t SET ${random.pick(present.slice(1))} = ${random.pick(["NULL", random.below(3)])} WHERE ${some()}`,
    () => `DELETE FROM t WHERE ${some()}`,
    () =>
      `INSERT INTO t (id, n) SELECT g, 1 FROM generate_series(${random.below(9)}, 40, 9) AS g ON CONFLICT DO NOTHING`,
  ];
  const schemaChanges = [
    () => {
      const name = random.pick(["a", "b", "c"]);
      if (present.includes(name)) return `ALTER TABLE t DROP COLUMN ${present.splice(present.indexOf(name), 1)}`;
      present.push(name);
      return `ALTER TABLE t ADD ${name} integer DEFAULT 5`;
    },
    () => (widenings.length > 0 ? engines.source.retype("t", "n", widenings.shift()) : ""),
  ];
  /** Changes the source, and returns it as it then stands. */
  const change = async () => {
    for (let count = random.below(4); count > 0; count--) await p.source.sql(random.pick(changes)());
    if (random.chance(8)) await p.source.sql(random.pick(schemaChanges)());
    const rows = await p.source.sql(`SELECT ${present} FROM t`);
    return rows.map((row) => Object.fromEntries(present.map((name, index) => [name, row[index]])));
  };
  const check = async () => {
    for (const name of [...model.slots.values()].flatMap((rows) => Object.keys(rows[0] ?? {})))
      if (!ever.includes(name)) ever.push(name);
    for (const layout of ["series", "delta"])
      expect(await p.stored(layout, `_slot, ${ever}`), layout).toEqual(model.rows(ever));
  };

  const seen = { outages: 0, backfills: 0, retakes: 0, sourceOutages: 0 };
  for (let day = 0, downUntil = 0; day < DAYS; day += random.chance(70) ? 1 : 2 + random.below(9)) {
    const [slot, at] = [slotOf(day), `${slotOf(day)}T12:00:00Z`];
    const rows = await change();
    if (day > 0 && random.chance(7)) downUntil = day + 1 + random.below(4);
    if (day < downUntil) {
      expect((await p.call("run", { at, warehouseDown: true })).tables.map(({ status }) => status)).toEqual([
        "spooled",
        "spooled",
      ]);
      model.spool.set(slot, rows);
      seen.outages++;
      continue;
    }
    if (day > 0 && random.chance(5)) {
      p.config.sources.main = p.source.url.replace(p.source.name, "no_such_database");
      expect((await p.run({ at })).status).toBe("failed");
      p.config.sources.main = p.source.url;
      seen.sourceOutages++;
      if (model.spool.size === 0) continue;
    } else {
      await p.sync({ at });
      model.slots.set(slot, rows);
    }
    model.loadSpool();
    model.expire();
    if (random.chance(10)) {
      model.slots.set(slot, await change());
      await p.sync({ at: `${slot}T13:00:00Z`, retake: true });
      model.expire();
      seen.retakes++;
    }
    for (let count = random.chance(20) ? 1 + random.below(2) : 0; count > 0; count--) {
      const past = slotOf(day - 1 - random.below(random.chance(70) ? 10 : 90));
      model.slots.set(past, await change());
      await p.sync({ at: `${slot}T14:00:00Z`, backfill: past, retake: true });
      seen.backfills++;
    }
    await check();
  }
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(2);
  expect(ever.length).toBeGreaterThan(2);
}

describePairs(
  "snapshots over 400 days of changes, outages, backfills, retakes and retention",
  (engines) => {
    test(
      "series, delta and the model hold the same rows in every kept slot",
      () => play(engines, engines.warehouse.name.length),
      600_000,
    );
  },
  { sources: [SOURCES.postgres] },
);
