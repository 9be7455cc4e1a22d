import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const isRoot = process.getuid?.() === 0;

// Servers run as nobody under root, and that user cannot enter root's home.
const PREFIXES = isRoot ? join(tmpdir(), "kakehi-programs") : join(homedir(), ".cache", "kakehi-programs");

const prefixOf = (spec) => join(PREFIXES, spec.replace(/[^\w-].*/, ""));

const succeeds = (command, ...args) =>
  spawnSync(command, args, { stdio: "ignore", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } }).status ===
  0;

function installFromDebian(packages) {
  const apt = [...(isRoot ? [] : ["sudo", "-n"]), "apt-get"];
  if (!packages || !succeeds(...apt, "--version")) return;
  console.log(`Installing ${packages.join(", ")} with apt-get.`);
  succeeds(...apt, "update");
  succeeds(...apt, "install", "-y", "--no-install-recommends", ...packages);
}

function installFromCondaForge(name) {
  if (!name || !succeeds("micromamba", "--version")) return;
  console.log(`Installing ${name} from conda-forge into ${prefixOf(name)}.`);
  succeeds("micromamba", "create", "-y", "-p", prefixOf(name), "--override-channels", "-c", "conda-forge", name);
}

/**
 * The folder that holds a program, which is installed first if it is missing. Undefined where it cannot be had,
 * except under CI=true, where that is an error.
 */
export function provideProgram({ program, folders = () => [], debian, conda, onPath = true }) {
  const find = () =>
    [
      ...folders(),
      ...(conda ? [join(prefixOf(conda), "bin")] : []),
      ...(onPath ? process.env.PATH.split(delimiter) : []),
    ].find((folder) => existsSync(join(folder, program)));
  if (!find()) installFromDebian(debian);
  if (!find()) installFromCondaForge(conda);
  return find() ?? giveUp(`${program} is not installed, and neither apt-get nor micromamba could install it.`);
}

function giveUp(message) {
  if (process.env.CI === "true") throw new Error(message);
  console.warn(`${message} The tests that need it are skipped.`);
}

/** The folder of programs of a Python environment with these requirements. As `provideProgram` where it cannot be had. */
export function providePython(name, requirements) {
  const folder = fileURLToPath(new URL(`../../.cache/${name}`, import.meta.url));
  const [bin, installed] = [join(folder, "bin"), join(folder, "installed.txt")];
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(requirements))) return bin;
  console.log(`Installing ${name} from PyPI into ${folder}.`);
  if (!succeeds("python3", "-m", "venv", folder)) installFromDebian(["python3-venv"]);
  if (
    !succeeds("python3", "-m", "venv", folder) ||
    !succeeds(join(bin, "pip"), "install", "-r", fileURLToPath(requirements))
  ) {
    return giveUp(`${name} could not be installed with python3 and pip.`);
  }
  writeFileSync(installed, readFileSync(requirements));
  return bin;
}

/** Debian keeps each version's server programs in a folder of its own, off the PATH. */
export function providePostgres() {
  const base = "/usr/lib/postgresql";
  const versions = () => (existsSync(base) ? readdirSync(base).sort((a, b) => b - a) : []);
  const folders = () =>
    [process.env.KAKEHI_TEST_POSTGRES_BIN ?? [], versions().map((version) => join(base, version, "bin"))].flat();
  return provideProgram({ program: "initdb", folders, debian: ["postgresql"], conda: "postgresql" });
}
