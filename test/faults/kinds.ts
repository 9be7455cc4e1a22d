import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { WAREHOUSES } from "../support/engines.ts";
import { runOnPostgres } from "../support/servers.ts";

// Each kind gets the world, a source of random numbers, `run(options)` for the round's command, and the traps that
// can be set in it. It returns whether the fault landed.

/** Has `act` take over the connection that carries a chunk soon to come. It returns false to swallow each of its chunks. */
function seize({ source, warehouse }, random, act, link = random.pick([source.link, warehouse.link ?? source.link])) {
  let [skipped, seized] = [random.below(4), undefined];
  link.tamper = (passing) => {
    if (!seized && skipped-- === 0) seized = passing.client;
    return passing.client === seized ? act(passing, link) : undefined;
  };
  return () => seized !== undefined;
}

const onLink =
  (act) =>
  async ({ world, random, run, anywhere }) => {
    let landed = () => false;
    await run({
      trap: anywhere(),
      strike: () => {
        landed = seize(world, random, act(world));
      },
    });
    return landed();
  };

const signal = (name, place) => async (round) =>
  (await round.run({ trap: round[place](), strike: (child) => child.kill(name) })).sprung;

/** As time would: a dead or paused holder's lease on Redshift lasts 45 seconds. */
export async function ageLeases({ engine, warehouse }) {
  if (engine !== "redshift") return;
  const aged = "SET lock_timeout = '1s'; UPDATE kakehi_state.lease_renewals SET expires_at = now() AT TIME ZONE 'UTC'";
  await warehouse.sql(aged).catch(() => {});
}

const restart =
  (side) =>
  async ({ world, random, run, anywhere }) => {
    const { server } = world[side];
    let starting = null;
    const strike = async () => {
      await server.stop(random.pick(["SIGINT", "SIGQUIT"]));
      starting = sleep(random.below(800)).then(server.start);
    };
    const { sprung } = await run({ trap: anywhere(), strike });
    await starting;
    return sprung;
  };

