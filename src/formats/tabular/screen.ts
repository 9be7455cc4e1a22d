import { looseName } from "../../model/names.ts";
import { isDigit } from "../bytes.ts";
import { Cells, FileProblem, type SampleRow, sampleOf } from "./cells.ts";
import { findTotal, MENTIONS_TOTAL, type TotalsPlan, totalsPlan } from "./totals.ts";

/** What tells a file's data from the other records below its header. It is plain data, for other threads. */
export interface ScreenPlan {
  /** The header and the titles above it. Joined files and paged reports repeat them. */
  repeated: string[][];
  /** Undefined under `footer: 0`, which says that every row is data. */
  totals: TotalsPlan | undefined;
  /** Totals and notes are left out, as `footer: auto` says. Otherwise they are errors. */
  dropsTotals: boolean;
}

const loose = (text: string): string => looseName(text.replace(/^\uFEFF/, "").replace(/^"(.*)"$/, "$1"));

const HASHES = 1 << 14;

/** A hash of the up to three bytes from `at` on, in any letter case. */
function hashAt(data: Buffer, at: number, end: number): number {
  const second = at + 1 < end ? (data[at + 1] as number) | 0x20 : 0;
  const third = at + 2 < end ? (data[at + 2] as number) | 0x20 : 0;
  return (((data[at] as number) | 0x20) * 4489 + second * 67 + third) & (HASHES - 1);
}

/** How the labels of totals start and end, so that few rows need a closer look. */
const STARTS = [
  "tot",
  "sub",
  "sum",
  "gra",
  "ges",
  "zwi",
  "all",
  "ove",
  "全",
  "合",
  "小",
  "総",
  "【",
  "***",
  "===",
  "---",
];
const ENDS = ["tal", "als", "al:", "al*", "al)", "mme", "amt", "計", "计", "계"];

/** What a hash may be that of. */
const [LABEL_START, LABEL_END, NAME] = [1, 2, 4];

export function screenPlan(
  above: readonly SampleRow[],
  rows: readonly SampleRow[],
  whole: boolean,
  footer: number | "auto" | undefined,
): ScreenPlan {
  return {
    repeated: above.map(({ cells }) => cells.map(({ text }) => text)),
    totals: footer === 0 ? undefined : totalsPlan(rows, whole),
    dropsTotals: footer === "auto",
  };
}

const AUTO_FIX = "Set `footer: auto` to leave out totals and notes, or `footer: 0` if every row is data.";
const COUNT_FIX =
  "Set `footer` to the number of such lines at the end, or remove them. `footer: 0` says that every row is data.";

/** More titles or notes in a row than this are data. */
const MOST_HELD = 100;

interface ScreenOutput {
  /** Takes each record that is data. */
  write(cells: Cells): void;
  notify(subject: string, line: number, message: string): void;
}

/** Finds the records that are no data. A repeated header is left out, and a total or a note is an error or left out. */
export class Screen {
  private readonly plan: ScreenPlan;
  private readonly output: ScreenOutput;
  /** In loose spelling. */
  private readonly repeated: string[][];
  private readonly hashes = new Uint8Array(HASHES);
  /** What is wrong with the last record, if it is the file's last too. */
  private suspicion: FileProblem | undefined;
  /** These are data unless the header follows them, or for those that are no titles, the file's end. */
  private readonly held: { row: SampleRow; isTitle: boolean }[] = [];

  constructor(plan: ScreenPlan, output: ScreenOutput) {
    [this.plan, this.output] = [plan, output];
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

  /** What the last records are depends on those that follow. */
  get isUndecided(): boolean {
    return this.held.length > 0 || this.suspicion !== undefined;
  }

  /** Whether the caller is to write a record. Any that were held back before it have then been written. */
  passes(cells: Cells): boolean {
    if (this.catches(cells)) return false;
    if (this.held.length > 0) this.release(this.held.splice(0));
    return true;
  }

  private release(held: Screen["held"]): void {
    for (const { row } of held) this.output.write(new Cells().fill(row.cells, row.line));
  }

  private hold(cells: Cells, isTitle: boolean): boolean {
    const row = sampleOf(cells);
    // As text, bytes that are not in the encoding would no longer be refused.
    if (this.held.length === MOST_HELD || row.cells.some(({ text }) => text.includes("\uFFFD"))) return false;
    this.held.push({ row, isTitle });
    return true;
  }

  /** This is asked of every record, so the usual answer takes a few bytes. */
  private catches(cells: Cells): boolean {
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
    const { totals } = this.plan;
    const mayBeFooter =
      totals !== undefined &&
      (filled === 0 ||
        (field === 0 ? totals.startsTyped && !isDigit(data[start]) : totals.startsFilled && totals.sums.length > 0));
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
    const mayBeTotal = mayBeFooter || isLabel(first, field) || isLabel(second, field + 1);
    if (!mayBeTotal && (first & NAME) === 0) return false;
    const texts = Array.from({ length: filled + 1 }, (_, index) => cells.text(index).trim());
    const repeat = first & NAME ? this.repeats(texts, cells.line) : undefined;
    if (repeat === "title") return this.hold(cells, true);
    if (!repeat) return mayBeTotal && this.catchesTotal(texts, cells);
    this.held.length = 0;
    this.output.notify("\0header", cells.line, "the header stands here again, and is left out.");
    return true;
  }

  private repeats(texts: readonly string[], line: number): "header" | "title" | undefined {
    const { repeated } = this;
    const first = loose(texts.find(Boolean) ?? "");
    if (!repeated.some((names) => names.includes(first))) return undefined;
    const own = texts.map(loose);
    const joined = (names: readonly string[]): string => names.join("\0").replace(/\0+$/, "");
    const at = repeated.findLastIndex((names) => joined(names) === joined(own));
    if (at >= 0) return at === repeated.length - 1 ? "header" : "title";
    const sorted = (names: readonly string[]): string => joined(names.filter(Boolean).sort());
    if (sorted(repeated.at(-1) ?? []) !== sorted(own)) return undefined;
    throw new FileProblem(
      line,
      "the header stands here again, with its columns in another order. Split the file here.",
    );
  }

  private catchesTotal(texts: readonly string[], cells: Cells): boolean {
    const { totals, dropsTotals, repeated } = this.plan;
    const found = totals && findTotal(totals, texts, Math.max(cells.count, repeated.at(-1)?.length ?? 0));
    if (!found) return false;
    const { problem, onlyAtEnd, evidence } = found;
    if (dropsTotals && evidence !== "possible") {
      if (evidence === "named") this.output.notify("\0total", cells.line, "this is taken for a total, and left out.");
      return !onlyAtEnd || this.hold(cells, false);
    }
    const fix = evidence === "possible" ? COUNT_FIX : AUTO_FIX;
    const error = new FileProblem(
      cells.line,
      `${problem} ${fix}`,
      evidence === "proved" ? { footer: true } : undefined,
    );
    if (!onlyAtEnd) throw error;
    this.suspicion = error;
    return false;
  }

  end(): void {
    if (this.suspicion) throw this.suspicion;
    this.release(this.held.filter(({ isTitle }) => isTitle));
  }
}
