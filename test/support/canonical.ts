import { sorted } from "./rows.ts";

const UNITS = { year: [12n, 0], mon: [1n, 0], day: [1n, 1] };

function interval(text) {
  if (text.endsWith("microseconds")) return text;
  const totals = [0n, 0n];
  for (const [, count, unit] of text.matchAll(/([+-]?\d+) (year|mon|day)/g))
    totals[UNITS[unit][1]] += BigInt(count) * UNITS[unit][0];
  const [, sign, hours = 0, minutes = 0, seconds = 0, fraction = ""] =
    /([+-]?)(\d+):(\d+):(\d+)(?:\.(\d+))?/.exec(text) ?? [];
  const micros =
    ((BigInt(hours) * 60n + BigInt(minutes)) * 60n + BigInt(seconds)) * 1_000_000n + BigInt(fraction.padEnd(6, "0"));
  return `${totals[0]} months ${totals[1]} days ${sign === "-" ? -micros : micros} microseconds`;
}

export function shortestFloat(value) {
  const digits = [1, 2, 3, 4, 5, 6, 7, 8, 9].find(
    (count) => Math.fround(Number(value.toPrecision(count))) === Math.fround(value),
  );
  return String(Number(value.toPrecision(digits)));
}

/** By kind, what turns any warehouse's own text for a value into one spelling. */
const READERS = {
  boolean: (text) => String(text[0] === "t"),
  float32: (text) => shortestFloat(Math.fround(Number(text))),
  float64: (text) => String(Number(text)),
  bytes: (text) => `\\x${text.replace("\\x", "").toLowerCase()}`,
  interval,
};

/** A table's rows, read through the warehouse's own driver, in the same spelling whatever the warehouse. */
export async function canonicalRows(engine, sql, table) {
  const columns = JSON.parse(
    (await sql(`SELECT "columns" FROM kakehi_state.tables WHERE table_name = '${table}'`))[0][0],
  );
  const values = columns.map(({ name, type }) =>
    engine === "duckdb" && type.kind === "bytes" ? `hex("${name}")` : `"${name}"`,
  );
  const settings = engine === "postgres" ? "SET extra_float_digits = 3; SET IntervalStyle = postgres;" : "";
  const rows = await sql(`${settings} SELECT ${values} FROM original.${table}`);
  return sorted(
    rows.map((row) =>
      row.map((text, index) => (text === null ? null : (READERS[columns[index].type.kind] ?? String)(text))),
    ),
  );
}
