import { createHash, randomBytes } from "node:crypto";
import { Bucket } from "../../aws/bucket.ts";
import { hasCode, KakehiError, messageOf } from "../../errors.ts";
import type { Parts } from "../../formats/part.ts";
import type { Relation } from "../../model/names.ts";
import type { Column } from "../../model/types.ts";
import { serverError } from "../postgres/errors.ts";
import type { Session } from "../postgres/session.ts";
import { qualified, quote, text } from "./dialect.ts";
import type { Settings } from "./settings.ts";
import { type Upload, upload } from "./upload.ts";

/** Loads tables by COPY from S3, and leaves nothing there. */
export class Loader {
  private readonly settings: Settings;
  private readonly swept = new Set<string>();
  private readonly bucket: Bucket;
  private readonly notify: (message: string) => void;

  constructor(settings: Settings, signal: AbortSignal, notify: (message: string) => void) {
    this.settings = settings;
    this.bucket = new Bucket(settings.s3, settings.region, signal);
    this.notify = notify;
  }

  /** Only a lease's holder writes here, so the next holder can remove what a dead one has left. */
  private folderOf(lease: string): string {
    return `kakehi-loads/${createHash("sha256").update(`${this.settings.identity} ${lease}`).digest("hex").slice(0, 16)}`;
  }

  private async tidy(removal: Promise<void>): Promise<void> {
    await removal.catch((error) =>
      this.notify(`uploads are left in ${this.bucket.url("kakehi-loads")}, as ${messageOf(error)}`),
    );
  }

  /** Once for each lease: its last holder may have died, or have found S3 out of reach. */
  async sweep(lease: string): Promise<void> {
    if (this.swept.has(lease)) return;
    this.swept.add(lease);
    await this.tidy(this.bucket.removeFolder(this.folderOf(lease)));
  }

  private copySql(relation: Relation, { folder, nullText, columns }: Upload): string {
    const { iamRole = "default", region, remoteBucket } = this.settings;
    return `COPY ${qualified(relation)} (${columns.map(({ name }) => quote(name)).join(", ")})
      FROM ${text(this.bucket.url(`${folder}/manifest.json`))} IAM_ROLE ${iamRole === "default" ? iamRole : text(iamRole)}
      MANIFEST FORMAT AS CSV GZIP NULL AS ${text(nullText)} COMPUPDATE OFF${region && remoteBucket ? ` REGION ${text(region)}` : ""}`;
  }

  /** The COPY's own error only points to a system view, which cannot be read until the transaction has ended. */
  private async explain(session: Session, cause: KakehiError, folder: string): Promise<KakehiError> {
    if (/S3|IAM|role/i.test(cause.message) && !/load_error/i.test(cause.message)) {
      const fix = `Check that the role in \`iam_role\` is attached to the cluster, and may get and list ${this.bucket.url("")}.`;
      return new KakehiError("warehouse", `${cause.message} ${fix}`, { cause });
    }
    const [[column, type, message] = []] = await session.rows(
      `ROLLBACK; SELECT trim(column_name), trim(column_type), trim(error_message) FROM sys_load_error_detail
       WHERE strpos(file_name, ${text(folder)}) > 0 LIMIT 1`,
    );
    if (!message) return cause;
    const fix = `Correct it in the source, or set a type that holds it, such as \`columns: { ${column}: text }\`.`;
    return new KakehiError("data", `Redshift refused a value of column "${column}" (${type}): ${message}. ${fix}`, {
      cause,
    });
  }

  async load(
    session: Session,
    lease: string,
    relation: Relation,
    columns: readonly Column[],
    parts: Parts,
  ): Promise<void> {
    const id = randomBytes(8).toString("hex");
    const files: Upload = { folder: `${this.folderOf(lease)}/${id}`, nullText: `null-${id}`, columns, keys: [] };
    if (session.instead) return session.instead(this.copySql(relation, files));
    try {
      const sent = await upload(this.bucket, files, parts);
      if (sent === 0) return;
      const [[loaded] = []] = await session
        .rows(`${this.copySql(relation, files)}; SELECT pg_last_copy_count()`)
        .catch(async (error) => {
          throw hasCode(error, "warehouse") && !error.transient && serverError(error)
            ? await this.explain(session, error, files.folder)
            : error;
        });
      if (Number(loaded) !== sent) {
        throw new KakehiError(
          "warehouse",
          `COPY loaded ${loaded} of the ${sent} rows that were sent, so nothing was kept. Run again.`,
        );
      }
    } finally {
      await this.tidy(this.bucket.remove(files.keys));
    }
  }
}
