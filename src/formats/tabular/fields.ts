import { looseName } from "../../model/names.ts";
import { type ColumnType, commonType } from "../../model/types.ts";
import { ABSENT, BARE, type Cell, NESTED, QUOTED, type SampleRow, STRING } from "./cells.ts";
import { inferType, isNumeric } from "./inference.ts";
import { isPlain } from "./numbers.ts";
import {
  dateReader,
  findSpellings,
  NULL_WORDS,
  numberReader,
  type Spelling,
  type SpellingOptions,
} from "./spelling.ts";
import type { Conventions, FileTraits } from "./traits.ts";

export interface Field {
  name: string;
  /** Undefined where the sample has no value. */
  type: ColumnType | undefined;
  /** The file states the type. */
  declared: boolean;
  spelling: Spelling;
  /** Where it is text for the sake of a few values: the line of the first, and the type of the others. */
  exception?: { line: number; type: ColumnType };
  /** For a folder's `key=value`: the value of every row. */
  constant?: string;
}

export interface Sample {
  rows: readonly SampleRow[];
  commaSeparated: boolean;
  /** A bare value is the format's own number or date, which no convention applies to. */
  native: boolean;
}

export interface Fields {
  /** Undefined for a field with no name and no values. */
  fields: (Field | undefined)[];
  proved: FileTraits;
  /** What other files prove can change how this one is read. */
  dependent: boolean;
}

interface Value extends Cell {
  line: number;
}

function exceptionIn(values: readonly Value[]): Field["exception"] {
  const types = values.map((value) => inferType([value]) as ColumnType);
  const usual = types.filter(({ kind }) => kind !== "text");
  const [type] = usual;
  if (!type || usual.length * 2 < values.length) return undefined;
  const at = types.findIndex(
    (each) => each.kind === "text" || !(commonType(each, type) || (isNumeric(each) && isNumeric(type))),
  );
  return at < 0 ? undefined : { line: (values[at] as Value).line, type };
}

/** For a column with no value in the sample. As text, a later 2.500 would be spooled as it is and then loaded as 2.5. */
function typeProved({ decimalMark, dateOrder }: Conventions = {}): ColumnType | undefined {
  if (decimalMark) return { kind: "decimal" };
  return dateOrder && { kind: "date" };
}

/** The type and the spelling of each of a file's fields, from its first records. */
export function findFields(names: readonly (string | undefined)[], sample: Sample, options: SpellingOptions): Fields {
  const nulls = new Set(options.nulls ?? NULL_WORDS);
  const written = names.map((_, field) =>
    sample.rows.flatMap(({ cells, line }): Value[] => {
      const { text = "", mark = ABSENT } = cells[field] ?? {};
      return text.trim() && mark < ABSENT ? [{ text: text.trim(), mark, line }] : [];
    }),
  );
  const columns = written.map((values) => values.filter(({ text }) => !nulls.has(text)));
  const isSpelled = ({ mark }: Cell): boolean => mark !== NESTED && !(sample.native && mark === BARE);
  const spelled = findSpellings(
    columns.map((values, field) => ({
      name: names[field] ?? "",
      values: values.filter(isSpelled).map(({ text }) => text),
    })),
    options,
    sample.commaSeparated,
  );
  const nullWords = new Set<string>();
  const fields = spelled.map(({ spelling, kind }, field): Field | undefined => {
    const name = names[field];
    const respell = kind && (kind === "date" ? dateReader(spelling) : numberReader(spelling, false));
    const values = (columns[field] as Value[]).map((value) => {
      if (kind === "number" ? isPlain(value.text) : /^\d{4}-[^m]*$/i.test(value.text) && !options.date_format)
        return value;
      // A JSON string is never a number, however it is spelled.
      if (!respell || !isSpelled(value) || (kind === "number" && value.mark === STRING)) return value;
      const plain = respell(value.text);
      return { ...value, text: typeof plain === "string" ? plain : plain.guess };
    });
    const type = inferType(values) ?? typeProved(options.traits?.columns?.[looseName(name ?? "")]);
    const isText = type?.kind === "text";
    // NA is also Namibia, whatever it is in another column.
    for (const { text, mark } of type && !isText && !options.nulls ? (written[field] as Value[]) : [])
      if (mark <= QUOTED && nulls.has(text) && /null|#/i.test(text)) nullWords.add(text);
    const mayBeTyped =
      isText && values.filter(({ text }) => /^-?\d|^(true|false)$/i.test(text)).length * 2 >= values.length;
    return name === undefined
      ? undefined
      : { name, type, declared: false, spelling, exception: mayBeTyped ? exceptionIn(values) : undefined };
  });
  // A column of text proves nothing: 1.5 may be a version there.
  const proofs = fields.flatMap((each, field) =>
    each ? [[looseName(each.name), each.type?.kind === "text" ? {} : spelled[field]?.proved]] : [],
  );
  return {
    fields,
    proved: {
      columns: Object.fromEntries(proofs),
      nullWords: [...nullWords],
      commaSeparated: spelled.some(({ proved }) => proved.decimalMark) ? [sample.commaSeparated] : [],
    },
    dependent: spelled.some(({ dependent }) => dependent),
  };
}
