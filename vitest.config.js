import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/setup.ts"],
    // The tests spend much of their time waiting for servers, so there is a worker more than there are cores.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Nothing may depend on the machine's zone, so the tests run in an awkward one.
    env: { TZ: "America/St_Johns" },
  },
});
