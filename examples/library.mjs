import { defineConfig, KakehiError, open } from "kakehi";

const config = defineConfig({
  sources: { shop: process.env.SHOP_URL },
  tables: { orders: { mode: "incremental", cursor: "updated_at" } },
});

const stopping = new AbortController();
process.once("SIGINT", () => stopping.abort());

try {
  const kakehi = await open(config, { signal: stopping.signal });
  const { ok, tables } = await kakehi.run({
    onEvent: (event) => event.type === "progress" && console.error(`${event.table}: ${event.rows} rows`),
  });
  for (const { table, status, error } of tables) console.log(`${table}: ${error ?? status}`);
  process.exitCode = ok ? 0 : 1;
} catch (error) {
  if (!(error instanceof KakehiError && error.code === "config")) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
