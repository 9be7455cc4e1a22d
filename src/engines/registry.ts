import { type EngineName, engineOf } from "../config/urls.ts";
import type { Source, SourceOptions } from "./source.ts";
import type { Warehouse, WarehouseOptions } from "./warehouse.ts";

// Each engine is imported when a URL first names it, so a run pays only for the drivers that it uses.
const SOURCES: Record<EngineName<"source">, (options: SourceOptions) => Promise<Source>> = {
  postgres: async (options) => new (await import("./postgres/source.ts")).PostgresSource(options),
  mysql: async (options) => new (await import("./mysql/source.ts")).MysqlSource(options),
  files: async (options) => new (await import("./files/source.ts")).FileSource(options),
  sqlite: async (options) => new (await import("./sqlite/source.ts")).SqliteSource(options),
};

const WAREHOUSES: Record<EngineName<"warehouse">, (options: WarehouseOptions) => Promise<Warehouse>> = {
  postgres: async (options) => new (await import("./postgres/warehouse.ts")).PostgresWarehouse(options),
  redshift: async (options) => new (await import("./redshift/warehouse.ts")).RedshiftWarehouse(options),
  duckdb: async (options) => new (await import("./duckdb/warehouse.ts")).DuckDbWarehouse(options),
};

export function openSource(options: SourceOptions): Promise<Source> {
  return SOURCES[engineOf("source", options.url) as EngineName<"source">](options);
}

export function openWarehouse(options: WarehouseOptions): Promise<Warehouse> {
  return WAREHOUSES[engineOf("warehouse", options.url) as EngineName<"warehouse">](options);
}
