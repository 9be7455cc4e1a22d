export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Timings of several contenders at one task. */
export class Results {
  runs = new Map();

  constructor(title) {
    this.title = title;
  }

  /** Has each contender fill an empty warehouse, in turn, checks what it loaded, and prints the results. */
  static async ofFirstLoads(title, { lab, engine, repeat, checksum }, contenders) {
    const results = new Results(title);
    for (let round = 0; round < repeat; round++) {
      for (const [name, command] of contenders) {
        const warehouse = await lab.warehouse(engine);
        results.add(name, await lab.measure(await command(warehouse)));
        if (round === 0) await warehouse.expectChecksum(checksum);
        await warehouse.drop();
      }
    }
    results.print();
  }

  add(contender, run) {
    this.runs.set(contender, [...(this.runs.get(contender) ?? []), run]);
  }

  /** Prints medians as a Markdown table, each with its ratio to the first contender's. */
  print() {
    const [[baseline, baseRuns]] = this.runs;
    const seconds = (runs) => median(runs.map((run) => run.seconds));
    console.log(`\n${this.title}\n\n| Contender | Seconds | Range | ÷ ${baseline} | Peak MB |\n|---|--:|--:|--:|--:|`);
    for (const [name, runs] of this.runs) {
      const range = [Math.min, Math.max].map((pick) => pick(...runs.map((run) => run.seconds)).toFixed(2)).join("–");
      const peak = Math.round(Math.max(...runs.map((run) => run.megabytes)));
      console.log(
        `| ${name} | ${seconds(runs).toFixed(2)} | ${range} | ${(seconds(runs) / seconds(baseRuns)).toFixed(2)} | ${peak} |`,
      );
    }
  }
}
