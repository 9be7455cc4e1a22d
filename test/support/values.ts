import fc from "fast-check";
import { shortestFloat } from "./canonical.ts";

const decimal = (precision, scale) =>
  fc
    .tuple(fc.bigInt({ min: 1n - 10n ** BigInt(precision), max: 10n ** BigInt(precision) - 1n }), fc.nat(precision))
    .map(([wide, cut]) => {
      const value = wide / 10n ** BigInt(cut);
      const digits = String(value < 0 ? -value : value).padStart(scale + 1, "0");
      return `${value < 0 ? "-" : ""}${digits.slice(0, digits.length - scale)}${scale ? "." : ""}${digits.slice(digits.length - scale)}`;
    });

const moment = fc
  .tuple(fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true }), fc.nat(999))
  .map(([date, micros]) =>
    `${date.toISOString().slice(0, 23).replace("T", " ")}${String(micros).padStart(3, "0")}`
      .replace(/\.?0+$/, "")
      .replace(/:\d$/, "$&0"),
  );

/** By type, values in their canonical text. */
export const VALUES = {
  boolean: fc.boolean().map(String),
  smallint: fc.integer({ min: -32768, max: 32767 }).map(String),
  integer: fc.integer().map(String),
  bigint: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(String),
  real: fc.float({ noNaN: true, noDefaultInfinity: true }).map(shortestFloat),
  "double precision": fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  bytes: fc.uint8Array().map((bytes) => `\\x${Buffer.from(bytes).toString("hex")}`),
  interval: fc
    .tuple(fc.integer({ min: -9999, max: 9999 }), fc.integer(), fc.bigInt({ min: -(10n ** 14n), max: 10n ** 14n }))
    .map(([months, days, micros]) => `${months} months ${days} days ${micros} microseconds`),
  "decimal(4,1)": decimal(4, 1),
  "decimal(18,5)": decimal(18, 5),
  "decimal(19,0)": decimal(19, 0),
  "decimal(38,13)": decimal(38, 13),
  text: fc.string({ unit: "grapheme", size: "medium" }).filter((text) => !/\0|^\uFEFF/.test(text)),
  uuid: fc.uuid(),
  date: moment.map((text) => text.slice(0, 10)),
  time: moment.map((text) => text.slice(11)),
  timestamp: moment,
  timestamptz: moment.map((text) => `${text}+00`),
};
