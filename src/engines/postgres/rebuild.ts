import { hasCode, KakehiError } from "../../errors.ts";
import type { Relation } from "../../model/names.ts";
import { quoteText } from "../dialect.ts";
import { dropSql, restoreView, type SavedView, viewObstacles } from "./dependents.ts";
import { serverError } from "./errors.ts";
import type { Session } from "./session.ts";

/** What the server itself refused, and would refuse again. */
const isRefusal = (error: unknown): boolean =>
  hasCode(error, "warehouse") && !error.transient && serverError(error) !== undefined;

function cannotRebuild({ name }: SavedView, cause: unknown): KakehiError {
  const problem = `a column must change, and the view ${name} cannot be rebuilt after that (${serverError(cause)?.message}).`;
  return new KakehiError("refused", `${problem} Drop that view, run again, then create it anew.`, { cause });
}

/**
 * A view blocks any change of a column that it reads, so views are dropped and made again, never by CASCADE. This
 * holds what one transaction must still do about them before it commits.
 */
export class ViewRebuild {
  private readonly session: Session;
  /** The views that could not be made again so far. One of kakehi's own may yet be given a new SELECT. */
  private readonly missing = new Map<string, { view: SavedView; cause?: unknown }>();
  /** The materialized views that are filled once their tables are, each after those that it reads. */
  private readonly unfilled = new Map<string, SavedView>();

  constructor(session: Session) {
    this.session = session;
  }

  /** Runs `statements` through `alter` while the `views` are gone. */
  async around(views: SavedView[], statements: string[], alter: (sql: string) => Promise<void>): Promise<void> {
    const obstacles = viewObstacles(views);
    if (obstacles.length > 0) throw new KakehiError("refused", `a column must change, and ${obstacles.join("\n")}`);
    await alter([...dropSql(views), ...statements].join("; "));
    for (const view of views) {
      view.populated ||= this.unfilled.delete(view.name);
      this.missing.set(view.name, { view });
    }
    await this.restore();
  }

  /** Makes a view that is missing again, with another SELECT. False where it is not missing. */
  async redefine({ schema, name }: Relation, select: string): Promise<boolean> {
    if (this.missing.size === 0) return false;
    const [spelled] = await this.session.column(`SELECT format('%I.%I', ${quoteText(schema)}, ${quoteText(name)})`);
    const entry = this.missing.get(spelled as string);
    if (!entry) return false;
    entry.view.select = select;
    await this.restore();
    return true;
  }

  private async restore(): Promise<void> {
    const { session } = this;
    for (const entry of this.missing.values()) {
      const { view } = entry;
      await session.batch("SAVEPOINT view");
      try {
        await restoreView(session, view);
        this.missing.delete(view.name);
        if (view.populated) this.unfilled.set(view.name, view);
      } catch (cause) {
        if (!isRefusal(cause)) throw cause;
        entry.cause = cause;
        await session.batch("ROLLBACK TO view");
      }
      await session.batch("RELEASE view");
    }
  }

  async finish(): Promise<void> {
    await this.restore();
    // The views after the first may only be missing because they read it.
    for (const { view, cause } of this.missing.values()) throw cannotRebuild(view, cause);
    for (const view of this.unfilled.values()) {
      // It is filled as its owner, who must see just the rows that policies allow.
      const sql = `SET LOCAL row_security = on; REFRESH MATERIALIZED VIEW ${view.name}; ANALYZE ${view.name}`;
      await this.session.batch(sql).catch((cause) => {
        throw isRefusal(cause) ? cannotRebuild(view, cause) : cause;
      });
    }
  }
}
