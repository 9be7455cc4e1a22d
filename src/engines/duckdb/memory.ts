import { availableParallelism, totalmem } from "node:os";

/** DuckDB keeps each block that it reads or writes until its limit is reached: by default 80% of the machine. */
export const USUAL_MB = 128 + 32 * availableParallelism();

const MOST_MB = (totalmem() * 0.8) / 1e6;

/** A deleted row marks its 2,048 neighbours at 8 bytes each, in memory that only a checkpoint frees. */
const MARK_MB = (2048 * 8) / 1e6;

/** Less than this fits within the usual limit, and is not worth a query or a checkpoint. */
const SMALL_MB = 32;

const TABLES_MB_SQL = "SELECT memory_usage_bytes / 1e6 FROM duckdb_memory() WHERE tag = 'BASE_TABLE'";

export const isOutOfMemory = (message: string): boolean => /Out of Memory|failed to (pin|allocate)/.test(message);

/** Keeps DuckDB's memory limit low, and raises it for work that needs more. */
export class MemoryLimit {
  /** Runs a statement outside any transaction, and gives its first value. */
  private readonly run: (sql: string) => Promise<unknown>;
  private workMb = USUAL_MB;
  private marksMb = 0;
  private deletions = 0;
  private appliedMb = USUAL_MB;
  private applying: Promise<void> = Promise.resolve();

  constructor(run: (sql: string) => Promise<unknown>) {
    this.run = run;
  }

  /** For work that ran out. False once the machine has no more to give. */
  async grow(): Promise<boolean> {
    if (this.workMb >= MOST_MB) return false;
    this.workMb *= 4;
    await this.apply();
    return true;
  }

  /** Makes room beforehand for rows that DuckDB must hold at once. */
  async reserve(bytes: number): Promise<void> {
    if (bytes / 1e6 <= SMALL_MB) return;
    this.workMb = Math.max(this.workMb, USUAL_MB + bytes / 1e6);
    await this.apply();
  }

  /**
   * Lifts the limit for a statement that deletes, and returns its count of rows. One that runs out of memory cannot be
   * tried again: its marks outlive the rollback, and conflict with every later one for as long as the file is open.
   */
  async whileDeleting(statement: () => Promise<number>): Promise<number> {
    this.deletions++;
    try {
      await this.apply();
      const rows = await statement();
      this.marksMb += rows * MARK_MB;
      // Rows that lie together share their marks.
      if (this.marksMb > SMALL_MB) this.marksMb = Math.min(this.marksMb, Number(await this.run(TABLES_MB_SQL)));
      return rows;
    } finally {
      this.deletions--;
      await this.apply();
    }
  }

  /** After a commit. Without it, the marks of one table after another would add up. */
  async freeMarks(): Promise<void> {
    if (this.marksMb > SMALL_MB) await this.checkpoint();
  }

  /** With other writes under way DuckDB refuses this, and the checkpoint comes later. */
  async checkpoint(): Promise<void> {
    const freedMb = this.marksMb;
    try {
      await this.run("CHECKPOINT");
    } catch {
      return;
    }
    this.marksMb = Math.max(this.marksMb - freedMb, 0);
    await this.apply();
  }

  private apply(): Promise<void> {
    const set = async (): Promise<void> => {
      const wantedMb = this.deletions > 0 ? MOST_MB : this.workMb + this.marksMb;
      const megabytes = Math.ceil(Math.min(wantedMb, MOST_MB));
      if (megabytes === this.appliedMb) return;
      await this.run(`SET memory_limit = '${megabytes}MB'`);
      this.appliedMb = megabytes;
    };
    // DuckDB refuses a limit below what is in use. The higher one then stays until the next change.
    this.applying = this.applying.then(set).catch(() => {});
    return this.applying;
  }
}
