import { whereClause } from "../engines/dialect.ts";
import { computed, NO_SQL, type Scan } from "../engines/source.ts";
import { decodeRow } from "../formats/decode.ts";
import type { Parts } from "../formats/part.ts";
import { INT64 } from "../model/types.ts";
import type { Opened } from "./feed.ts";

export type Action = "nothing" | "adopt" | "load" | "replace" | "merge" | "reconcile" | "refresh" | "capture" | "after";

export interface Statement {
  /** `state` is the warehouse too, where kakehi keeps its own books. */
  on: "source" | "warehouse" | "state";
  sql: string;
}

/** Stands in a planned statement for what only the run itself finds out. */
export const UNKNOWN = "…";

/** Past this, the source's own estimate is taken in place of a count. */
const COUNTED_ROWS = 1_000_000;

/** What a run would do for one table. */
export class Script {
  readonly steps: { action: Action; reason: string }[] = [];
  readonly statements: Statement[] = [];
  /** The most rows that one scan of the source covers. */
  rows = 0;
  estimated = false;
  expired: string[] = [];

  record(on: Statement["on"], sql: string): void {
    this.statements.push({ on, sql: sql.trim().replace(/\n\s+/g, "\n  ") });
  }

  private async count({ reader, dialect }: Opened, scan: Scan): Promise<number> {
    const { table, filters } = scan;
    const { estimatedRows = 0 } = table;
    if (filters.every((filter) => !filter) && estimatedRows > (dialect === NO_SQL ? 0 : COUNTED_ROWS)) {
      this.estimated = dialect !== NO_SQL;
      return estimatedRows;
    }
    const columns = [computed("count", INT64, "count(*)")];
    let rows = 0;
    for await (const part of reader.read(dialect === NO_SQL ? scan : { table, filters, columns, tail: "LIMIT 1" }))
      rows += dialect === NO_SQL ? part.rows : Number(decodeRow(part, columns, 0).count);
    return rows;
  }

  /** A source that answers small questions, and only counts the rows of a scan. */
  rehearse(opened: Opened): Opened {
    const script = this;
    async function* read(scan: Scan): Parts {
      const { table, columns, filters, tail = "" } = scan;
      const values = columns.map(({ from }) => from.sql).join(", ");
      if (opened.dialect !== NO_SQL)
        script.record("source", `SELECT ${values} FROM ${table.sql}${whereClause(filters)} ${tail}`);
      if (tail.includes("LIMIT 1")) return yield* opened.reader.read(scan);
      const rows = filters.at(-1)?.includes(UNKNOWN) ? 1 : await script.count(opened, scan);
      script.rows = Math.max(script.rows, rows);
      if (!tail) yield { rows, data: Buffer.alloc(0) };
    }
    return { ...opened, reader: { read } };
  }
}
