import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { earliestWallClock, horizonText } from "../../src/model/clock.ts";
import { expiredSlots } from "../../src/model/retention.ts";
import { captureWindow, dueSlot, missedSlots, nextSlot, parseSlot } from "../../src/model/slots.ts";

const calendar = (options = {}) => ({
  timezone: "UTC",
  every: "day",
  at: { day: 1, hour: 0, minute: 0 },
  label: "current",
  ...options,
});
const at = (hour, minute = 0, day = 1) => ({ day, hour, minute });
const NEW_YORK = { timezone: "America/New_York" };

describe("the due slot", () => {
  test.each([
    [{ timezone: "Asia/Tokyo" }, "2026-02-28T15:00Z", "2026-03-01"],
    [{ timezone: "Asia/Tokyo" }, "2026-02-28T14:59Z", "2026-02-28"],
    [{ at: at(2) }, "2026-03-01T01:59Z", undefined],
    [{ at: at(2), label: "previous" }, "2026-03-01T02:00Z", "2026-02-28"],
    [{ at: at(2), label: "previous" }, "2026-03-01T08:00Z", undefined],
    [{ at: at(23), window: { count: 3, unit: "hours" } }, "2026-03-02T01:00Z", "2026-03-01"],
    [{ every: "month", at: at(2, 0, 5) }, "2026-03-05T01:00Z", undefined],
    [{ every: "month", at: at(2, 0, 5) }, "2026-03-31T23:59Z", "2026-03-01"],
    [{ every: "hour", at: at(0, 15) }, "2026-03-01T14:14Z", undefined],
    [{ every: "hour", timezone: "Asia/Kolkata" }, "2026-03-01T14:00Z", "2026-03-01T13:30:00Z"],
    // 02:30 does not exist on this day, and 01:30 comes twice on the other.
    [{ ...NEW_YORK, at: at(2, 30) }, "2026-03-08T07:30Z", "2026-03-08"],
    [{ ...NEW_YORK, at: at(1, 30) }, "2026-11-01T05:30Z", "2026-11-01"],
    [{ ...NEW_YORK, every: "hour" }, "2026-11-01T05:30Z", "2026-11-01T05:00:00Z"],
    [{ ...NEW_YORK, every: "hour" }, "2026-11-01T06:30Z", "2026-11-01T06:00:00Z"],
  ])("under %j at %s is %s", (options, now, slot) => {
    expect(dueSlot(new Date(now), calendar(options))).toBe(slot);
  });

  test("slots tile time with no gap and no overlap, around any change of the clock", () => {
    const changes = [
      ["America/New_York", "2026-03-08"],
      ["America/New_York", "2026-11-01"],
      ["America/Santiago", "2026-09-06"],
      ["America/Havana", "2026-11-01"],
      ["Australia/Lord_Howe", "2026-04-05"],
      ["Australia/Lord_Howe", "2026-10-04"],
      ["Asia/Kathmandu", "2026-01-01"],
    ];
    const moments = fc.tuple(
      fc.constantFrom(...changes),
      fc.constantFrom("hour", "day", "month"),
      fc.integer({ min: -48, max: 48 }),
    );
    fc.assert(
      fc.property(moments, ([[timezone, day], every, halfHours]) => {
        const now = new Date(Date.parse(day) + halfHours * 1_800_000);
        const options = calendar({ timezone, every });
        const slot = dueSlot(now, options);
        const { opens, closes } = captureWindow(slot, options);
        expect(opens <= now && now < closes).toBe(true);
        expect(dueSlot(new Date(+closes - 1), options)).toBe(slot);
        expect(dueSlot(closes, options)).toBe(nextSlot(slot, options));
      }),
      { seed: 1, numRuns: 4000 },
    );
  });
});

test("a slot is missed only once its window has closed", () => {
  const options = calendar({ at: at(2), window: { count: 1, unit: "hours" } });
  expect(missedSlots(["2026-03-01", "2026-03-03"], new Date("2026-03-04T02:59Z"), options)).toEqual(["2026-03-02"]);
  expect(missedSlots(["2026-03-03"], new Date("2026-03-04T03:00Z"), options)).toEqual(["2026-03-04"]);
});

test.each([
  ["2026-03", "month", "2026-03-01"],
  ["2026-03", "day", undefined],
  ["2026-02-30", "day", undefined],
  ["2026-03-01 09:00", "hour", "2026-03-01T00:00:00Z"],
  ["2026-03-01T09:00:00Z", "hour", "2026-03-01T09:00:00Z"],
])("%s as a slot of one %s in Tokyo is %s", (text, every, slot) => {
  expect(parseSlot(text, calendar({ every, timezone: "Asia/Tokyo" }))).toBe(slot);
});

describe("retention", () => {
  function kept(first, count, retention, options) {
    const slots = [first];
    while (slots.length < count) slots.push(nextSlot(slots.at(-1), calendar(options)));
    const expired = expiredSlots(slots, retention, calendar(options));
    return slots.filter((slot) => !expired.includes(slot));
  }

  test("keeps the newest days, and the ends of the months before the newest", () => {
    expect(kept("2025-11-01", 122, { daily: 3, monthly: 3 })).toEqual([
      "2025-12-31",
      "2026-01-31",
      "2026-02-28",
      "2026-03-01",
      "2026-03-02",
    ]);
  });

  test("ends a day of hourly slots at local midnight", () => {
    const options = { every: "hour", timezone: "Asia/Tokyo" };
    expect(kept("2026-03-01T00:00:00Z", 48, { hourly: 1, daily: 2 }, options)).toEqual([
      "2026-03-01T14:00:00Z",
      "2026-03-02T14:00:00Z",
      "2026-03-02T23:00:00Z",
    ]);
  });

  test("loses one slot, not all, to a wrong clock", () => {
    expect(expiredSlots(["2026-03-01", "2026-03-02", "2026-03-03", "2099-01-01"], { daily: 3 }, calendar())).toEqual([
      "2026-03-01",
    ]);
  });
});

test("a zoneless cursor stays behind the hour that is about to repeat", () => {
  expect(new Date(earliestWallClock(new Date("2026-11-01T05:55Z"), ["America/New_York"])).toISOString()).toBe(
    "2026-11-01T00:55:00.000Z",
  );
});

test.each([
  ["date", "2026-02-01"],
  ["timestamptz", "2026-01-31 15:00:00.000+00"],
  ["timestamp", "2026-01-31 10:00:00.000"],
])("a month's retention in Tokyo starts, for a %s in New York, at %s", (kind, horizon) => {
  expect(
    horizonText(
      new Date("2026-03-01T03:00Z"),
      { count: 1, unit: "months" },
      { kind },
      "Asia/Tokyo",
      "America/New_York",
    ),
  ).toBe(horizon);
});
