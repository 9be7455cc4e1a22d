/** A capture that is being written. None of it is listed until `commit` has returned. */
export interface Draft {
  put(file: string, bytes: Buffer): Promise<void>;
  commit(): Promise<void>;
  discard(): Promise<void>;
}

/** Durable storage for captures, each a set of files under an id. */
export interface SpoolStore {
  begin(id: string): Promise<Draft>;
  ids(): Promise<string[]>;
  /** Undefined where the file is not there. */
  get(id: string, file: string): Promise<Buffer | undefined>;
  remove(id: string): Promise<void>;
  /** A small file beside the captures, which is replaced whole. Undefined stands for none. */
  readNote(name: string): Promise<Buffer | undefined>;
  writeNote(name: string, bytes: Buffer | undefined): Promise<void>;
  /** Removes what writers that died have left. */
  sweep(): Promise<void>;
  /** Where a user finds the capture. */
  locate(id: string): string;
}

/** A draft that has gained no file for this long has lost its writer. */
export const ABANDONED_MS = 6 * 3_600_000;

/** A view of a store in which every write is passed over. */
export function readOnlyStore(store: SpoolStore): SpoolStore {
  const pass = async (): Promise<void> => {};
  return {
    begin: async () => ({ put: pass, commit: pass, discard: pass }),
    ids: () => store.ids(),
    get: (id, file) => store.get(id, file),
    readNote: (name) => store.readNote(name),
    locate: (id) => store.locate(id),
    remove: pass,
    writeNote: pass,
    sweep: pass,
  };
}
