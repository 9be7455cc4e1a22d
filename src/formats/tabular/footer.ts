import { MAX_RECORD_BYTES } from "./cells.ts";

const [LF, CR] = [0x0a, 0x0d];

/** Blanks, and what a spreadsheet writes for a row that is empty. */
const isFiller = (byte: number): boolean =>
  byte <= 0x20 || byte === 0x2c || byte === 0x3b || byte === 0x7c || byte === 0x22;

/** Where the last `lines` lines start. Empty lines at the very end do not count. */
function footerStart(data: Buffer, lines: number): number {
  let at = data.length;
  while (at > 0 && isFiller(data[at - 1] as number)) at--;
  for (let left = lines; at > 0; at--) {
    const endsLine = data[at - 1] === LF || (data[at - 1] === CR && data[at] !== LF);
    if (endsLine && --left === 0) break;
  }
  return at;
}

/** Text less its last `lines` lines. */
export async function* withoutFooter(chunks: AsyncIterable<Buffer>, lines: number): AsyncIterable<Buffer> {
  let held = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const data = Buffer.concat([held, chunk]);
    // A line past the limit is passed on, to be refused.
    const start = held.length > MAX_RECORD_BYTES ? data.length : footerStart(data, lines);
    held = Buffer.from(data.subarray(start));
    if (start > 0) yield data.subarray(0, start);
  }
}
