import { listedAddresses } from "../../config/addresses.ts";
import type { FileTraits } from "../../formats/tabular/traits.ts";
import { sha256 } from "../../spool/manifest.ts";
import type { Hold } from "../../state/holds.ts";
import type { TableState } from "../../state/tables.ts";
import { type EarlierColumns, earlierColumns } from "../exclusions.ts";
import { traitsOf } from "../files/traits.ts";
import type { Job } from "../job.ts";

/** What a capture must know of its table. A copy lies beside the spool, for when the warehouse is down. */
export interface TableMemory {
  columns?: EarlierColumns;
  holds?: Hold[];
  traits?: FileTraits;
}

export function memoryOf({ config }: Job, state: TableState, holds: Hold[]): TableMemory {
  return {
    columns: state.exclusions && earlierColumns(state),
    holds: holds.length > 0 ? holds : undefined,
    traits: config.files ? traitsOf(state, config) : undefined,
  };
}

/** One config can stand for several sources, through its variables. */
function topicOf({ operation, config }: Job): string {
  return `table-${sha256(JSON.stringify([config.name, listedAddresses(operation.config, config.source)[0]])).slice(0, 16)}`;
}

/** A spool that cannot be read cannot be written either, and says so then. */
export async function recallTable(job: Job): Promise<TableMemory> {
  return (await job.operation.spool.recall<TableMemory>(topicOf(job)).catch(() => undefined)) ?? {};
}

export async function rememberTable(job: Job, memory: TableMemory): Promise<void> {
  const text = JSON.stringify(memory);
  if (text !== JSON.stringify(await recallTable(job)))
    await job.operation.spool.remember(topicOf(job), text === "{}" ? undefined : memory);
}
