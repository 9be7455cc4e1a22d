import { Counter, Gauge, Registry } from "prom-client";
import type { RunResult } from "../events.ts";
import type { View, WatchedTable } from "./monitor.ts";

const slots =
  (state: string) =>
  ({ mode, snapshots }: WatchedTable): number | undefined =>
    mode === "snapshot" ? snapshots.filter((slot) => slot.state === state).length : undefined;

/** By name: what a gauge means, and a table's value, where it has one. */
const GAUGES: Record<string, [string, (table: WatchedTable) => number | undefined]> = {
  last_success_timestamp_seconds: [
    "When the table was last synced.",
    ({ synced_at }) => (synced_at ? Date.parse(synced_at) / 1000 : undefined),
  ],
  rows: ["Rows in the table; for a snapshot, in all its kept slots.", ({ rows }) => rows ?? undefined],
  stale: ["1 where the table is stale.", ({ stale }) => Number(stale)],
  last_run_duration_seconds: ["How long the last run took.", ({ last_run }) => last_run?.seconds],
  last_run_failed: [
    "1 where the last run was failed, locked or only spooled.",
    ({ last_run }) => (last_run ? Number(!!last_run.error) : undefined),
  ],
  spool_captures: ["Slots whose capture waits in the spool.", slots("spooled")],
  missed_slots: ["Slots that nobody captured.", slots("missed")],
};

export class Metrics {
  private readonly registry = new Registry();
  private readonly registers = [this.registry];
  private readonly gauges = Object.entries(GAUGES).map(([name, [help, read]]) => ({
    gauge: new Gauge({ name: `kakehi_${name}`, help, labelNames: ["table"], registers: this.registers }),
    read,
  }));
  private readonly up = new Gauge({
    name: "kakehi_warehouse_up",
    help: "1 where the warehouse answered at the last look.",
    registers: this.registers,
  });
  private readonly runs = this.counter("runs", "Runs, by their result.", "status");
  private readonly read = this.counter("rows_read", "Rows received from the source.");
  private readonly missed = this.counter("cursor_missed", "Changed rows whose cursor did not show the change.");

  private counter(name: string, help: string, ...labels: string[]): Counter {
    return new Counter({
      name: `kakehi_${name}_total`,
      help,
      labelNames: ["table", ...labels],
      registers: this.registers,
    });
  }

  ran({ table, status, read, cursor_missed }: RunResult): void {
    this.runs.inc({ table, status });
    this.read.inc({ table }, read);
    this.missed.inc({ table }, cursor_missed);
  }

  async response({ tables, outage, knownAt }: View): Promise<Response> {
    this.up.set(Number(knownAt !== undefined && !outage));
    for (const { gauge, read } of this.gauges) {
      gauge.reset();
      for (const table of tables) {
        const value = read(table);
        if (value !== undefined) gauge.set({ table: table.table }, value);
      }
    }
    return new Response(await this.registry.metrics(), { headers: { "content-type": this.registry.contentType } });
  }
}
