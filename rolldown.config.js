import { defineConfig } from "rolldown";
import license from "rollup-plugin-license";

// Bundling cuts start-up to a third. Only packages with native code stay outside.
export default defineConfig({
  input: { cli: "src/cli/main.ts", index: "src/index.ts" },
  platform: "node",
  external: ["@duckdb/node-api", "@photostructure/sqlite", "pg-native"],
  output: { dir: "dist", chunkFileNames: "chunks/[name]-[hash].js", cleanDir: true },
  plugins: [license({ thirdParty: { output: "dist/THIRD-PARTY-LICENSES.txt" } })],
});
