import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";

const nearestExisting = (path: string): string => (existsSync(path) ? path : nearestExisting(dirname(path)));

/** Why a file or folder could not be made or written at `path`, if so. It tries nothing. */
export function whyUnwritable(path: string): string | undefined {
  const found = nearestExisting(path);
  if (found !== path && !statSync(found).isDirectory()) return `${found} is not a folder`;
  try {
    accessSync(found, constants.W_OK);
    return undefined;
  } catch {
    return `this user may not write to ${found}`;
  }
}

const [OVERLAYFS, TMPFS] = [0x794c7630, 0x01021994];

/** Where `path` lies, if that is storage which does not outlast its container or a restart. */
export function fleetingStorage(path: string): string | undefined {
  const found = nearestExisting(path);
  const { type } = statfsSync(found);
  if (type === TMPFS) return "in memory";
  const contained = ["/.dockerenv", "/run/.containerenv"].some(existsSync) || process.env.KUBERNETES_SERVICE_HOST;
  return type === OVERLAYFS || (contained && statSync(found).dev === statSync("/").dev)
    ? "on a container's own disk"
    : undefined;
}
