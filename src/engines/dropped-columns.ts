import { KakehiError } from "../errors.ts";
import { type Relation, relationLabel } from "../model/names.ts";

export interface ViewDefinition extends Relation {
  sql: string;
}

/** The refusal to drop a column that the `users` need, each given with its kind: `view mart.sales`. */
export function columnInUse(table: Relation, column: string, users: readonly string[], cause?: unknown): KakehiError {
  const problem = `column "${column}" of ${relationLabel(table)} cannot be dropped, as that would break ${users.join(", ")}.`;
  return new KakehiError("refused", `${problem} Change or drop that, then run again.`, { cause });
}

/** Whether `name` stands in some SQL as a whole word, quoted or not. */
export function mentions(sql: string, name: string): boolean {
  const pattern = name.replaceAll('"', '""').replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`(?<![\\w$])${pattern}(?![\\w$])`, "i").test(sql);
}

/**
 * The columns that a transaction has dropped from tables and views. A view that finds its tables by name does not
 * block that, and would only fail when it is next read. So such views are tried before the commit.
 */
export class DroppedColumns {
  private readonly tables = new Map<string, Relation[]>();

  add(table: Relation, column: string): void {
    this.tables.set(column, [...(this.tables.get(column) ?? []), table]);
  }

  /** `breaks` is asked about each view that reads one of the tables, directly or through other views. */
  async refuseBrokenViews(
    list: () => Promise<ViewDefinition[]>,
    breaks: (view: ViewDefinition, column: string) => Promise<boolean>,
  ): Promise<void> {
    if (this.tables.size === 0) return;
    const views = await list();
    for (const [column, tables] of this.tables) {
      const unseen = new Set(views);
      const queue = tables.map((table) => ({ table, read: table }));
      for (const { table, read } of queue) {
        for (const view of [...unseen].filter(({ sql }) => mentions(sql, read.name))) {
          if (await breaks(view, column)) throw columnInUse(table, column, [`view ${relationLabel(view)}`]);
          unseen.delete(view);
          queue.push({ table, read: view });
        }
      }
    }
  }
}
