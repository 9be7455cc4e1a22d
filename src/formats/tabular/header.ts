import { looseName } from "../../model/names.ts";
import { FileProblem, type SampleRow } from "./cells.ts";

export interface Header {
  /** By field. Undefined for one that has neither a name nor values. */
  names: (string | undefined)[];
  /** The records up to this line are no data. */
  line: number;
}

export const isBlank = ({ cells }: SampleRow): boolean => cells.every(({ text }) => !text.trim());

const filled = ({ cells }: SampleRow): number => cells.filter(({ text }) => text.trim()).length;

const looksLikeData = (text: string): boolean => /^\s*-?\d[\d.,:/ T-]*$/.test(text);

export function requireDistinct(names: readonly (string | undefined)[], line: number | undefined): void {
  const seen = new Map<string, string>();
  for (const name of names.filter((each) => each !== undefined)) {
    const other = seen.get(looseName(name));
    if (other)
      throw new FileProblem(
        line,
        `the columns "${other}" and "${name}" have the same name but for case and spacing. Rename one in the file.`,
      );
    seen.set(looseName(name), name);
  }
}

/**
 * Finds the header among a file's first records. A title above it is a record with one or two cells, and at most
 * half as many as the table has. With `skip`, the header is simply the first record after that many lines.
 */
export function findHeader(sample: readonly SampleRow[], skip: number | undefined): Header | undefined {
  const rows = sample.filter(
    (row) => row.line > (skip ?? 0) && !isBlank(row) && !(row.line === 1 && /^sep=.?$/.test(row.cells[0]?.text ?? "")),
  );
  const widths = rows
    .slice(0, 100)
    .map(filled)
    .sort((a, b) => b - a);
  // The widest record alone could be a ragged one.
  const width = widths[widths.length > 2 ? 1 : 0] ?? 0;
  const index = skip === undefined ? rows.findIndex((row) => filled(row) > Math.min(2, width / 2)) : 0;
  const header = rows[index];
  if (!header) return undefined;
  const texts = header.cells.map(({ text }) => text.trim());
  const fix = `Set \`skip\` to the number of lines above the header (${header.line - 1} if this is it).`;
  const numbers = texts.filter(looksLikeData).length;
  if (skip === undefined && numbers > 0 && (index > 0 || numbers * 2 >= filled(header))) {
    throw new FileProblem(
      header.line,
      `this should be the header, but it looks like data. ${fix} A file with no header needs one added.`,
    );
  }
  const names = texts.map((text, field) => {
    if (text) return text;
    if (!rows.slice(index + 1).some(({ cells }) => cells[field]?.text.trim())) return undefined;
    // A first column with no name is a row index, as R and pandas write one.
    if (skip === undefined && field > 0)
      throw new FileProblem(header.line, `this should be the header, but field ${field + 1} has no name. ${fix}`);
    return `column_${field + 1}`;
  });
  requireDistinct(names, header.line);
  return { names, line: header.line };
}
