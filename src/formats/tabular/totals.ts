import type { SampleRow } from "./cells.ts";
import { looksLikeData, textsOf } from "./header.ts";
import { parseNumber, plainNumber } from "./numbers.ts";
import { NULL_WORDS } from "./spelling.ts";

/** What a file's sample shows about its totals. It is plain data, for other threads. */
export interface TotalsPlan {
  /** The first field holds numbers or dates. */
  startsTyped: boolean;
  /** Every row has a first field, so one that lacks it may be a sum. */
  startsFilled: boolean;
  /** By field, the sum of the sample's numbers above its last ones. */
  sums: number[];
  /** The sample is the whole file. */
  whole: boolean;
  /** Each label of a total in the sample, and whether its row does add up its neighbours. */
  labels: [label: string, addsUp: boolean][];
}

/** What a record seems to be, other than data. */
export interface Finding {
  problem: string;
  /** It is data unless it ends the file. */
  onlyAtEnd: boolean;
  /** `proved` by its sums or its wording, `named` a total and nothing else, or just `possible`. */
  evidence: "proved" | "named" | "possible";
}

const WORDS =
  "(?:sub-? ?|grand )?totals?|(?:gesamt|zwischen)?summe|gesamt|totale|totaal|合計|小計|総合?計|合计|총계|합계";
