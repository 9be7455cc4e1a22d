import { barePipe, INCREMENTAL, kakehi, LOADERS } from "../contenders.ts";
import { raceFirstLoads } from "../race.ts";

export default async function load(lab, { rows = 3_000_000, repeat, engines, wanted }) {
  const source = await lab.shape("orders", rows);
  const equals = await source.checker();
  const contenders = wanted({
    "kakehi, replace": kakehi(),
    "kakehi, incremental": kakehi(INCREMENTAL),
    "kakehi, series": kakehi({ mode: "snapshot" }),
    "kakehi, delta": kakehi({ mode: "snapshot", layout: "delta" }),
    "bare pipe": barePipe,
    ...LOADERS,
  });
  for (const engine of engines)
    await raceFirstLoads(
      `First load of ${rows} rows into ${engine}`,
      { lab, source, engine, repeat, equals },
      contenders,
    );
  await source.drop();
}
