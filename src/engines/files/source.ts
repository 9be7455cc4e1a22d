import { createHash } from "node:crypto";
import type { FileOptions } from "../../config/schema.ts";
import { KakehiError } from "../../errors.ts";
import { looseName, suggest } from "../../model/names.ts";
import { commonType, TEXT } from "../../model/types.ts";
import {
  FILE_COLUMN,
  type FileAccess,
  type Fingerprint,
  NO_SQL,
  type Reader,
  requireColumns,
  type Source,
  type SourceColumn,
  type SourceEntry,
  type SourceFile,
  type SourceOptions,
  type SourceRequest,
  type SourceTable,
} from "../source.ts";
import { type Field, type Inspected, inFile, inspect, type Shelf } from "./inspect.ts";
import { listTables, matchFiles } from "./names.ts";
import { asParquet, readRows } from "./read.ts";
import { openStore, Scratch } from "./store.ts";

interface FileTable extends SourceTable {
  inspected: Inspected[];
}

/** The columns of several files together. A column keeps the name that the first file to have it gives it. */
function mergeFields(inspected: readonly Inspected[]): SourceColumn[] {
  const merged = new Map<string, Field>();
  for (const field of inspected.flatMap(({ fields }) => fields.filter((each) => each !== undefined))) {
    const known = merged.get(looseName(field.name)) ?? field;
    const type = known.type && field.type ? (commonType(known.type, field.type) ?? TEXT) : (known.type ?? field.type);
    merged.set(looseName(field.name), { ...known, type, declared: known.declared && field.declared });
  }
  return [...merged.values()].map(({ name, type = TEXT, declared }) => ({
    name,
    type,
    sql: name,
    nullable: true,
    indexed: false,
    inferred: !declared,
  }));
}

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

  list(): Promise<SourceEntry[]> {
    return listTables(this.shelf.store);
  }

  match(from: string): Promise<SourceFile[]> {
    return matchFiles(this.shelf.store, from);
  }

  async fingerprint(file: SourceFile, limit = Infinity): Promise<Fingerprint> {
    const hash = createHash("sha256");
    let bytes = 0;
    try {
      for await (const chunk of this.shelf.store.read(file)) {
        const piece = chunk.subarray(0, Math.min(limit - bytes, chunk.length));
        hash.update(piece);
        bytes += piece.length;
        if (bytes === limit) break;
      }
    } catch (error) {
      throw inFile(file, error);
    }
    return { sha256: hash.digest("hex"), bytes };
  }

  async describeFiles(files: readonly SourceFile[], options: FileOptions, withPath: boolean): Promise<FileTable> {
    const inspected: Inspected[] = [];
    for (const file of files) {
      this.signal.throwIfAborted();
      inspected.push(await inspect(this.shelf, file, options).catch((error) => Promise.reject(inFile(file, error))));
    }
    const columns = mergeFields(inspected);
    const label = files.length === 1 ? (files[0]?.path as string) : `${files[0]?.path} to ${files.at(-1)?.path}`;
    return {
      label,
      sql: "",
      columns: withPath ? [...columns, FILE_COLUMN] : columns,
      primaryKey: [],
      uniqueKeys: [],
      looseNames: true,
      files,
      inspected,
    };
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
      read: ({ table, columns }) => readRows((table as FileTable).inspected, columns, this.signal),
      asParquet: ({ table, columns }) => asParquet((table as FileTable).inspected, columns),
      close: async () => {},
    };
  }

  close(): Promise<void> {
    return this.shelf.scratch.close();
  }
}
