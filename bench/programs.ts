import { providePostgres, provideProgram, providePython } from "../test/support/programs.ts";

/** The folders of the programs that the benchmark runs. Importing this installs those that are missing. */
export const PROGRAMS = {
  postgres: providePostgres(),
  time: provideProgram({ program: "time", debian: ["time"], conda: "time" }),
  ip: provideProgram({ program: "ip", folders: () => ["/usr/sbin"], debian: ["iproute2"] }),
  pgloader: provideProgram({ program: "pgloader", debian: ["pgloader"] }),
  peers: providePython("peers", new URL("peers/requirements.txt", import.meta.url)),
};
