import { type Column, type ColumnType, castsExactly } from "../model/types.ts";
import { DECODERS } from "./decode.ts";
import { type Parts, valueOffsets } from "./part.ts";
import { PartWriter } from "./part-writer.ts";
import { BARE } from "./tabular/cells.ts";
import { GUARDS } from "./tabular/inference.ts";

/** Bytes that are meant as text, and have not been checked to be UTF-8. */
export const UNCHECKED_TEXT: ColumnType = { kind: "text" };

function sameBytes(from: ColumnType, to: ColumnType): boolean {
  return (
    from !== UNCHECKED_TEXT &&
    from.kind === to.kind &&
    (to.kind === "text" || to.fitted === true || castsExactly(from, to))
  );
}

/**
 * Turns parts of the columns `from` into parts of the columns `to`, where `to[i]` takes its values from
 * `from[picks[i]]`. A changed value goes through its canonical text, so it arrives exactly or is a `Misfit`.
 */
export async function* convertParts(
  parts: Parts,
  from: readonly Column[],
  to: readonly (Column & { inferred?: boolean })[],
  picks: readonly number[] = to.map((_, index) => index),
): Parts {
  /** By column, the kind to convert from, where there is anything to convert. */
  const kinds = to.map(({ type }, index) => {
    const own = (from[picks[index] as number] as Column).type;
    return sameBytes(own, type) || (own.kind === "text" && type.kind === "bytes") ? undefined : own.kind;
  });
  if (from.length === to.length && picks.every((pick, index) => pick === index && !kinds[index])) {
    return yield* parts;
  }
  const writer = new PartWriter(to);
  const guards = to.map(({ type, inferred }) => (inferred ? GUARDS[type.kind] : undefined));
  for await (const part of parts) {
    const offsets = valueOffsets(part, from.length);
    for (let row = 0; row < part.rows; row++) {
      for (let index = 0; index < to.length; index++) {
        const at = offsets[row * from.length + (picks[index] as number)] as number;
        const length = part.data.readInt32BE(at - 4);
        const kind = kinds[index];
        if (length < 0) writer.null();
        else if (!kind) writer.binary(part.data, at, at + length);
        else {
          const text =
            kind === "text" ? part.data.subarray(at, at + length) : Buffer.from(DECODERS[kind](part.data, at, length));
          if (guards[index]?.(text, 0, text.length, BARE) === false) writer.refuse(text, 0, text.length);
          else writer.text(text, 0, text.length);
        }
      }
    }
    const converted = writer.take();
    if (converted) yield converted;
  }
}
