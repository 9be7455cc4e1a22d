import { join } from "node:path";
import { expect, test } from "vitest";
import { init, open } from "../src/index.ts";
import { LOCAL } from "./support/engines.ts";
import { createProject } from "./support/project.ts";

test("init excludes what looks like a credential, and says so", async () => {
  const secret = ["password_hash", "encrypted_password", "apiKey", "reset_token", "otp_secret", "pwd", "パスワード"];
  const plain = ["name", "compass", "token_type", "password_changed_by", "secretary", "sort_key"];
  const p = await createProject(
    LOCAL,
    {},
    `CREATE TABLE users (${[...secret, ...plain].map((name) => `${name} text`)}, total_tokens integer);
     CREATE TABLE sessions (token text PRIMARY KEY, updated_at timestamp)`,
  );
  const config = join(p.folder, "kakehi.yaml");
  const { tables } = await init({ source: p.source.url, config });
  expect(tables[1].reasons.join()).toContain(`credential: ${secret.join(", ")}.`);
  expect((await (await open(config)).run()).ok).toBe(true);
  const columns = async (table) => (await p.warehouse.sql(`DESCRIBE original.${table}`)).map(([name]) => name);
  expect(await columns("users")).toEqual([...plain, "total_tokens"]);
  expect(await columns("sessions")).toEqual(["updated_at"]);
});
