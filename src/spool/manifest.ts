import { createHash } from "node:crypto";
import type { SnapshotConfig } from "../config/tables.ts";
import type { Sighting } from "../engines/identity.ts";
import type { Fingerprint, SourceFile, SourceTable } from "../engines/source.ts";
import type { FileTraits } from "../formats/tabular/traits.ts";
import type { Collation } from "../model/collation.ts";
import type { Slot } from "../model/slots.ts";
import type { Column } from "../model/types.ts";

const SPOOL_FORMAT = 2;

/** The files that a table was read from. */
export interface FilesSeen {
  /** A hash of their names and versions. */
  version: string;
  /** When that last changed, in ISO 8601. */
  arrivedAt: string;
  traits?: FileTraits;
}

/** A dated file, as it was when its slot was captured. */
export type CapturedFile = Pick<SourceFile, "path" | "version"> & Fingerprint;

/** When and where a table was read, and for which slot. */
export interface CaptureFacts {
  slot: Slot;
  /** ISO 8601. */
  capturedAt: string;
  lagSeconds?: number;
  backfill: boolean;
  /** It replaces an earlier capture of the slot. */
  retake: boolean;
  origin?: Sighting;
  /** Whether the source's own clock agreed with `capturedAt`. Absent where it has none. */
  clockAgrees?: boolean;
  files?: FilesSeen;
  datedFiles?: CapturedFile[];
}

export interface CapturedColumn extends Column {
  /** The parts hold its values as the source spelled them, because not all of them fit its type. */
  raw?: true;
  /** Its type is a guess from its values. */
  inferred?: true;
  collation?: Collation;
}

/** All that it takes to load a capture, whatever has become of the source and the config since. */
export interface Manifest extends CaptureFacts {
  /** The original schema of the warehouse that it is meant for. */
  schema: string;
  /** The name of the config file that it was taken for, if there was one. */
  configFile?: string;
  /** The table's options at the time, less the SQL that chose its rows. */
  table: SnapshotConfig;
  /** Under their names in the source. */
  columns: CapturedColumn[];
  /** The names of all the source's columns, also of those that were kept back. */
  headers?: SourceTable["headers"];
  columnIds?: SourceTable["columnIds"];
  looseNames?: boolean;
  primaryKey: string[];
  uniqueKeys: string[][];
  /** Each file is one part, compressed with gzip. The checksum is that of the file. */
  parts: { file: string; rows: number; sha256: string }[];
}

export const sha256 = (bytes: Buffer | string): string => createHash("sha256").update(bytes).digest("hex");

export function encodeManifest(capture: Manifest): Buffer {
  return Buffer.from(
    JSON.stringify({ format: SPOOL_FORMAT, sha256: sha256(JSON.stringify(capture)), capture }, null, 1),
  );
}

/** The manifest, or why it cannot be used. */
export function decodeManifest(bytes: Buffer | undefined): Manifest | { newerFormat: number } | undefined {
  try {
    const { format, sha256: checksum, capture } = JSON.parse(String(bytes));
    if (format > SPOOL_FORMAT) return { newerFormat: format };
    return checksum === sha256(JSON.stringify(capture)) ? capture : undefined;
  } catch {
    return undefined;
  }
}
