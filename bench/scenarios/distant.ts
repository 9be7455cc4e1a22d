import { once } from "node:events";
import { connect, createServer } from "node:net";
import { INCREMENTAL, kakehi, LOADERS, MERGERS } from "../contenders.ts";
import { raceFirstLoads, raceReruns } from "../race.ts";
import { smallTables, smallTablesSql } from "../shapes.ts";

const [TABLES, ROUND_TRIP_MS] = [50, 20];

/** A proxy that holds each answer back, and counts how often a client speaks after having been answered. */
async function startDelay(port) {
  const delay = { roundTrips: 0 };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    let answered = true;
    client.on("data", () => {
      if (answered) delay.roundTrips++;
      answered = false;
    });
    client.pipe(upstream);
    upstream.on("data", (chunk) => setTimeout(() => (answered = client.write(chunk) || true), ROUND_TRIP_MS));
    upstream.on("close", () => setTimeout(() => client.end(), ROUND_TRIP_MS));
    for (const socket of [client, upstream]) socket.on("error", () => upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(delay, { port: server.address().port });
}

export default async function distant(lab, { repeat, engines, wanted }) {
  const near = await lab.source(smallTablesSql(TABLES), { tables: smallTables(TABLES) });
  const delay = await startDelay(lab.port);
  const source = { ...near, url: near.url.replace(`:${lab.port}/`, `:${delay.port}/`) };
  const setting = { lab, source, engine: engines[0], repeat, equals: await source.checker() };
  const work = `${TABLES} small tables, ${ROUND_TRIP_MS} ms away, into ${engines[0]}`;
  await raceFirstLoads(`First load of ${work}`, setting, wanted({ kakehi: kakehi(INCREMENTAL), ...LOADERS }));
  await raceReruns(
    { [`Nothing changed in ${work}`]: undefined },
    setting,
    wanted({ kakehi: kakehi(INCREMENTAL), ...MERGERS }),
  );
  const warehouse = await lab.warehouse(engines[0]);
  for (const run of ["a first load", "a run with nothing to do"]) {
    delay.roundTrips = 0;
    await lab.measure(kakehi(INCREMENTAL)(source, warehouse));
    console.log(`\nkakehi's round trips to the source in ${run}: ${(delay.roundTrips / TABLES).toFixed(1)} a table.`);
  }
  await Promise.all([warehouse.drop(), near.drop()]);
}
