import { barePipe, kakehi, LOADERS } from "../contenders.ts";
import { raceFirstLoads } from "../race.ts";
import { SHAPES } from "../shapes.ts";

export default async function shapes(lab, { rows = 3_000_000, repeat, engines, wanted, cases }) {
  const contenders = wanted({ kakehi: kakehi(), "bare pipe": barePipe, ...LOADERS });
  // The key plays no part in a full load, so the shapes that differ in it alone are timed by `incremental`.
  for (const [name] of cases(SHAPES).filter(([name]) => !/orders|key/.test(name))) {
    const source = await lab.shape(name, rows);
    const equals = await source.checker();
    for (const engine of engines)
      await raceFirstLoads(
        `${name}: ${source.rows} rows into ${engine}`,
        { lab, source, engine, repeat, equals },
        contenders,
      );
    await source.drop();
  }
}
