import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { s3 } from "./engines.ts";
import { createProject } from "./project.ts";
import { s3Client } from "./s3.ts";

/** Sources of files. Each gives `{ url, put(path, content), remove(path) }`. */
export const FOLDER = {
  name: "files",
  available: true,
  create(folder) {
    const root = join(folder, "drop");
    mkdirSync(root);
    const put = (path, content) => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), content);
    };
    return { url: "file:./drop", root, put, remove: (path) => rmSync(join(root, path)) };
  },
};

export const BUCKET = {
  name: "s3",
  available: s3 !== null,
  create(folder) {
    const [Bucket, prefix] = [s3.url.slice(5), folder.split("/").at(-1)];
    return {
      url: `${s3.url}/${prefix}`,
      put: (path, Body) => s3Client(s3.env).putObject({ Bucket, Key: `${prefix}/${path}`, Body }),
      remove: (path) => s3Client(s3.env).deleteObject({ Bucket, Key: `${prefix}/${path}` }),
    };
  },
};

/** Runs SQL in a DuckDB of its own, to write files with. */
export async function inDuckDb(sql) {
  const instance = await DuckDBInstance.create(":memory:");
  const connection = await instance.connect();
  await connection.run(sql).finally(() => [connection, instance].map((each) => each.closeSync()));
}

/** A project with the one table `t`, and these files in its source. */
export async function withFiles(engines, options, files = {}) {
  const p = await createProject(engines, { t: options });
  for (const [path, content] of Object.entries(files)) await p.source.put(path, content);
  return p;
}
