import { KakehiError } from "../../errors.ts";
import type { MysqlTable } from "./catalog.ts";
import type { Link } from "./connections.ts";

const [PAST_PACKET, CUT_BY_GROUP_CONCAT, CANNOT_CONVERT, RECURSION_LIMIT] = ["1301", "1260", "1977", "1931"];

/** On a statement's wording or its plan. */
const HARMLESS =
  /deprecated|currently an alias|implies the character set|\bhint\b|range_optimizer_max_mem_size|Cannot use \w+ access on index/i;

/** It arrives as NULL in any case. */
const ZERO_DATE = /value: '0000-00-00[ 0:.]*'/;

const FIXES: Record<string, string> = {
  [PAST_PACKET]: "Raise max_allowed_packet on the server, or select the value without that function.",
  [CUT_BY_GROUP_CONCAT]: "Join fewer values into one.",
  [CANNOT_CONVERT]: "Correct the value in the source, or set its column's type to bytes under `columns`.",
  [RECURSION_LIMIT]: "Raise max_recursive_iterations on the server.",
};

const REWRITE = "Correct the value in the source, or write the `query`, `where` or view so that it gives no warning.";

/** The value may be from a column that is excluded. */
const withoutValue = (message: string): string =>
  message.replace(/(: |string |value )('.*'(?= for column)|'.*'(?= at row)|'.*')/s, "$1'…'").replace(/\.$/, "");

/** Fails where one of the `count` warnings of the last statement may mean a value that was changed or lost. */
export async function refuseWarnings(link: Link, table: MysqlTable, count: number): Promise<void> {
  const listed = (await link.rows("SHOW WARNINGS")) as [level: string, code: string, message: string][];
  // A table's own characters are checked by `losslessSql`, whose error names the row.
  const grave = listed.find(
    ([level, code, message]) =>
      level !== "Note" &&
      !HARMLESS.test(withoutValue(message)) &&
      !ZERO_DATE.test(message) &&
      !(table.plain && code === CANNOT_CONVERT),
  );
  if (grave) {
    const [, code, message] = grave;
    throw new KakehiError(
      "data",
      `the source warns that it changed or lost a value of ${table.label}: ${withoutValue(message)}. ${FIXES[code] ?? REWRITE}`,
    );
  }
  if (listed.length < count) {
    const first = listed[0] ? ` The first is: ${withoutValue(listed[0][2])}.` : "";
    throw new KakehiError(
      "data",
      `the source gives more warnings on ${table.label} than its max_error_count lets it show, and one may be of a lost value.${first} ${REWRITE}`,
    );
  }
}
