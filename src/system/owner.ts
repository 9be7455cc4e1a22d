import { createHash } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "../errors.ts";

/** Containers can share a host name and a volume, and still not see each other's processes. */
function placeTag(): string {
  const processes = existsSync("/proc/self/ns/pid") ? readlinkSync("/proc/self/ns/pid") : "";
  return createHash("sha256")
    .update(hostname() + processes)
    .digest("hex")
    .slice(0, 8);
}

/** Goes into the name of what this process leaves behind if it is killed. */
export const ownerTag = (): string => `by-${placeTag()}-${process.pid}-`;

/** Whether `name` holds the tag of a process that ran here, and has ended. */
export function isOrphan(name: string): boolean {
  const [, place, pid] = /by-([\da-f]{8})-(\d+)-/.exec(name) ?? [];
  if (place !== placeTag()) return false;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
