import { finished } from "node:stream/promises";
import { promisify } from "node:util";
import readWorkbook from "read-excel-file/node";
import yauzl from "yauzl";
import { messageOf } from "../../errors.ts";
import { findNamed, suggest } from "../../model/names.ts";
import { BARE, type Cell, Cells, FileProblem, QUOTED, type Records } from "./cells.ts";

/** A workbook is read into memory. This is about a million rows of a dozen columns. */
const MAX_UNPACKED_BYTES = 500e6;

/** Refuses by the sizes that the archive states, then has each entry prove that it is no larger. */
async function checkSize(path: string): Promise<void> {
  const archive = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(path, { autoClose: false });
  try {
    const entries: yauzl.Entry[] = [];
    await new Promise((resolve, reject) =>
      archive
        .on("entry", (entry) => entries.push(entry))
        .on("end", resolve)
        .on("error", reject),
    );
    if (entries.reduce((sum, entry) => sum + entry.uncompressedSize, 0) > MAX_UNPACKED_BYTES) {
      throw new FileProblem(
        undefined,
        `unpacked, it is larger than the limit of ${MAX_UNPACKED_BYTES / 1e6} MB. Save it as CSV.`,
      );
    }
    for (const entry of entries)
      await finished(
        (await promisify<yauzl.Entry, NodeJS.ReadableStream>(archive.openReadStream.bind(archive))(entry)).resume(),
      );
  } finally {
    archive.close();
  }
}

function cellOf(value: unknown): Cell | undefined {
  if (value === null) return undefined;
  if (!(value instanceof Date)) return { text: String(value), mark: typeof value === "string" ? QUOTED : BARE };
  // A time is a fraction of a day there, which comes out a millisecond short as often as not.
  const ms = Math.abs(+value - Math.round(+value / 1000) * 1000) <= 1 ? Math.round(+value / 1000) * 1000 : +value;
  const text = new Date(ms)
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z$/, "");
  return { text: text.replace(/^1899-12-3[01] | 00:00:00$/, ""), mark: BARE };
}

/** The rows of the sheet called `name`, or of the only one that has any. */
export async function xlsxRecords(path: string, name: string | undefined): Promise<Records> {
  const sheets = await checkSize(path)
    .then(() =>
      readWorkbook(path, { trim: false, parseNumber: (text) => (/^-?\d+$/.test(text) ? BigInt(text) : Number(text)) }),
    )
    .catch((error) => {
      if (error instanceof FileProblem) throw error;
      throw new FileProblem(
        undefined,
        `it is not a whole xlsx workbook (${messageOf(error)}). Save it again as xlsx, without a password.`,
      );
    });
  const used = sheets.filter(({ data }) => data.length > 0);
  const sheet = name === undefined ? used[0] : findNamed(sheets, name, (each) => each.sheet);
  if (name === undefined ? used.length > 1 : !sheet) {
    const problem = name === undefined ? "it has several sheets. Set `sheet`." : `it has no sheet "${name}".`;
    throw new FileProblem(
      undefined,
      problem +
        suggest(
          name ?? "\0",
          used.map((each) => each.sheet),
        ),
    );
  }
  return async function* (take) {
    const cells = new Cells();
    for (const [index, row] of (sheet?.data ?? []).entries()) {
      take(cells.fill(row.map(cellOf), index + 1));
      if (index % 1000 === 999) yield;
    }
  };
}
