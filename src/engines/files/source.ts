import { KakehiError } from "../../errors.ts";
import { suggest } from "../../model/names.ts";
import {
  type FileAccess,
  type Fingerprint,
  NO_SQL,
  type Reader,
  type ReadOptions,
  requireColumns,
  type Source,
  type SourceEntry,
  type SourceFile,
  type SourceOptions,
  type SourceRequest,
  type SourceTable,
} from "../source.ts";
import { fingerprintOf, inFile, type Shelf } from "./content.ts";
import { contentFingerprint, describeFiles, type FileTable } from "./describe.ts";
import { listTables } from "./listing.ts";
import { matchFiles } from "./names.ts";
import { asParquet, readRows } from "./read.ts";
import { openStore, Scratch } from "./store.ts";

/** The files in a folder, or under a prefix on S3. */
export class FileSource implements Source, FileAccess {
  readonly dialect = NO_SQL;
  readonly files: FileAccess = this;
  private readonly shelf: Shelf;
  private readonly signal: AbortSignal;

  constructor(options: SourceOptions) {
    this.shelf = { store: openStore(options), scratch: new Scratch() };
    this.signal = options.signal;
  }

  list(_pattern?: string, options: ReadOptions = {}): Promise<SourceEntry[]> {
    return listTables(this.shelf, options);
  }

  match(from: string): Promise<SourceFile[]> {
    return matchFiles(this.shelf.store, from);
  }

  fingerprint(file: SourceFile, limit?: number): Promise<Fingerprint> {
    return contentFingerprint(this.shelf, file, limit);
  }

  hashBytes(file: SourceFile): Promise<string> {
    return fingerprintOf(this.shelf.store.read(file)).then(
      ({ sha256 }) => sha256,
      (error) => Promise.reject(inFile(file, error)),
    );
  }

  describeFiles(files: readonly SourceFile[], options: ReadOptions, withPath: boolean): Promise<FileTable> {
    return describeFiles(this.shelf, files, options, withPath, this.signal);
  }

  private async describeOne({ from, options = {} }: Extract<SourceRequest, { from: string }>): Promise<SourceTable> {
    const files = await this.match(from);
    if (files.length === 0) {
      throw new KakehiError(
        "source",
        `no file of the source matches "${from}". Set \`from\` to a file's name or a glob.${suggest(
          from,
          (await this.list()).map(({ path }) => path),
        )}`,
      );
    }
    return requireColumns(await this.describeFiles(files, options, false));
  }

  async describe(requests: readonly SourceRequest[]): Promise<(SourceTable | KakehiError)[]> {
    const tables: (SourceTable | KakehiError)[] = [];
    // The config allows a file source no query.
    for (const request of requests.filter((each) => "from" in each)) {
      tables.push(
        await this.describeOne(request).catch((error) =>
          error instanceof KakehiError && !error.transient && !error.failover ? error : Promise.reject(error),
        ),
      );
    }
    return tables;
  }

  async open(): Promise<Reader> {
    return {
      now: new Date(),
      openTransactions: false,
      read: ({ table, columns }) => readRows(table as FileTable, columns, this.signal),
      asParquet: ({ table, columns }) => asParquet((table as FileTable).inspected, columns),
      close: async () => {},
    };
  }

  close(): Promise<void> {
    return this.shelf.scratch.close();
  }
}
