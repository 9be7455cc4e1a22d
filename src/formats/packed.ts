import type { Column } from "../model/types.ts";
import { viewOf } from "./bytes.ts";
import type { Part } from "./part.ts";
import { PartWriter } from "./part-writer.ts";

/**
 * Values side by side, as their own text or bytes, with a separator between any two. The three marks have eight bytes
 * each, seven of them drawn at random for each read, so that no value holds one and nothing needs escaping.
 */
export interface Packing {
  /** With `from`, the source keeps each value within that column's type. */
  columns: (Column & { from?: Column })[];
  separator: Uint8Array;
  /** Stands for NULL. */
  absent: Uint8Array;
  /** Comes before a float on its way into a decimal. */
  float: Uint8Array;
}

const [SEPARATOR, ABSENT, FLOAT, MARK_BYTES, LETTER_F] = [0xff, 0xfe, 0xfd, 8, 0x66];

export function packingFor(columns: Packing["columns"], random: Uint8Array): Packing {
  // With no first byte of a mark among its others, no two marks can overlap.
  const mark = (first: number): Uint8Array => Uint8Array.of(first, ...random.map((byte) => 1 + (byte % 250)));
  return {
    columns,
    separator: mark(SEPARATOR),
    absent: mark(ABSENT),
    float: mark(FLOAT),
  };
}

/** SQLite prints some floats with a digit more than they need. */
function writeFloat(writer: PartWriter, packed: Buffer, start: number, end: number): void {
  if (end - start <= 16 && packed[end - 1] !== LETTER_F) writer.text(packed, start, end);
  else writer.string(String(Number(packed.toString("latin1", start, end).replace("Inf", "Infinity"))));
}

export function unpacker({ columns, separator }: Packing): (packed: Buffer) => Part | undefined {
  const writer = new PartWriter(columns, true);
  const binary = columns.map(({ type }) => type.kind === "bytes");
  const own = viewOf(Buffer.from(separator));
  const [head, tail] = [own.getInt32(1), own.getInt32(4)];
  return (packed) => {
    const view = viewOf(packed);
    const last = packed.length - MARK_BYTES;
    const isMark = (at: number, first: number): boolean =>
      packed[at] === first && at <= last && view.getInt32(at + 1) === head && view.getInt32(at + 4) === tail;
    for (let at = 0, column = 0; at <= packed.length; column = column + 1 < binary.length ? column + 1 : 0) {
      let end = at;
      for (; end <= last; end++) {
        // Four bytes of ASCII are passed at a time.
        const high = view.getInt32(end) & 0x80808080;
        if (high === 0) end += 3;
        else {
          end += Math.clz32(high) >> 3;
          if (isMark(end, SEPARATOR)) break;
        }
      }
      if (end > last) end = packed.length;
      if (isMark(at, ABSENT)) writer.null();
      else if (isMark(at, FLOAT)) writeFloat(writer, packed, at + MARK_BYTES, end);
      else if (binary[column]) writer.binary(packed, at, end);
      else writer.text(packed, at, end);
      at = end + MARK_BYTES;
    }
    return writer.take();
  };
}
