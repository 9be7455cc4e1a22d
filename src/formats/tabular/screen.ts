import { looseName } from "../../model/names.ts";
import { type Cells, FileProblem, type SampleRow } from "./cells.ts";
import { looksLikeData } from "./header.ts";
import { parseNumber, plainNumber } from "./numbers.ts";
import { NULL_WORDS } from "./spelling.ts";

/** What tells a file's data from the other records below its header. It is plain data, for other threads. */
export interface ScreenPlan {
  /** The header and the titles above it. Joined files and paged reports repeat them. */
  repeated: string[][];
  /** False under `footer: 0`, which says that every row is data. */
  findsTotals: boolean;
  /** The first field holds numbers or dates. */
  startsTyped: boolean;
  /** By field, the sum of the sample's numbers but for its last row. Empty where rows often lack their first field. */
  sums: number[];
  /** The sample is the whole file. */
  whole: boolean;
}

const WORDS =
  "(?:sub-? ?|grand )?totals?|(?:gesamt|zwischen)?summe|gesamt|totale|totaal|合計|小計|総合?計|合计|총계|합계";
const TOTAL = new RegExp(`^[\\s*=<【[(-]*(?:${WORDS}|sum|計)[\\s*=>】\\]):.-]*$`, "i");
const TOTAL_OF = new RegExp(`^(?:${WORDS})[\\s:(].|(?:\\s(?:${WORDS})|[合小総]計|[\\s月]計):?$`, "i");
const MENTIONS_TOTAL = /tota|\bsum\b|summe|gesamt|計|计|계/i;
const NOTE =
  /^(?:end of |eof$|(?:generated|exported|printed|created|confidential|copyright|page)\b|(?:source|notes?|total|count|rows|records) ?:|[※*©#]|以上|出典|注[:)]|\(?\d+ ?(?:rows?|records?|件))/i;

const loose = (text: string): string => looseName(text.replace(/^\uFEFF/, "").replace(/^"(.*)"$/, "$1"));

const amountOf = (text: string): number => {
  const number = parseNumber(text);
  return number ? Number(plainNumber(number, number.marks[0] ?? ".")) : Number.NaN;
};

const HASHES = 1 << 14;

/** A hash of the up to three bytes from `at` on, in any letter case. */
function hashAt(data: Buffer, at: number, end: number): number {
  const second = at + 1 < end ? (data[at + 1] as number) | 0x20 : 0;
  const third = at + 2 < end ? (data[at + 2] as number) | 0x20 : 0;
  return (((data[at] as number) | 0x20) * 4489 + second * 67 + third) & (HASHES - 1);
}

/** How the labels of totals start and end, so that few rows need a closer look. */
const STARTS = ["tot", "sub", "sum", "gra", "ges", "zwi", "合", "小", "総", "【", "***", "===", "---"];
const ENDS = ["tal", "als", "al:", "al*", "al)", "mme", "amt", "計", "计", "계"];

/** What a hash may be that of. */
const [LABEL_START, LABEL_END, NAME] = [1, 2, 4];

const isDigit = (byte: number | undefined): boolean => (byte as number) >= 0x30 && (byte as number) <= 0x39;

export function screenPlan(
  above: readonly SampleRow[],
  rows: readonly SampleRow[],
  whole: boolean,
  footer: number | undefined,
): ScreenPlan {
  const body = rows.slice(0, -1);
  const summed = body.length > 1 && body.every(({ cells }) => cells[0]?.text.trim());
  const sumOf = (field: number): number =>
    body.reduce((sum, { cells }) => sum + (amountOf(cells[field]?.text ?? "") || 0), 0);
  const last = rows.at(-1)?.cells ?? [];
  return {
    repeated: above.map(({ cells }) => cells.map(({ text }) => text)),
    findsTotals: footer !== 0,
    startsTyped:
      body.length > 0 &&
      body
        .slice(0, 3)
        .every(({ cells }) => /^\d/.test(cells[0]?.text ?? "") && looksLikeData(cells[0]?.text.trim() ?? "")),
    sums:
      summed && !(whole && last[0]?.text.trim())
        ? last.map(({ text }, field) => (field > 0 && amountOf(text) ? sumOf(field) : 0))
        : [],
    whole,
  };
}

const FIX =
  "Set `footer` to the number of such lines at the end, or remove them. `footer: 0` says that every row is data.";

/** Finds the records that are no data. A repeated header is left out, and what may be a total or a note is an error. */
export class Screen {
  private readonly plan: ScreenPlan;
  /** In loose spelling. */
  private readonly repeated: string[][];
  private readonly hashes = new Uint8Array(HASHES);
  /** What is wrong with the last record, if it is the file's last too. */
  private suspicion: FileProblem | undefined;

  constructor(plan: ScreenPlan) {
    this.plan = plan;
    this.repeated = plan.repeated.map((texts) => texts.map(loose));
    const mark = (text: string, kind: number): void => {
      const bytes = Buffer.from(text);
      const hash = (hashAt(bytes, 0, bytes.length) + (kind === NAME ? bytes.length : 0)) & (HASHES - 1);
      this.hashes[hash] = (this.hashes[hash] as number) | kind;
    };
    for (const text of STARTS) mark(text, LABEL_START);
    for (const text of ENDS) mark(text, LABEL_END);
    // Each of several joined files may have had a byte order mark.
    for (const text of plan.repeated.flat()) for (const start of ["", "\uFEFF"]) mark(start + text.trim(), NAME);
    mark(`\uFEFF"${plan.repeated[0]?.[0]}"`, NAME);
  }

  /** Which of a total's label and a name of the header a field may be. */
  private kindsOf({ data, starts, ends }: Cells, field: number): number {
    const { hashes } = this;
    let start = starts[field] as number;
    let end = ends[field] as number;
    while (start < end && data[start] === 0x20) start++;
    while (start < end && data[end - 1] === 0x20) end--;
    if (start === end) return 0;
    const hash = hashAt(data, start, end);
    return (
      ((hashes[hash] as number) & LABEL_START) |
      ((hashes[hashAt(data, Math.max(end - 3, start), end)] as number) & LABEL_END) |
      ((hashes[(hash + end - start) & (HASHES - 1)] as number) & NAME)
    );
  }

  /** Whether a record is a repeated header or title. This is asked of every record, so the usual answer takes a few bytes. */
  isRepeat(cells: Cells): boolean {
    const { data, starts, ends, count } = cells;
    this.suspicion = undefined;
    const start = starts[0] as number;
    const end = ends[0] as number;
    // A row with an id is data. One with a date may be that day's total.
    if (start < end && isDigit(data[start]) && isDigit(data[end - 1]) && (end - start < 7 || isDigit(data[start + 4])))
      return false;
    let field = 0;
    while (field < count - 1 && starts[field] === ends[field]) field++;
    let filled = count - 1;
    while (filled > field && starts[filled] === ends[filled]) filled--;
    const first = this.kindsOf(cells, field);
    const second = field < filled ? this.kindsOf(cells, field + 1) : 0;
    const isOddStart = this.plan.startsTyped && field === 0 && !isDigit(data[start]);
    const mayBeFooter = filled === 0 || isOddStart || (field > 0 && this.plan.sums.length > 0);
    if (first === 0 && (second & ~NAME) === 0 && !mayBeFooter) return false;
    return this.looksCloser(cells, field, filled, [first, second], mayBeFooter);
  }

  /** `field` and `filled` are the first and the last field that have a value. */
  private looksCloser(
    cells: Cells,
    field: number,
    filled: number,
    [first, second]: [number, number],
    mayBeFooter: boolean,
  ): boolean {
    const isLabel = (kinds: number, at: number): boolean =>
      (kinds & ~NAME) !== 0 && MENTIONS_TOTAL.test(cells.text(at));
    const mayBeTotal = this.plan.findsTotals && (mayBeFooter || isLabel(first, field) || isLabel(second, field + 1));
    if (!mayBeTotal && (first & NAME) === 0) return false;
    const texts = Array.from({ length: filled + 1 }, (_, index) => cells.text(index).trim());
    if (first & NAME && this.repeats(texts, cells.line)) return true;
    if (mayBeTotal) this.lookForTotal(texts, field, cells);
    return false;
  }

  private repeats(texts: readonly string[], line: number): boolean {
    const { repeated } = this;
    const first = loose(texts.find(Boolean) ?? "");
    if (!repeated.some((names) => names.includes(first))) return false;
    const own = texts.map(loose);
    const joined = (names: readonly string[]): string => names.join("\0").replace(/\0+$/, "");
    if (repeated.some((names) => joined(names) === joined(own))) return true;
    const sorted = (names: readonly string[]): string => joined(names.filter(Boolean).sort());
    if (sorted(repeated.at(-1) ?? []) !== sorted(own)) return false;
    throw new FileProblem(
      line,
      "the header stands here again, with its columns in another order. Split the file here.",
    );
  }

  private lookForTotal(texts: readonly string[], field: number, { line, count }: Cells): void {
    const { sums, whole, startsTyped, repeated } = this.plan;
    const hasGap = texts.includes("") || texts.length < Math.max(count, repeated.at(-1)?.length ?? 0);
    for (const at of [field, field + 1]) {
      const label = texts[at]?.normalize("NFKC").replace(/(?<=[合小総]) +/g, "") ?? "";
      const isExact = TOTAL.test(label);
      if (!isExact && !(hasGap && TOTAL_OF.test(label))) continue;
      const rest = texts.slice(at + 1).filter((text) => text && text !== "-");
      const amounts = rest.filter((text) => parseNumber(text) || text === "=");
      if (amounts.length > 0 && (amounts.length === rest.length || (isExact && hasGap)))
        throw new FileProblem(line, `this looks like a total, which would count its rows twice. ${FIX}`, {
          footer: true,
        });
    }
    const [first = ""] = texts;
    // A word in place of an id or a date, as in `Average,,6`. A code such as A7 is data.
    const isWord = startsTyped && !looksLikeData(first) && !NULL_WORDS.includes(first) && /^\D+$|\s/.test(first);
    if ((texts.length === 1 && NOTE.test(first)) || (isWord && hasGap))
      this.suspicion = new FileProblem(line, `this last line looks like a note, not like data. ${FIX}`, {
        footer: true,
      });
    const isSum = (text: string, index: number): boolean => {
      const [sum = 0, amount] = [sums[index], amountOf(text)];
      return sum !== 0 && (whole ? Math.abs(amount - sum) < Math.abs(sum) * 1e-9 : amount >= sum && sum > 0);
    };
    if (field > 0 && texts.every((text) => !text || parseNumber(text)) && texts.some(isSum))
      this.suspicion = new FileProblem(line, `this last line looks like the sum of those above it. ${FIX}`, {
        footer: true,
      });
  }

  /** More records have followed that were not shown to it. */
  passOn(): void {
    this.suspicion = undefined;
  }

  end(): void {
    if (this.suspicion) throw this.suspicion;
  }
}
