import { existsSync, realpathSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import type { Config } from "./load.ts";
import type { SshOptions } from "./schema.ts";
import { engineOf, isFileUrl, pathIn } from "./urls.ts";

/** The options of a URL that say which rows it leads to. The others say how to get there, or are secret. */
const LOCATING = /^(host|port|user|dbname|socket|socketPath|options|schema|currentSchema|search_path)$/i;

const PORTS: Record<string, string> = { postgres: "5432", mysql: "3306" };

function pathOf(url: string, folder: string): string {
  const path = resolve(folder, pathIn(url));
  return existsSync(path) ? realpathSync(path) : path;
}

function serverAddress(url: string, engine: string, ssh: SshOptions | undefined): string {
  const { username, hostname, port, pathname, searchParams } = new URL(url.replace("@/", "@localhost/"));
  const options = [...searchParams].filter(([name]) => LOCATING.test(name)).map((pair) => pair.join("="));
  const server = `${username && `${username}@`}${hostname.toLowerCase()}:${port || PORTS[engine]}`;
  const bastion = ssh ? ` through ${ssh.user ? `${ssh.user}@` : ""}${ssh.host}${ssh.port ? `:${ssh.port}` : ""}` : "";
  return `${engine}://${server}${pathname}${options.length > 0 ? `?${options.sort().join("&")}` : ""}${bastion}`;
}

/**
 * Where one of a source's URLs leads, with no secret in it. A file has a second address, from a warehouse that is a
 * file too, so that a project's folder can be moved as a whole.
 */
export function addressesOf({ folder, warehouse, sources }: Config, source: string, url: string): string[] {
  const engine = engineOf("source", url) as string;
  if (!isFileUrl(url))
    return [engine === "files" ? url.replace(/\/+$/, "") : serverAddress(url, engine, sources[source]?.ssh)];
  const [scheme, path] = [engine === "files" ? "file" : engine, pathOf(url, folder)];
  const nearby = isFileUrl(warehouse.url)
    ? [relative(pathOf(`file:${dirname(pathIn(warehouse.url))}`, folder), path)]
    : [];
  return [path, ...nearby].map((each) => `${scheme}:${each}`);
}

/** The addresses of all of a source's URLs. */
export function listedAddresses(config: Config, source: string): string[] {
  return config.sources[source]?.url.flatMap((url) => addressesOf(config, source, url)) ?? [];
}
