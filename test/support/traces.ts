import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

/** The files under `folder` whose bytes, unpacked where they are gzip, hold `text`. */
export function filesWith(folder, text) {
  return readdirSync(folder, { recursive: true }).filter((name) => {
    const path = join(folder, name);
    if (!statSync(path).isFile()) return false;
    return (
      name.includes(text) || (name.endsWith(".gz") ? gunzipSync(readFileSync(path)) : readFileSync(path)).includes(text)
    );
  });
}
