import { Readable } from "node:stream";
import type pg from "pg";
import { PART_BYTES, type Part } from "../../formats/part.ts";

const [COPY_OUT_RESPONSE, COPY_DATA, NOTICE, PARAMETER_STATUS] = [0x48, 0x64, 0x4e, 0x53];

/** A message's type and length. */
const MESSAGE_HEADER = 5;

/** The codes of a text that was cut, of bad data, and of damaged pages that were skipped. */
const LOSS = /^(01004|22|XX00[12])/;

/** A notice's message, where it tells of a changed or lost value. Each field is a letter, a text and a NUL. */
function lossIn(notice: Buffer): string | undefined {
  const fields = notice.toString().split("\0");
  const field = (letter: string): string | undefined => fields.find((text) => text[0] === letter)?.slice(1);
  return LOSS.test(field("C") ?? "") ? field("M") : undefined;
}

/** The signature, flags and extension length that open a binary COPY. */
export const COPY_HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
export const COPY_TRAILER = Buffer.from([0xff, 0xff]);

/**
 * A binary COPY as a stream of parts. The server sends a message per row, so parts can be cut at row ends without
 * reading a value. This takes the socket from the driver for the length of the COPY and squeezes the message headers
 * out in place: `pg-copy-streams` makes two objects per row, which costs more than half the time of the whole load.
 */
export class CopyOut extends Readable implements pg.Submittable {
  /** The first of the server's warnings that tells of a changed or lost value. */
  loss: string | undefined;
  private readonly sql: string;
  private socket: Readable | undefined;
  private driver: ((chunk: Buffer) => void) | undefined;
  private data: Buffer = Buffer.allocUnsafe(0);
  /** `data` holds `rows` finished rows up to `kept`, and bytes not yet looked at from `seen` to `filled`. */
  private rows = 0;
  private kept = 0;
  private seen = 0;
  private filled = 0;
  private skip = COPY_HEADER.length;

  constructor(select: string) {
    super({ objectMode: true, highWaterMark: 2 });
    this.sql = `COPY (${select}\n) TO STDOUT (FORMAT binary)`;
  }

  submit(connection: pg.Connection): void {
    this.socket = connection.stream;
    this.driver = this.socket.listeners("data")[0] as (chunk: Buffer) => void;
    this.socket.off("data", this.driver).on("data", this.receive);
    connection.query(this.sql);
  }

  override _read(): void {
    this.socket?.resume();
  }

  /** Moves what is not yet in a part to a buffer with room for `extra` more bytes. */
  private moveTo(extra: number): void {
    const held = this.kept + this.filled - this.seen;
    const data = Buffer.allocUnsafe(held + extra);
    this.data.copy(data, 0, 0, this.kept);
    this.data.copy(data, this.kept, this.seen, this.filled);
    [this.data, this.seen, this.filled] = [data, this.kept, held];
  }

  private emitPart(): void {
    const part: Part = { rows: this.rows, data: this.data.subarray(0, this.kept) };
    this.rows = this.kept = 0;
    if (part.rows > 0 && !this.push(part)) this.socket?.pause();
  }

  private readonly receive = (chunk: Buffer): void => {
    if (this.filled + chunk.length > this.data.length) this.moveTo(Math.max(chunk.length, this.filled));
    const { data } = this;
    this.filled += chunk.copy(data, this.filled);
    let { rows, kept, seen } = this;
    let finished = false;
    while (seen + MESSAGE_HEADER <= this.filled) {
      const type = data[seen];
      finished = type !== COPY_DATA && type !== COPY_OUT_RESPONSE && type !== NOTICE && type !== PARAMETER_STATUS;
      const end = seen + 1 + data.readUInt32BE(seen + 1);
      if (finished || end > this.filled) break;
      if (type === COPY_DATA) {
        const start = seen + MESSAGE_HEADER + this.skip;
        this.skip = 0;
        if (end - start > COPY_TRAILER.length) {
          data.copyWithin(kept, start, end);
          kept += end - start;
          rows++;
        }
      } else if (type === NOTICE) this.loss ??= lossIn(data.subarray(seen + MESSAGE_HEADER, end));
      seen = end;
    }
    [this.rows, this.kept, this.seen] = [rows, kept, seen];
    if (finished) this.handBack();
    else if (kept >= PART_BYTES) {
      this.emitPart();
      this.moveTo(PART_BYTES * 1.25);
    }
  };

  /** The end of the COPY, or an error: the driver reads on from here and calls the handlers below. */
  private handBack(): void {
    const { socket, driver } = this as unknown as { socket: Readable; driver: (chunk: Buffer) => void };
    this.socket = undefined;
    this.emitPart();
    socket.off("data", this.receive).on("data", driver).resume();
    driver(Buffer.from(this.data.subarray(this.seen, this.filled)));
  }

  handleCommandComplete(): void {}

  handleReadyForQuery(): void {
    this.push(null);
  }

  handleError(error: Error): void {
    this.destroy(error);
  }
}
