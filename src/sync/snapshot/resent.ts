import type { FileAccess, SourceFile } from "../../engines/source.ts";
import type { CapturedFile } from "../../spool/manifest.ts";

/** `touched` files have new names or versions, and the bytes that they had. */
type Change = "none" | "touched" | "grown" | "changed";

/** The files as they are now. Those that `known` has in the same version are not read. */
export async function fingerprints(
  access: FileAccess,
  files: readonly SourceFile[],
  known: readonly CapturedFile[] = [],
): Promise<CapturedFile[]> {
  const all: CapturedFile[] = [];
  for (const file of files) {
    const { path, version } = file;
    const same = known.find((each) => each.path === path && each.version === version);
    all.push(same ?? { path, version, ...(await access.fingerprint(file)) });
  }
  return all;
}

/** How a slot's files differ from those that were captured. With no record of these, they are taken as they are. */
export async function compareFiles(
  access: FileAccess,
  captured: readonly CapturedFile[] | undefined,
  files: readonly SourceFile[],
): Promise<{ change: Change; record: CapturedFile[] }> {
  const now = await fingerprints(access, files, captured);
  if (!captured) return { change: "touched", record: now };
  const lacking = (some: readonly CapturedFile[], others: readonly CapturedFile[]): CapturedFile[] =>
    some.filter(({ sha256 }) => others.every((other) => other.sha256 !== sha256));
  const [fresh, gone] = [lacking(now, captured), lacking(captured, now)];
  // A file that has been cleared away changes nothing.
  if (fresh.length === 0)
    return { change: now.every((file) => captured.includes(file)) ? "none" : "touched", record: [...now, ...gone] };
  for (const { sha256, bytes } of gone) {
    let grown = false;
    for (const file of fresh.filter((each) => each.bytes > bytes))
      grown ||= (await access.fingerprint(file, bytes)).sha256 === sha256;
    if (!grown) return { change: "changed", record: now };
  }
  return { change: "grown", record: now };
}
