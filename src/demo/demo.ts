import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import type { QueryResult } from "../engines/warehouse.ts";
import { KakehiError } from "../errors.ts";
import type { Report, RunResult } from "../events.ts";
import { open } from "../kakehi.ts";
import type { TableStatus } from "../operations/status.ts";
import type { OperationOptions } from "../sync/operation.ts";
import { SHOP_CONFIG, Shop } from "./shop.ts";

export interface DemoOptions extends Pick<OperationOptions, "signal"> {
  /** Default: kakehi-demo, with a number where that is taken. */
  folder?: string;
  /** Told what happens on the days that are worth a word. */
  onStory?: (day: string, story: string) => void;
}

export interface DemoResult extends Report<TableStatus> {
  folder: string;
  /** The stock of the last days, day by day, which the shop itself no longer has. */
  stockHistory: QueryResult;
}

const DAYS = 21;
const [TIDY_DAY, OUTAGE_DAYS, MISSED_DAY] = [6, [11, 12], 16];

const FILES = ["kakehi.yaml", "shop.db", "warehouse.duckdb", ".kakehi"];

function chooseFolder(given: string | undefined): string {
  const used = (folder: string): string | undefined => FILES.find((file) => existsSync(join(folder, file)));
  if (given && used(given))
    throw new KakehiError("config", `${given} already has a ${used(given)}. Name an empty or a new folder.`);
  let folder = given ?? "kakehi-demo";
  for (let number = 2; used(folder); number++) folder = `kakehi-demo-${number}`;
  return resolve(folder);
}

function storyOf(day: number, tables: readonly RunResult[]): string | undefined {
  const orders = tables.find(({ table }) => table === "orders") as RunResult;
  const spooled = tables.filter(({ status }) => status === "spooled").map(({ table }) => table);
  if (day === 0) return `First run: ${tables.map(({ table, inserted }) => `${table} ${inserted} rows`).join(", ")}.`;
  if (spooled.length > 0)
    return `The warehouse is down. ${spooled.join(" and ")} are captured all the same, into the spool.`;
  if (OUTAGE_DAYS.includes(day - 1)) return "The warehouse is back. The spooled days load into their own slots.";
  if (orders.cursor_missed === 0) return undefined;
  return `Someone edits orders by hand and leaves updated_at alone. kakehi finds ${orders.cursor_missed} changed rows and ${orders.deleted} deleted.`;
}

/** Builds a small shop, plays three weeks of its business through all three modes, and leaves the project in place. */
export async function demo({ folder: given, onStory, signal }: DemoOptions = {}): Promise<DemoResult> {
  const folder = chooseFolder(given);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "kakehi.yaml"), SHOP_CONFIG);
  const { DatabaseSync } = await import("@photostructure/sqlite");
  const shop = new Shop(new DatabaseSync(join(folder, "shop.db")));
  const kakehi = await open(join(folder, "kakehi.yaml"), { signal });
  // No warehouse can be opened beneath a file, which makes for a real outage.
  const cutOff = await open(
    { ...parse(SHOP_CONFIG), warehouse: "duckdb:shop.db/warehouse.duckdb" },
    { folder, signal },
  );
  const today = new Date().setUTCHours(2, 5, 0, 0);
  try {
    for (let day = 0; day < DAYS; day++) {
      const now = new Date(today - (DAYS - day) * 86_400_000);
      const tell = (story: string | undefined): void =>
        void (story && onStory?.(now.toISOString().slice(0, 10), story));
      shop.trade(now);
      if (day === TIDY_DAY) shop.tidyUp();
      if (day === MISSED_DAY) {
        tell("Nobody runs kakehi. The day shows as missed: later data never poses as it.");
        continue;
      }
      const outage = OUTAGE_DAYS.includes(day);
      const { ok, tables } = await (outage ? cutOff : kakehi).run({ now: () => now });
      if (!ok && !outage) throw new KakehiError("warehouse", tables.find(({ error }) => error)?.error as string);
      tell(storyOf(day, tables));
    }
    shop.trade(new Date(Math.min(today, Date.now())));
  } finally {
    shop.close();
  }
  const stockHistory = await kakehi.query(
    `SELECT s._slot AS day, ${["matcha", "sencha", "hojicha"].map((name) => `max(s.quantity) FILTER (p.name = '${name}') AS ${name}`)}
     FROM original.stock AS s JOIN original.products AS p ON p.id = s.product_id
     WHERE s._slot > (SELECT max(_slot) - 11 FROM original.stock) GROUP BY day ORDER BY day`,
  );
  return { ...(await kakehi.status()), folder, stockHistory };
}
