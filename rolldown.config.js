import { defineConfig } from "rolldown";
import license from "rollup-plugin-license";

// Bundling cuts start-up to a third. Packages with native code stay outside, and so does the AWS SDK, for its size.
export default defineConfig({
  input: { cli: "src/cli/main.ts", index: "src/index.ts", worker: "src/engines/threads/worker.ts" },
  platform: "node",
  // Without a navigator, which Node 20 lacks, pg loads the whole of fetch to find out where it runs.
  transform: { define: { navigator: '{ userAgent: "Node.js" }' } },
  external: ["@duckdb/node-api", "@photostructure/sqlite", "pg-native", "ssh2", /^@aws-sdk\//],
  output: {
    dir: "dist",
    chunkFileNames: "chunks/[name]-[hash].js",
    cleanDir: true,
    minify: { compress: true, mangle: false },
  },
  plugins: [license({ thirdParty: { output: "dist/THIRD-PARTY-LICENSES.txt" } })],
});
