import { kakehi, LOADERS } from "../contenders.ts";
import { Race, raceReruns } from "../race.ts";

const KEPT = { mode: "incremental", cursor: "updated_at" };

/** A reload over existing rows, `compact`, and the way through the spool. */
export default async function upkeep(lab, { rows = 3_000_000, repeat, engines, wanted }) {
  const source = await lab.shape("orders", rows);
  const equals = await source.checker();
  const { pgloader: _, ...reloaders } = LOADERS;
  for (const engine of engines) {
    const steps = { [`Reload of ${rows} rows into ${engine}`]: undefined };
    await raceReruns(steps, { lab, source, engine, repeat }, wanted({ kakehi: kakehi(), ...reloaders }));
    const race = new Race(`Upkeep of ${rows} rows in ${engine}`);
    const [spooled, kept] = [await lab.warehouse(engine), await lab.warehouse(engine)];
    const down = { ...spooled, url: "postgres://127.0.0.1:1/down" };
    const snapshot = kakehi({ mode: "snapshot" });
    await race.turn("kakehi, capture into the spool", () => lab.measure(snapshot(source, down), 1));
    await race.turn("kakehi, load from the spool", () => lab.measure(snapshot(source, spooled)));
    await race.check("kakehi", equals(spooled));
    await lab.measure(kakehi(KEPT)(source, kept));
    // The horizon falls after the first day of orders, whatever today is.
    const retention = {
      column: "created_at",
      for: `${Math.floor((Date.now() - Date.parse("2024-01-02")) / 86_400_000)} days`,
    };
    await race.turn("kakehi, compact", () =>
      lab.measure(kakehi({ ...KEPT, retention }, "compact", "--allow-shrink")(source, kept)),
    );
    race.print();
    for (const warehouse of [spooled, kept]) await warehouse.drop();
  }
  await source.drop();
}
