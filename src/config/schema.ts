import * as z from "zod";
import { encodingLabel } from "../formats/tabular/text.ts";
import { isCron } from "../model/cron.ts";
import { parseDuration } from "../model/durations.ts";
import { parseType, TYPE_NAMES } from "../model/types.ts";

/** Text that `read` turns into a value, or refuses with `expected`. */
function spelled<T>(read: (text: string) => T | undefined, expected: string) {
  return z.union([z.string(), z.number()], `expected ${expected}`).transform((input, context) => {
    const value = read(String(input).trim());
    if (value === undefined) context.addIssue({ code: "custom", message: `expected ${expected}, not "${input}"` });
    return value as T;
  });
}

function readTimezone(text: string): string | undefined {
  try {
    return text === "UTC" ? text : new Intl.DateTimeFormat("en", { timeZone: text }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

function readShare(text: string): number | undefined {
  const percent = Number(/^(\d+(?:\.\d+)?) *%$/.exec(text)?.[1]);
  return percent <= 100 ? percent / 100 : undefined;
}

/** `02:00`, `:15` for an hour, `5 02:00` for a month. */
function readTime(text: string): { day: number; hour: number; minute: number } | undefined {
  const match = /^(?:(\d{1,2}) +)?(\d{0,2}):(\d\d)(?::00)?$/.exec(text);
  const time = { day: Number(match?.[1] ?? 1), hour: Number(match?.[2]), minute: Number(match?.[3]) };
  return time.day >= 1 && time.day <= 28 && time.hour < 24 && time.minute < 60 ? time : undefined;
}

/** One of `values`, in any letter case. */
function choice<const T extends string>(...values: [T, ...T[]]) {
  return z.preprocess<unknown, z.ZodEnum<{ [K in T]: K }>, T>(
    (input) => (typeof input === "string" ? input.trim().toLowerCase() : input),
    z.enum(values, `expected one of ${values.join(", ")}`) as z.ZodEnum<{ [K in T]: K }>,
  );
}

const readCount = (text: string): number | undefined => (/^\d{1,15}$/.test(text) ? Number(text) : undefined);

const text = z.string("expected text").min(1, "expected text, but it is empty");
const list = z.union([text.transform((item) => [item]), z.array(text).min(1)], "expected a name or a list of names");
const count = spelled((input) => readCount(input) || undefined, "a whole number from 1 up");
const duration = spelled(parseDuration, 'a length of time such as "10 minutes" or "13 months"');
const timezone = spelled(readTimezone, 'a time zone such as "Asia/Tokyo"');
const columnType = spelled(parseType, `a type (${TYPE_NAMES.join(", ")}, or decimal(20,6))`);

const commonOptions = {
  source: text.describe("Which of `sources` holds the table."),
  from: text.describe("The source table or view. Default: this table's name."),
  query: text.describe("A SELECT to read instead of a table."),
  where: text.describe("A filter in the source's SQL."),
  key: list.describe("The columns that identify a row. Default: the source's primary key."),
  include_columns: list.describe("Names or globs of the only columns to read."),
  exclude_columns: list.describe("Names or globs of columns that never leave the source."),
  columns: z
    .record(
      z.string(),
      z.union([
        columnType.transform((type) => ({ type, name: undefined })),
        z.strictObject({ type: columnType.optional(), name: text.optional() }),
      ]),
    )
    .describe("A type, or { type, name }, by source column."),
  new_columns: choice("add", "ignore", "fail").describe("What to do with a new source column. Default: add."),
  distkey: text.describe("Redshift: the column to spread rows by. Default: the key, where it is one column."),
  sortkey: list.describe("Redshift: the columns to sort rows by. Default: the cursor, else the key."),
  tags: list.describe("For --select tag:NAME."),
  fresh_within: duration.describe("How long after its last sync the table counts as stale."),
  after: list.describe("SQL to run in the warehouse after a load that changed the table."),
};

const schedule = spelled(
  (input) => (/^never$/i.test(input) || isCron(input) ? input.toLowerCase() : undefined),
  'a cron such as "*/15 * * * *" (minute, hour, day, month, weekday), or never',
).describe("When `serve` syncs the table. Default: daily, at midnight.");

const max_shrink = spelled(readShare, 'a share such as "50%"').describe(
  "A load that would remove more than this share of the rows is refused. Default: 50%.",
);

const incrementalOptions = {
  max_shrink,
  schedule,
  cursor: list.describe("Last-updated columns. A row is read when any of them has moved."),
  append_only: z.boolean("expected true or false").describe("Rows never change, so the table needs no key."),
  lookback: spelled(
    (input) => readCount(input) ?? parseDuration(input),
    'a length of time such as "10 minutes", or a count for an integer cursor',
  ).describe("How far behind the saved cursor a run starts. Default: 10 minutes, or 1000."),
  reconcile: spelled(
    (input) => (/^(auto|always|never)$/i.test(input) || isCron(input) ? input.toLowerCase() : undefined),
    'auto, always, never or a cron such as "0 3 * * *"',
  ).describe("When to compare the whole table with its source. Default: auto."),
  deletes: choice("archive", "drop", "ignore").describe("What to do with rows that left the source."),
};

const snapshotOptions = {
  every: choice("hour", "day", "month").describe("The length of a slot. Default: day."),
  at: spelled(readTime, 'a time such as "02:00" (hourly ":15"; monthly "5 02:00", up to day 28)').describe(
    "When in each period the capture is due. Default: its start.",
  ),
  window: duration.describe("How long after `at` a capture still counts."),
  label: choice("current", "previous").describe("Which period a capture is filed under. Default: current."),
  layout: choice("series", "delta").describe("A table per slot, or a baseline and its changes. Default: series."),
};

function readEncoding(name: string): string | undefined {
  try {
    return new TextDecoder(encodingLabel(name)).encoding;
  } catch {
    return undefined;
  }
}

/** One character, or `none`. */
const characterOrNone = z
  .union([z.string(), z.literal(false)], "expected one character, or none")
  .transform((input) => (!input || /^none$/i.test(input) ? "none" : input))
  .pipe(z.string().regex(/^([!-~]|none)$/, "expected one character, or none"));

const word = z.union([z.string(), z.number().transform(String)], 'expected a word. Put quotes around "NULL"');

const fileOptions = {
  encoding: spelled(readEncoding, "an encoding such as shift_jis, windows-1252 or utf-16le").describe(
    "Files: default UTF-8.",
  ),
  delimiter: z
    .string()
    .transform((input) => input.replace(/^(tab|\\t)$/i, "\t"))
    .pipe(z.string().regex(/^[\t !#-~]$/, 'expected one character such as ";", or tab'))
    .describe("Files: what separates the fields. Default: found from the file."),
  skip: spelled(readCount, "a number of lines").describe(
    "Files: the lines above the header. Default: found from the file.",
  ),
  date_format: text.describe("Files: how dates are written, such as DD/MM/YYYY, where that is ambiguous."),
  decimal_mark: choice(".", ",").describe("Files: what stands before a number's fraction, where that is ambiguous."),
  sheet: text.describe("Files: which sheet of a workbook to read."),
  header: z
    .union([z.boolean(), z.array(word.pipe(text)).min(1)], "expected true, false or a list of names")
    .describe("Files: false, or the columns' names, where a file has no header. true: it has one, whatever it says."),
  footer: spelled(
    (input) => (/^auto$/i.test(input) ? ("auto" as const) : readCount(input)),
    "auto, or a number of lines",
  ).describe(
    "Files: auto leaves out totals and notes. A number drops that many lines at the end, and 0 says that every row is data.",
  ),
  nulls: z
    .union([word.transform((item) => [item]), z.array(word)], 'expected a list of words, such as ["NULL", "-"]')
    .describe("Files: the words that stand for NULL. Default: the usual ones, among numbers and dates."),
  quote: characterOrNone.describe("Files: what stands around a field, or none. Default: found from the file."),
  escape: characterOrNone.describe(
    "Files: what stands before a special character, or none. Default: found from the file.",
  ),
  format: choice("csv", "tsv", "jsonl", "json", "parquet", "xlsx").describe("Files: default by content and extension."),
  equal_files: choice("once", "each").describe(
    "Files: whether files with the same content and unrelated names both count.",
  ),
};

export const FILE_OPTIONS = Object.keys(fileOptions);

/** The options that make no sense for files, which have no SQL and no cursor. */
export const DATABASE_OPTIONS = ["query", "where", "cursor", "lookback"];

const rowRetention = z.strictObject({ column: text, for: duration });
const slotRetention = z.strictObject({ hourly: count, daily: count, monthly: count }).partial();

/** The options that each mode takes, beside `retention`, whose two forms tell the modes apart. */
export const MODE_OPTIONS = {
  replace: Object.keys({ ...commonOptions, max_shrink, schedule }),
  incremental: Object.keys({ ...commonOptions, ...incrementalOptions }),
  snapshot: Object.keys({ ...commonOptions, ...snapshotOptions }),
};

const tableOptions = z
  .strictObject({
    mode: choice("replace", "incremental", "snapshot").describe("How the table is kept in step."),
    ...commonOptions,
    ...incrementalOptions,
    ...snapshotOptions,
    ...fileOptions,
    retention: z
      .union([rowRetention, slotRetention])
      .describe("Incremental: { column, for }. Snapshot: how many { hourly, daily, monthly } slots to keep."),
  })
  .partial();

const tlsMode = choice("verify-full", "verify-ca", "require", "disable");

const serverOptions = {
  max_connections: count.optional().describe("The most connections that kakehi opens at once."),
  stall_timeout: duration
    .optional()
    .describe("After how long a silence a connection is cut, if the server is not at work on it. Default: 1 minute."),
  tls: z
    .union([
      z.boolean().transform((on) => ({ mode: on ? ("verify-full" as const) : ("disable" as const) })),
      z
        .string()
        .pipe(tlsMode)
        .transform((mode) => ({ mode })),
      z.strictObject({ mode: tlsMode, ca: text, cert: text, key: text, server_name: text }).partial(),
    ])
    .optional()
    .describe("Default: verify-full, but for a server on this machine."),
  ssh: z
    .union([
      text.transform((host) => ({ host })),
      z
        .strictObject({
          host: text,
          port: count,
          user: text,
          key: text,
          passphrase: text,
          password: text,
          known_hosts: text,
          host_key: text,
        })
        .partial()
        .required({ host: true }),
    ])
    .optional()
    .describe("A bastion to connect through: user@host:port, or a block."),
};

const sourceBlock = z.strictObject({
  url: list.describe("One URL, or several that are tried in order."),
  ...serverOptions,
  region: text.optional().describe("For s3://: the bucket's AWS Region. Default: the AWS settings'."),
  timezone: timezone.optional().describe("The zone of the source's zoneless times. Default: the top-level one."),
});

const warehouseBlock = z.strictObject({
  url: text,
  ...serverOptions,
  s3: text
    .regex(/^s3:\/\/[^/]+/, "expected s3://bucket/prefix")
    .optional()
    .describe("Redshift: where rows are put for COPY."),
  iam_role: text
    .optional()
    .describe("Redshift: the ARN of the role with which COPY reads them. Default: the cluster's default role."),
  region: text.optional().describe("The AWS Region of that bucket. Default: the cluster's, else the AWS settings'."),
  auth: choice("password", "iam").optional().describe("Redshift: iam logs in with temporary credentials."),
  lock_wait: duration.optional().describe("How long to wait for a table or file that another process holds."),
  schemas: z.strictObject({ original: text, history: text, staging: text, state: text }).partial().optional(),
});

/** A block, or its URL alone. */
function connection<T extends z.ZodType>(block: T, url: z.ZodType<unknown, string | string[]>) {
  return z.union([url.transform((value) => block.parse({ url: value }) as z.output<T>), block]);
}

export const configSchema = z.strictObject({
  timezone: timezone.optional().describe("The zone of slots, schedules and retention. Default: UTC."),
  warehouse: connection(warehouseBlock, text).optional().describe("Default: duckdb:warehouse.duckdb."),
  spool: text
    .optional()
    .describe("Where captures rest until they load. Default: .kakehi/spool. Or s3://bucket/prefix."),
  alerts: z
    .strictObject({
      webhook: z
        .url({ protocol: /^https?$/, error: "expected an https:// URL" })
        .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), "expected a URL with no user or password in front of the host")
        .describe("A Slack-compatible URL, which is sent { text }."),
    })
    .optional(),
  sources: z.record(z.string(), connection(sourceBlock, list)),
  defaults: tableOptions.nullish().describe("Table options for every table whose mode takes them."),
  tables: z.record(z.string(), tableOptions.nullable()).describe("By warehouse table name, or by glob."),
});

/** The contents of `kakehi.yaml`, as a value. */
export type ConfigInput = z.input<typeof configSchema>;

/** Has an editor check and complete a config that is written in TypeScript. */
export const defineConfig = (config: ConfigInput): ConfigInput => config;

export type ParsedConfig = z.output<typeof configSchema>;
export type TableOptions = z.output<typeof tableOptions>;
export type FileOptions = Pick<TableOptions, keyof typeof fileOptions>;
export type RowRetention = z.output<typeof rowRetention>;
export type SourceBlock = z.output<typeof sourceBlock>;
export type WarehouseBlock = z.output<typeof warehouseBlock>;
type Widest<T> = {
  [K in T extends unknown ? keyof T : never]?: T extends unknown ? (K extends keyof T ? T[K] : never) : never;
};
export type TlsOptions = Widest<NonNullable<SourceBlock["tls"]>>;
export type SshOptions = Widest<NonNullable<SourceBlock["ssh"]>> & { host: string };