const TOTAL = new RegExp(`^[\\s*=<【[(-]*(?:${WORDS}|sum|計)[\\s*=>】\\]):.-]*$`, "i");
const TOTAL_OF = new RegExp(`^(?:${WORDS})[\\s:(].|^[合小総]計.|(?:\\s(?:${WORDS})|[合小総]計|[\\s月]計):?$`, "i");
export const MENTIONS_TOTAL = /tota|\bsum\b|summe|gesamt|計|计|계|^\s*(?:all|overall|全体)(?:\s|:|$)/i;
const STATISTIC = /^(?:average|avg|mean|median|count|平均|件数):?$/i;
const NOTE =
  /^(?:end of |eof$|page \d|(?:generated|exported|printed|created|copyright) |confidential\b|(?:source|notes?|total|count|rows|records) ?:|[※*©#]|以上|出典|注[:)]|\(?\d+ ?(?:rows?|records?|件))/i;

const amountOf = (text = ""): number => {
  const number = parseNumber(text);
  return number ? Number(plainNumber(number, number.marks[0] ?? ".")) : Number.NaN;
};

/** The label of a total that a record has in one of its first two values, if amounts follow it. */
function labelIn(texts: readonly string[], hasGap: boolean): string | undefined {
  const field = texts.findIndex(Boolean);
  for (const at of [field, field + 1]) {
    const label = texts[at]?.normalize("NFKC").replace(/(?<=[合小総]) +/g, "") ?? "";
    const isExact = TOTAL.test(label);
    if (!isExact && !(hasGap && TOTAL_OF.test(label))) continue;
    const rest = texts.slice(at + 1).filter((text) => text && text !== "-");
    const amounts = rest.filter((text) => parseNumber(text) || text === "=");
    if (amounts.length > 0 && (amounts.length === rest.length || (isExact && hasGap))) return label;
  }
  return undefined;
}

/** Whether an amount is the sum of the first few of `others`, but for rounding. */
function startsAddingUpTo(amount: number, others: readonly number[]): boolean {
  let sum = 0;
  for (const other of others) {
    sum += other;
    if (Math.abs(sum - amount) <= Math.abs(amount) * 0.005) return true;
  }
  return false;
}

export function totalsPlan(rows: readonly SampleRow[], whole: boolean): TotalsPlan {
  const mentions = ({ cells }: SampleRow): boolean => cells.slice(0, 3).some(({ text }) => MENTIONS_TOTAL.test(text));
  const labelled = rows.map((row) => (mentions(row) ? labelIn(textsOf(row), textsOf(row).includes("")) : undefined));
  const columns: number[][] = [];
  const amounts = (field: number): number[] => {
    columns[field] ??= rows.map(({ cells }, index) => (labelled[index] ? 0 : amountOf(cells[field]?.text) || 0));
    return columns[field];
  };
  // A pivot table has its subtotals above their rows.
  const addsUp = (index: number): boolean =>
    (rows[index] as SampleRow).cells.some(
      ({ text }, field) =>
        amountOf(text) &&
        [amounts(field).slice(0, index).reverse(), amounts(field).slice(index + 1)].some((others) =>
          startsAddingUpTo(amountOf(text), others),
        ),
    );
  const labels = new Map<string, boolean>();
  for (const [index, label] of labelled.entries()) if (label && !labels.has(label)) labels.set(label, addsUp(index));

  // A few notes may follow the total.
  const tail = rows.slice(-5).findLast(({ cells }) => cells.slice(1).some(({ text }) => amountOf(text)));
  const last = tail ?? rows.at(-1);
  const body = rows.slice(0, last && rows.indexOf(last));
  const mayBeSum = tail && body.length > 1 && (!whole || !tail.cells[0]?.text.trim() || mentions(tail));
  const sumOf = (field: number): number =>
    amounts(field).reduce((sum, amount, index) => (index < body.length ? sum + amount : sum), 0);
  const firsts = body.map(({ cells }) => cells[0]?.text.trim() ?? "");
  return {
    startsTyped: body.length > 0 && firsts.slice(0, 3).every((text) => /^\d/.test(text) && looksLikeData(text)),
    startsFilled: firsts.every(Boolean),
    sums: mayBeSum ? tail.cells.map(({ text }, field) => (field > 0 && amountOf(text) ? sumOf(field) : 0)) : [],
    whole,
    labels: [...labels],
  };
}

/** Whether a record, given as its values up to its last, is a total or a note. */
export function findTotal(plan: TotalsPlan, texts: readonly string[], width: number): Finding | undefined {
  const { sums, whole, startsTyped, startsFilled, labels } = plan;
  const hasGap = texts.includes("") || texts.length < width;
  const hasSum = texts.some((text, field) => {
    const [sum = 0, amount] = [sums[field], amountOf(text)];
    return sum !== 0 && (whole ? Math.abs(amount - sum) < Math.abs(sum) * 1e-9 : amount >= sum && sum > 0);
  });
  const label = labelIn(texts, hasGap);
  const addsUp = labels.find(([each]) => each === label)?.[1];
  // A product may be called Colgate Total.
  if (label && (TOTAL.test(label) || addsUp !== false)) {
    const isNamed = TOTAL.test(label) || labels.filter(([each, adds]) => adds && !TOTAL.test(each)).length > 1;
    const evidence = addsUp || hasSum ? "proved" : isNamed ? "named" : "possible";
    return { problem: "this looks like a total, which would count its rows twice.", onlyAtEnd: false, evidence };
  }
  const [first = ""] = texts;
  const isUnlabelled = startsFilled && !first && texts.every((text) => !text || parseNumber(text));
  const mentions = texts.filter(Boolean).some((text, index) => index < 2 && MENTIONS_TOTAL.test(text));
  if (hasSum && (isUnlabelled || mentions))
    return { problem: "this last line looks like the sum of those above it.", onlyAtEnd: true, evidence: "proved" };
  // A word in place of an id or a date, as in `Average,,6`. A code such as A7 is data.
  const isWord = startsTyped && !looksLikeData(first) && !NULL_WORDS.includes(first) && /^\D+$|\s/.test(first);
  const isNote = (texts.length === 1 && NOTE.test(first)) || (isWord && (mentions || STATISTIC.test(first)));
  if (!isNote && !(isWord && hasGap)) return undefined;
  const evidence = isNote ? "proved" : "possible";
  return { problem: "this last line looks like a note, not like data.", onlyAtEnd: true, evidence };
}
