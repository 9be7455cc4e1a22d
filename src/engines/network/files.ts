import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { KakehiError, messageOf } from "../../errors.ts";

export const expandPath = (path: string, folder: string): string =>
  resolve(folder, path.replace(/^~(?=\/)/, homedir()));

/** A key or certificate that the config names. */
export function readNamedFile(option: string, path: string, folder: string): Buffer {
  try {
    return readFileSync(expandPath(path, folder));
  } catch (cause) {
    throw new KakehiError("config", `cannot read the file that \`${option}\` names: ${messageOf(cause)}.`, { cause });
  }
}
