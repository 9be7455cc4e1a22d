import { openWarehouse } from "../../src/engines/registry.ts";

const SCHEMAS = { original: "original", history: "original_history", staging: "kakehi_staging", state: "kakehi_state" };

/** Calls `work` with a project's warehouse, as kakehi opens it, and the name of its original schema. */
export async function withWarehouse(project, work, options = {}) {
  const block = project.warehouse.block ?? { url: project.warehouse.url, schemas: SCHEMAS };
  const { signal } = new AbortController();
  const warehouse = await openWarehouse({
    ...block,
    folder: project.folder,
    readOnly: false,
    signal,
    notify() {},
    ...options,
  });
  try {
    return await work(warehouse, block.schemas.original);
  } finally {
    await warehouse.close();
  }
}
