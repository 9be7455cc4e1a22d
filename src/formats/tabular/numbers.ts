import type { DecimalMark } from "./traits.ts";

/** A number as a person or a report writes it. */
export interface WrittenNumber {
  negative: boolean;
  /** Its sign is a pair of parentheses or a trailing minus, which footnotes and codes have too. */
  oddSign: boolean;
  /** A currency, or `%`. */
  unit: string | undefined;
  /** Its digits, with their separators. */
  body: string;
  /** The decimal marks under which it is a number. With both, it may be two different ones. */
  marks: DecimalMark[];
}

/** Code page 932 has the yen sign in the place of the backslash. */
const SIGNS = "[$€£¥₩₹₽\\\\]|[A-Z]{1,2}\\$";
const CODES = "USD|EUR|GBP|JPY|CHF|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł";
const DECORATED = new RegExp(
  `^(?<sign>[-▲△])?(?<lead>${SIGNS}|(?:${CODES})(?= ))? ?(?<open>\\()?(?<inner>${SIGNS})?(?<minus>-)?` +
    `(?<body>[\\d.,](?:[\\d.,' ]*\\d)?(?:[eE][+-]?\\d+)?) ?(?<trail>[%€$円元]|(?<= )(?:${CODES}))?(?<close>[)-])?$`,
);

/** By decimal mark: digits whose thousands, if they are grouped, are grouped by something else. India groups by twos. */
const BODIES = {
  ".": /^(\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|(?=\.))(\.\d+)?(e[+-]?\d+)?$/i,
  ",": /^(\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?(e[+-]?\d+)?$/i,
};

const LOOKALIKES: Record<string, string> = { "￥": "¥", "−": "-", "’": "'" };

/** Full-width forms and typographic blanks in ASCII. NFKC would also make digits of ① and ². */
export const narrowed = (text: string): string =>
  text
    .replace(/[\uff01-\uff5e]/g, (letter) => String.fromCharCode(letter.charCodeAt(0) - 0xfee0))
    .replace(/[￥−’\u00a0\u202f\u3000]/g, (letter) => LOOKALIKES[letter] ?? " ")
    .trim();

/** Whether a text is a number in its plain spelling that can be no other, as most are. */
export const isPlain = (text: string): boolean => /^-?\d+(?:\.\d\d?|\.\d{4,})?$/.test(text);

export function parseNumber(text: string): WrittenNumber | undefined {
  if (isPlain(text))
    return {
      negative: text[0] === "-",
      oddSign: false,
      unit: undefined,
      body: text.replace("-", ""),
      marks: text.includes(".") ? ["."] : [".", ","],
    };
  const groups = text.length <= 80 ? DECORATED.exec(narrowed(text))?.groups : undefined;
  if (!groups) return undefined;
  const { sign, lead, open, inner, minus, body = "", trail, close } = groups;
  const [signs, units] = [[sign, minus, close].filter(Boolean), [lead, inner, trail].filter(Boolean)];
  if (signs.length > 1 || units.length > 1 || (open === "(") !== (close === ")")) return undefined;
  const unit = units[0]?.replace(/[\\円]/, "¥");
  // Nobody who writes these signs in front writes a decimal comma before three digits.
  const grouped = /^[$£¥₩₹元]$/.test(unit ?? "") && /,\d{3}$/.test(body);
  const marks = (grouped ? (["."] as const) : ([".", ","] as const)).filter((mark) => BODIES[mark].test(body));
  return marks.length > 0 ? { negative: signs.length > 0, oddSign: close !== undefined, unit, body, marks } : undefined;
}

/** It is one number with a decimal point and another with a decimal comma, as `2.500` is. */
export const isAmbiguous = ({ marks, body }: WrittenNumber): boolean => marks.length > 1 && /[.,]/.test(body);

function hundredth(digits: string): string {
  const [whole = "", fraction = ""] = digits.split(".");
  const padded = whole.padStart(3, "0");
  return `${padded.slice(0, -2).replace(/^0+(?=\d)/, "")}.${padded.slice(-2)}${fraction}`;
}

/** The number in its plain spelling. A percentage is a fraction, as it is in a workbook. */
export function plainNumber({ negative, unit, body }: WrittenNumber, mark: DecimalMark): string {
  const digits = body.replace(/[.,' ]/g, (each) => (each === mark ? "." : "")).replace(/^\./, "0.");
  return (negative ? "-" : "") + (unit === "%" ? digits.replace(/^[\d.]+/, hundredth) : digits);
}
