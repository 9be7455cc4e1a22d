import type { Collation } from "../model/collation.ts";
import type { Neighbours } from "../model/renames.ts";
import { StateTable, type Store } from "./store.ts";

/** Its neighbours find it again once it has been renamed. */
export interface HeldColumn extends Neighbours {
  name: string;
  /** Its name in the source, where that is another. */
  from?: string;
  collation?: Collation;
}

/** Keeps erased rows from being loaded again. It knows them by a salted hash of their values in some columns. */
export interface Hold {
  columns: HeldColumn[];
  salt: string;
  hash: string;
  /** The source has been seen without the rows. A backup or an older capture may still have them. */
  liftedAt?: string;
}

export const HOLDS = new StateTable("holds", {
  table_name: "text",
  columns: "json",
  salt: "text",
  hash: "text",
  lifted_at: "timestamptz",
});

export async function readHolds(store: Store, table: string): Promise<Hold[]> {
  return (await HOLDS.select(store, { table_name: table }))
    .map(({ columns, salt, hash, lifted_at }) => ({ columns, salt, hash, liftedAt: lifted_at?.toISOString() }) as Hold)
    .sort((a, b) => (a.hash < b.hash ? -1 : 1));
}

export function writeHold(store: Store, table: string, { columns, salt, hash, liftedAt }: Hold): Promise<void> {
  const lifted_at = liftedAt === undefined ? undefined : new Date(liftedAt);
  return HOLDS.put(store, { table_name: table, hash }, { columns, salt, lifted_at });
}

export function deleteHold(store: Store, table: string, { hash }: Hold): Promise<void> {
  return HOLDS.delete(store, { table_name: table, hash });
}
