import { providePostgres } from "../support/programs.ts";
import { s3Client, startS3 } from "../support/s3.ts";
import { startPostgres } from "../support/servers.ts";
import { startStandIn } from "./server.ts";

// Starts the stand-in and an S3 server until it is stopped. Standard output carries one line: how to reach them.
console.log = console.error;
const [bin, s3] = [providePostgres(), await startS3()];
if (!bin || !s3) {
  await s3?.destroy();
  process.exit(1);
}
const postgres = await startPostgres(bin);
const standIn = await startStandIn({ postgresPort: postgres.port, s3: s3Client(s3.env) });
const stop = Promise.race(
  ["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => new Promise((resolve) => process.on(signal, resolve))),
);
const warehouse = { url: standIn.url, s3: `${s3.url}/loads`, iam_role: "default", region: s3.env.AWS_REGION };
process.stdout.write(`${JSON.stringify({ warehouse, env: s3.env })}\n`);
await stop;
await Promise.allSettled([standIn.close().then(postgres.destroy), s3.destroy()]);
