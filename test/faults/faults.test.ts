import { describe, expect, test } from "vitest";
import { postgres, redshift } from "../support/engines.ts";
import { seeded } from "../support/project.ts";
import { runOnPostgres } from "../support/servers.ts";
import { expectCaptures, expectEqual, expectNothingLeft, rowsWith, startReader } from "./invariants.ts";
import { ageLeases, KINDS } from "./kinds.ts";
import { runCommand } from "./process.ts";
import { createWorld } from "./world.ts";

const SOAK = process.env.KAKEHI_TEST_FAULTS !== undefined;
const FAULTS = Number(process.env.KAKEHI_TEST_FAULTS ?? 6);
const SEED = Number(process.env.KAKEHI_TEST_SEED ?? 1);
const ONLY = new RegExp(process.env.KAKEHI_TEST_FAULT_KINDS ?? "");

/** A world, and the days that are played in it. */
async function begin(engine, seed) {
  const random = seeded(seed);
  const world = await createWorld(engine, seeded(seed + 1));
  const reported = { series: new Map(), delta: new Map() };
  const sizes = {};
  /** The day on which each slot may first have been captured, by a process that died before it could say so. */
  const attempted = new Map();
  const slotAt = (hours) => new Date(Date.UTC(2026, 0, 1 + world.day, 12 + hours)).toISOString().slice(0, 10);

  async function command(args, options = {}) {
    const outcome = await runCommand(world, args, options);
    for (const { table, slot, status } of outcome.results) {
      // Under a wrong clock a slot may hold another day's rows, and then the first of them must stay.
      if (reported[table] && slot && /^(ok|spooled)$/.test(status) && slot === slotAt(0) && !attempted.has(slot))
        reported[table].set(slot, world.day);
    }
    if (options.trap?.jumpMs) attempted.set(slotAt(options.trap.jumpMs / 3_600_000), world.day);
    if (attempted.get(slotAt(0)) === world.day) attempted.delete(slotAt(0));
    return outcome;
  }

  async function calm(args) {
    const { code, stdout, counts } = await command(args);
    expect(code, stdout).toBe(0);
    sizes[args[0]] = counts;
  }

  /** One fault in one command, with the source being written to and a reader at work. Returns whether it landed. */
  async function strike(args, fault, trapped) {
    const { statements, commits } = sizes[args[0]] ?? { statements: 30, commits: 3 };
    const [stopWriter, stopReader] = [world.startWriter(), startReader(world)];
    let landed = false;
    try {
      landed = await fault({
        world,
        random,
        run: (options, more = []) =>
          command([...args, ...more], { ...options, trap: { ...options?.trap, ...trapped } }),
        anywhere: () => ({ statement: 1 + random.below(statements) }),
        atCommit: () => ({ commit: 1 + random.below(commits), side: random.pick(["before", "after"]) }),
      });
    } finally {
      for (const link of [world.source.link, world.warehouse.link, world.warehouse.s3?.link])
        if (link) link.tamper = undefined;
      world.configure();
      await stopWriter();
      expect(await stopReader(), "what a reader saw").toEqual([]);
    }
    await ageLeases(world);
    return landed;
  }

  async function recover() {
    await calm(["run"]);
    await expectEqual(world);
    await expectCaptures(world, reported);
    await expectNothingLeft(world);
  }

  async function nextDay() {
    world.day++;
    await world.source.sql(
      `UPDATE accounts SET balance = ${world.day} WHERE id = 0; INSERT INTO accounts (id, balance) VALUES (${-world.day}, 0)`,
    );
  }

  world.configure();
  await recover();
  return { world, random, calm, strike, recover, nextDay };
}

async function play(engine) {
  const { world, random, calm, strike, recover, nextDay } = await begin(engine, SEED * 10 + engine.length);
  const landed = {};
  let [total, unerased] = [0, 1];
  const inject = async (args) => {
    const kinds = Object.entries(KINDS).filter(
      ([name, [, applies]]) => ONLY.test(name) && (!applies || applies(world, args[0])),
    );
    if (kinds.length === 0) return;
    // The rarest so far, of two, so that every kind has its turn.
    const [name, [fault]] = [random.pick(kinds), random.pick(kinds)].sort(
      ([a], [b]) => (landed[a] ?? 0) - (landed[b] ?? 0),
    )[0];
    const startMs = performance.now();
    const struck = await strike(args, fault).finally(() => {
      if (SOAK)
        console.log(
          `${engine}, day ${world.day}, after ${total}: ${name} in ${args[0]}, ${Math.round(performance.now() - startMs)} ms`,
        );
    });
    if (!struck) return;
    landed[name] = (landed[name] ?? 0) + 1;
    total++;
  };

  while (total < FAULTS) {
    // Faults on several days in a row leave captures waiting in the spool.
    for (let days = 1 + random.below(3); days > 0; days--) {
      await nextDay();
      await inject(["run"]);
    }
    await recover();
    if (random.chance(50)) {
      await inject(["compact", "--allow-shrink"]);
    } else {
      const id = -unerased++;
      await world.source.sql(`DELETE FROM accounts WHERE id = ${id}`);
      const [erase, before] = [["erase", "--table", "*e*", `--key=id=${id}`, "--yes"], await rowsWith(world, id)];
      await inject(erase);
      for (const [index, rows] of (await rowsWith(world, id)).entries())
        expect(rows, "an erasure is whole or not at all").toBeOneOf([0, before[index]]);
      await calm(erase);
      expect((await rowsWith(world, id)).slice(1)).toEqual([0, 0, 0, 0]);
    }
  }
  await recover();
  await calm(["compact", "--allow-shrink"]);
  await expectEqual(world);

  // A whole server restored from a backup: the replica stops following, and later takes the primary's place.
  const { replica } = world.source;
  await runOnPostgres(replica.url(), "ALTER SYSTEM SET primary_conninfo = ''");
  await runOnPostgres(replica.url(), "SELECT pg_reload_conf()");
  await strike(["run"], ({ run }) => run());
  await runOnPostgres(replica.url(), "SELECT pg_promote()");
  Object.assign(world.source, { server: replica, url: replica.url() });
  world.configure();
  await calm(["run", "--adopt", "--allow-shrink"]);
  await expectEqual(world, ["copy", "merged", "aging"]);
  if (SOAK) console.log(`${engine}: ${total} faults landed`, landed);
}

describe.skipIf(!postgres)("under faults", () => {
  const timeout = 300_000 + FAULTS * 30_000;

  for (const engine of ["duckdb", "postgres", "redshift"])
    test.skipIf(engine === "redshift" && !redshift && !SOAK)(
      `the promises hold in ${engine}`,
      () => play(engine),
      timeout,
    );

  test("a commit that is split on purpose is noticed", async () => {
    const { strike, nextDay } = await begin("postgres", 1);
    await nextDay();
    const killed = ({ run }) => run({ strike: (child) => child.kill("SIGKILL") });
    await expect(strike(["run"], killed, { split: true })).rejects.toThrow(/what a reader saw/);
  });
});
