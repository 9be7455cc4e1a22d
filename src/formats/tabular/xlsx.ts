import { posix } from "node:path";
import { findNamed, suggest } from "../../model/names.ts";
import { Cells, FileProblem, type Records } from "./cells.ts";
import { Archive, damaged } from "./xlsx-archive.ts";
import { type Shown, type Styles, shownBy, unescaped } from "./xlsx-cells.ts";
import { SharedStrings, type SheetRow, sheetRows } from "./xlsx-sheet.ts";

interface Sheet {
  name: string;
  path: string;
  hidden: boolean;
}

/** The documents that the one at `path` refers to. The archive's own are those of "". */
async function linksOf(archive: Archive, path: string): Promise<{ id?: string; kind: string; path: string }[]> {
  const folder = posix.dirname(path);
  const links = await archive.elements(posix.join(folder, "_rels", `${posix.basename(path)}.rels`), "Relationship");
  return links.map(([, { Id, Type = "", Target = "" }]) => ({
    id: Id,
    kind: posix.basename(Type),
    path: posix.resolve("/", folder, Target).slice(1),
  }));
}

async function shownByStyle(archive: Archive, path: string): Promise<Shown[]> {
  const codes = new Map<string | undefined, string | undefined>();
  const shown: Shown[] = [];
  let section = "";
  // Named styles and conditional formats hold elements of the same names.
  const sections = ["numFmts", "cellStyleXfs", "cellXfs", "dxfs"];
  for (const [name, { numFmtId, formatCode }] of await archive.elements(path, ...sections, "numFmt", "xf")) {
    if (sections.includes(name)) section = name;
    else if (section === "numFmts") codes.set(numFmtId, formatCode);
    else if (section === "cellXfs") shown.push(shownBy(Number(numFmtId), codes.get(numFmtId)));
  }
  return shown;
}

async function contentsOf(archive: Archive): Promise<{ sheets: Sheet[]; styles: Styles; strings: SharedStrings }> {
  const workbook = (await linksOf(archive, "")).find(({ kind }) => kind === "officeDocument")?.path ?? "its workbook";
  const links = await linksOf(archive, workbook);
  const pathOf = (kind: string): string | undefined => links.find((link) => link.kind === kind)?.path;
  const elements = await archive.elements(workbook, "sheet", "workbookPr");
  const sheets = elements
    .filter(([tag]) => tag === "sheet")
    .map(([, { name = "", id, state = "visible" }]) => ({
      hidden: state !== "visible",
      name: unescaped(name),
      path: links.find((link) => link.id === id)?.path ?? `the sheet ${name}`,
    }));
  if (sheets.length === 0) throw damaged("it lists no sheet");
  const stylesPath = pathOf("styles");
  const styles = {
    shown: stylesPath ? await shownByStyle(archive, stylesPath) : [],
    from1904: elements.some(([, { date1904 }]) => date1904 === "1" || date1904 === "true"),
  };
  return { sheets, styles, strings: new SharedStrings(archive, pathOf("sharedStrings")) };
}

/** The sheet called `name`, or the only visible one that has any rows. */
async function chooseSheet(
  sheets: readonly Sheet[],
  name: string | undefined,
  hasRows: (sheet: Sheet) => Promise<boolean>,
): Promise<Sheet | undefined> {
  const named = name === undefined ? undefined : findNamed(sheets, name, (each) => each.name);
  if (named) return named;
  const used: Sheet[] = [];
  for (const sheet of sheets) if ((name !== undefined || !sheet.hidden) && (await hasRows(sheet))) used.push(sheet);
  if (name === undefined && used.length <= 1) return used[0];
  const problem = name === undefined ? "it has several sheets. Set `sheet`." : `it has no sheet "${name}".`;
  const names = used.map((each) => each.name);
  throw new FileProblem(
    undefined,
    problem + suggest(name ?? "\0", names),
    name === undefined ? { sheets: names } : undefined,
  );
}

/** The rows of one sheet. It is read as a stream: the libraries that know every kind of date hold it in memory. */
export function xlsxRecords(path: string, name: string | undefined, footer = 0): Records {
  return async function* (take) {
    const archive = await Archive.open(path).catch((error) => Promise.reject(damaged(error)));
    let contents: Awaited<ReturnType<typeof contentsOf>> | undefined;
    try {
      contents = await contentsOf(archive);
      const { sheets, styles, strings } = contents;
      const sheet = await chooseSheet(sheets, name, async ({ path }) => {
        for await (const rows of sheetRows(archive, path, styles, strings)) for (const _ of rows) return true;
        return false;
      });
      const cells = new Cells();
      // A row is known not to be of the footer only once one far enough below it has come.
      const held: SheetRow[] = [];
      for await (const rows of sheet ? sheetRows(archive, sheet.path, styles, strings) : []) {
        for (const row of rows) {
          held.push(row);
          for (let [first] = held; first && first.line <= row.line - footer; [first] = held) {
            held.shift();
            take(cells.fill(first.cells, first.line));
          }
        }
        yield;
      }
    } finally {
      await contents?.strings.close();
      archive.close();
    }
  };
}
