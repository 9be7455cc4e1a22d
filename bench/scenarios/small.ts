import { INCREMENTAL, kakehi, LOADERS, MERGERS } from "../contenders.ts";
import { raceFirstLoads, raceReruns } from "../race.ts";
import { smallTables, smallTablesSql } from "../shapes.ts";

const TABLES = 200;

export default async function small(lab, { repeat, engines, wanted }) {
  const source = await lab.source(smallTablesSql(TABLES), { tables: smallTables(TABLES) });
  const equals = await source.checker();
  for (const engine of engines) {
    const setting = { lab, source, engine, repeat, equals };
    const work = `${TABLES} small tables into ${engine}`;
    await raceFirstLoads(`First load of ${work}`, setting, wanted({ kakehi: kakehi(INCREMENTAL), ...LOADERS }));
    await raceReruns(
      { [`Nothing changed in ${work}`]: undefined },
      setting,
      wanted({ kakehi: kakehi(INCREMENTAL), ...MERGERS }),
    );
  }
  await source.drop();
}
