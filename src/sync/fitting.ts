import type { MappedColumn } from "../engines/source.ts";
import { digitsNeeded } from "../formats/encode-numbers.ts";
import { Misfit } from "../formats/misfit.ts";
import { whyText, widerFor } from "../formats/tabular/inference.ts";
import type { ColumnType } from "../model/types.ts";

/** For a column whose type was guessed from some of its values, a type that also holds the one that did not fit. */
export function widerGuess({ column, row }: Misfit): ColumnType | undefined {
  return (column as MappedColumn).inferred ? widerFor(column.type, row[column.name] ?? "") : undefined;
}

/**
 * A source's unlimited decimal has no twin in a warehouse whose decimals have a fixed number of digits. Such a
 * column starts with a default scale. When a value does not fit, the load is tried again with a scale that suits.
 * A column of a file widens in the same way.
 */
export class Fitting {
  private readonly needs = new Map<string, { whole: number; fraction: number }>();

  /** By column whose type is a guess, the wider one that its values have called for. */
  readonly widened = new Map<string, ColumnType>();

  /** By column that has been widened to text, the file and line of the value that called for it. */
  readonly whyText = new Map<string, string>();

  /** `type` with a scale that suits the values seen. It drops below the present one only where `empty` allows. */
  fit(column: string, type: ColumnType, empty: boolean): ColumnType {
    const need = this.needs.get(column);
    if (!need) return type;
    const [precision, scale] = [type.precision as number, type.scale as number];
    // Steps of four digits save reading the table again for each further digit.
    const wanted = need.fraction > scale ? Math.ceil(need.fraction / 4) * 4 : scale;
    return { ...type, scale: Math.max(Math.min(wanted, precision - need.whole), empty ? 0 : scale) };
  }

  private learnType(misfit: Misfit): boolean {
    const wider = widerGuess(misfit);
    if (!wider || this.widened.get(misfit.column.name)?.kind === wider.kind) return false;
    this.widened.set(misfit.column.name, wider);
    if (wider.kind === "text" && misfit.place)
      this.whyText.set(misfit.column.name, whyText(misfit.place, misfit.column.type));
    return true;
  }

  /** Whether the error taught something that makes another try worthwhile. */
  private learnScale(error: Misfit): boolean {
    if (!error.column.type.fitted || error.refused) return false;
    const { name, type } = error.column;
    const digits = digitsNeeded(error.row[name] ?? "");
    if (!digits) return false;
    const known = this.needs.get(name) ?? { whole: 0, fraction: 0 };
    const need = { whole: Math.max(known.whole, digits.whole), fraction: Math.max(known.fraction, digits.fraction) };
    this.needs.set(name, need);
    const news = need.whole > known.whole || need.fraction > known.fraction;
    return news && need.whole + need.fraction <= (type.precision as number);
  }

  async until<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof Misfit && (this.learnScale(error) || this.learnType(error)))) throw error;
      }
    }
  }
}
