import { StateTable, type Store } from "./store.ts";

/** The tables that have changed since their `after` last succeeded. A row commits with the load that it stands for. */
export const HOOKS = new StateTable("hooks", { table_name: "text", due_at: "timestamptz" });

export function markHookDue(store: Store, table: string, now: Date): Promise<void> {
  return HOOKS.put(store, { table_name: table }, { due_at: now });
}

/** Whether the table's hook is due. It no longer is, once this transaction has committed. */
export async function takeHook(store: Store, table: string): Promise<boolean> {
  if ((await HOOKS.select(store, { table_name: table })).length === 0) return false;
  await HOOKS.delete(store, { table_name: table });
  return true;
}
