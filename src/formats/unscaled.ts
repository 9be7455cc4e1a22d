import { NUMERIC_NEGATIVE } from "./part.ts";

const POWERS = Array.from({ length: 16 }, (_, power) => 10 ** power);

/** The numeric at `start` times 10^scale. A BigInt only past 15 digits; undefined where it is no integer. */
export function unscaled(view: DataView, start: number, scale: number): number | bigint | undefined {
  const groups = view.getUint16(start);
  const sign = view.getUint16(start + 4);
  if (sign > NUMERIC_NEGATIVE) return undefined;
  const shift = (view.getInt16(start + 2) + 1 - groups) * 4 + scale;
  if (groups === 0) return 0;
  if (shift > 38 || shift < -3) return undefined;
  let small = 0;
  for (let i = 0; i < groups; i++) small = small * 10_000 + view.getUint16(start + 8 + i * 2);
  const scaled = shift < 0 ? small / (POWERS[-shift] as number) : small * (POWERS[shift] ?? Infinity);
  if (small < 1e15 && scaled < 1e15) return Number.isInteger(scaled) ? (sign ? -scaled : scaled) : undefined;

  let large = 0n;
  for (let i = 0; i < groups; i++) large = large * 10_000n + BigInt(view.getUint16(start + 8 + i * 2));
  const factor = 10n ** BigInt(Math.abs(shift));
  if (shift < 0 && large % factor !== 0n) return undefined;
  return (shift < 0 ? large / factor : large * factor) * (sign ? -1n : 1n);
}