const s3Failure =
  (status, code) =>
  async ({ world, random, run, anywhere }) => {
    let [left, landed] = [random.pick([1, 3, 8, 30]), false];
    const body = `<Error><Code>${code}</Code><Message>Injected</Message></Error>`;
    const tamper = ({ chunk, toServer, client }) => {
      if (client.writableEnded) return false;
      if (!toServer || !/^(GET|PUT|POST) /.test(chunk.toString("latin1", 0, 5)) || left-- <= 0) return true;
      landed = true;
      client.end(`HTTP/1.1 ${status} ${code}\r\nconnection: close\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
      return false;
    };
    await run({ trap: anywhere(), strike: () => Object.assign(world.warehouse.s3.link, { tamper }) });
    return landed;
  };

const jump =
  (direction) =>
  async ({ random, run, anywhere }) =>
    (await run({ trap: { ...anywhere(), jumpMs: direction * random.pick([1, 30, 1000]) * 3_600_000 } })).sprung;

const served = ({ engine }) => engine !== "duckdb";
const running = (_, command) => command === "run";

/** By name: the fault, and where it applies. */
export const KINDS = {
  "SIGKILL at any statement": [signal("SIGKILL", "anywhere")],
  "SIGKILL beside a commit": [signal("SIGKILL", "atCommit")],
  "SIGTERM at any statement": [signal("SIGTERM", "anywhere")],
  "SIGTERM beside a commit": [signal("SIGTERM", "atCommit")],
  "a pause, while another process runs": [
    async ({ world, random, run, anywhere, atCommit }) => {
      let other = null;
      const strike = async () => {
        await ageLeases(world);
        other = run();
        await Promise.race([other, sleep(1500)]);
      };
      const { sprung } = await run({ trap: random.pick([anywhere, atCommit])(), strike });
      await other;
      return sprung;
    },
  ],
  "several processes at once": [async ({ run }) => Boolean(await Promise.all([run(), run(), run()]))],
  "a connection cut": [
    onLink(
      () =>
        ({ cut }) =>
          !cut(),
    ),
  ],
  "a connection stalled": [
    onLink(({ engine, warehouse }) => ({ cut }, link) => {
      // Redshift cannot be asked what a session waits for, so there the network has to give up first.
      if (engine === "redshift" && link === warehouse.link) setTimeout(cut, 1500);
      return false;
    }),
  ],
  "a connection half-open": [
    onLink(({ engine, warehouse }) => ({ client, upstream }, link) => {
      upstream.removeAllListeners("close").destroy();
      if (engine === "redshift" && link === warehouse.link) setTimeout(() => client.destroy(), 1500);
      return false;
    }),
  ],
  "a commit whose answer is lost": [
    async ({ world, run, atCommit }) => {
      let [committing, landed] = [undefined, false];
      const tamper = ({ chunk, toServer, client, cut }) => {
        if (toServer && !committing && chunk.includes("COMMIT\0")) committing = client;
        if (toServer || client !== committing) return true;
        landed = true;
        return !cut();
      };
      await run({
        trap: { ...atCommit(), side: "before" },
        strike: () => Object.assign(world.warehouse.link, { tamper }),
      });
      return landed;
    },
    served,
  ],
  "the source restarted": [restart("source"), running],
  "the warehouse restarted": [restart("warehouse"), served],
  "S3 errors": [s3Failure(500, "InternalError"), (world, command) => world.warehouse.s3 && command === "run"],
  "S3 throttling": [s3Failure(503, "SlowDown"), (world, command) => world.warehouse.s3 && command === "run"],
  "a full disk": [
    async ({ world, random, run }) => {
      // No file may grow past a size. A server's warehouse is down as well, or nothing would be written here.
      if (served(world)) world.configure({ warehouseUrl: WAREHOUSES[world.engine].down });
      const { stdout } = await run({
        fileBlocks: random.pick(served(world) ? [1, 16, 40] : [1, 40, 1000, 4000, 12_000]),
      });
      return /too large/i.test(stdout);
    },
    (world, command) => !served(world) || command === "run",
  ],
  "a damaged spool file": [
    async ({ world, random, run }) => {
      world.configure({ warehouseUrl: WAREHOUSES[world.engine].down });
      await run();
      world.configure();
      const spool = join(world.folder, ".kakehi/spool");
      const files = readdirSync(spool, { recursive: true }).filter((path) => /^[^.].*\.(gz|json)$/.test(path));
      const file = join(spool, random.pick(files));
      const whole = readFileSync(file);
      const at = random.below(whole.length - 1);
      writeFileSync(
        file,
        random.chance(50) ? whole.subarray(0, at) : Buffer.from(whole).fill(1, at, at + 1 + Number(whole[at] === 1)),
      );
      const { results } = await run();
      // A capture of a slot that has been loaded is not read. Any other must be kept, and reported.
      if (!results.some(({ error }) => error)) return false;
      expect(results.filter(({ error }) => error)).toMatchObject([
        { status: "failed", error: expect.stringContaining("is damaged") },
      ]);
      writeFileSync(file, whole);
      return true;
    },
    running,
  ],
  "the clock jumping forward": [jump(1), running],
  "the clock jumping back": [jump(-1)],
  "a lagging replica": [
    async ({ world, run }) => {
      const { replica } = world.source;
      await runOnPostgres(replica.url(), "SELECT pg_wal_replay_pause()");
      await sleep(100);
      await run();
      const synced = await world.warehouse.sql("SELECT id, balance FROM original.merged ORDER BY 1");
      world.configure({ sourceUrl: replica.url() });
      await run({}, ["--select", "merged"]);
      expect(await world.warehouse.sql("SELECT id, balance FROM original.merged ORDER BY 1")).toEqual(synced);
      return Boolean(await runOnPostgres(replica.url(), "SELECT pg_wal_replay_resume()"));
    },
    running,
  ],
  "rows restored from an older backup": [
    async ({ world, run, anywhere }) => {
      await world.source.sql("CREATE TABLE backup AS SELECT * FROM accounts WHERE id > 0");
      await run();
      const restore =
        "LOCK accounts; DELETE FROM accounts WHERE id > 0; INSERT INTO accounts SELECT * FROM backup; DROP TABLE backup";
      let restoring = null;
      await run({
        trap: anywhere(),
        strike: () => {
          restoring = world.source.sql(restore);
        },
      });
      return Boolean(await (restoring ?? world.source.sql(restore)));
    },
    running,
  ],
};
