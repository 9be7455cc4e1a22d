import { MessageChannel, type MessagePort } from "node:worker_threads";

// Buffer's own readers and writers check their arguments, which costs more than the work does on the bulk path.

export function putInt16(to: Buffer, at: number, value: number): void {
  to[at] = value >> 8;
  to[at + 1] = value;
}

export function putInt32(to: Buffer, at: number, value: number): void {
  to[at] = value >> 24;
  to[at + 1] = value >> 16;
  to[at + 2] = value >> 8;
  to[at + 3] = value;
}

/** Writes an integer of up to 53 bits as 64, without a BigInt. */
export function putInt64(to: Buffer, at: number, value: number): void {
  putInt32(to, at, Math.floor(value * 2 ** -32));
  putInt32(to, at + 4, value | 0);
}

/** What arrives from another thread has lost the methods of a Buffer. */
export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export function viewOf(data: Buffer): DataView {
  return new DataView(data.buffer, data.byteOffset, data.byteLength);
}

/** The view of whichever buffer was last asked for, as values come in long runs from one buffer into one other. */
class LastView {
  private buffer: Buffer = Buffer.alloc(0);
  private view = viewOf(this.buffer);

  of(buffer: Buffer): DataView {
    if (buffer !== this.buffer) {
      this.buffer = buffer;
      this.view = viewOf(buffer);
    }
    return this.view;
  }
}

export const reading = new LastView();
const writing = new LastView();

/** Copies bytes, and returns false where they were all seen to be ASCII. For short values this beats Buffer.copy. */
export function copyBytes(from: Buffer, start: number, end: number, to: Buffer, at: number): boolean {
  if (end - start > 128) return from.copy(to, at, start, end) > 0;
  const source = reading.of(from);
  const target = writing.of(to);
  let bits = 0;
  let i = start;
  let j = at;
  for (; i + 4 <= end; i += 4, j += 4) {
    const word = source.getInt32(i, true);
    target.setInt32(j, word, true);
    bits |= word;
  }
  for (; i < end; i++, j++) {
    bits |= from[i] as number;
    to[j] = from[i] as number;
  }
  return (bits & 0x80808080) !== 0;
}

let closedPort: MessagePort | undefined;

/**
 * Frees the memory behind a large buffer now, which nothing may use afterwards. Left to the collector, every few dozen
 * parts cost a full collection, and their memory comes back cold.
 */
export function release({ buffer }: Uint8Array): void {
  if (buffer.byteLength < 1 << 17) return;
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(undefined, [buffer as ArrayBuffer]);
}

export const isDigit = (byte: number | undefined): boolean => (byte as number) >= 0x30 && (byte as number) <= 0x39;
