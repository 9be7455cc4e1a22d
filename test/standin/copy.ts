import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { parse } from "csv-parse/sync";
import { Refusal } from "./tokens.ts";

const ESCAPES = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

async function fetchObject(s3, url) {
  const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.*)$/.exec(url);
  const found = await s3
    .getObject({ Bucket, Key })
    .catch((error) => (error.name === "NoSuchKey" ? undefined : Promise.reject(error)));
  return found && Buffer.from(await found.Body.transformToByteArray());
}

/** Reads a COPY's manifest and files from S3 as Redshift would, into a file that PostgreSQL can load. */
export async function stageCopy({ s3, folder }, { tokens }) {
  const valueAfter = (word) => tokens[tokens.findLastIndex((token) => token.shape === word) + 1].value;
  // The role's name stands for its policy.
  if (valueAfter("IAM_ROLE").includes("denied"))
    throw new Refusal("S3ServiceException:Access Denied,Status 403,Error AccessDenied");
  const manifest = await fetchObject(s3, valueAfter("FROM"));
  if (!manifest)
    throw new Refusal("Problem reading manifest file - S3ServiceException:The specified key does not exist.");
  const nullText = valueAfter("AS");
  const lines = [];
  for (const { url, mandatory, meta } of JSON.parse(manifest).entries) {
    if (mandatory !== true)
      throw new Refusal(`the stand-in refuses ${url}: were it missing, Redshift would pass over it`);
    const bytes = await fetchObject(s3, url);
    if (!bytes) throw new Refusal(`Mandatory url is not present in manifest file: ${url}`);
    if (meta?.content_length !== bytes.length)
      throw new Refusal(`the manifest has the wrong content_length for ${url}`);
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(gunzipSync(bytes));
    if (text.includes("\0")) throw new Refusal("Missing newline: Unexpected character 0x00");
    // Whether quotes protect the NULL marker is not documented, so here they do not.
    for (const record of parse(text, { record_delimiter: "\n", skip_empty_lines: true, max_record_size: 4 << 20 })) {
      lines.push(
        `${record.map((field) => (field === nullText ? "\\N" : field.replace(/[\\\n\r\t]/g, (each) => ESCAPES[each]))).join("\t")}\n`,
      );
    }
  }
  const path = join(folder, `${randomUUID()}.copy`);
  writeFileSync(path, lines.join(""), { mode: 0o644 });
  return { path, rows: lines.length, manifest: valueAfter("FROM") };
}
