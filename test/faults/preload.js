// Loaded into the command before it starts. It counts the statements that the command sends, and at the one that
// KAKEHI_TRAP names, stops the process so that the suite can strike. It also sets the command's clock.
import { writeSync } from "node:fs";
import { Socket } from "node:net";

const { nowMs, duckdb, statement, commit, side, jumpMs = 0, split } = JSON.parse(process.env.KAKEHI_TRAP);

let offsetMs = nowMs - Date.now();
const RealDate = Date;
globalThis.Date = new Proxy(RealDate, {
  construct: (_, given, target) =>
    Reflect.construct(RealDate, given.length > 0 ? given : [RealDate.now() + offsetMs], target),
  get: (_, name) => (name === "now" ? () => RealDate.now() + offsetMs : RealDate[name]),
});

const counts = { statements: 0, commits: 0 };
process.on("exit", () => writeSync(3, JSON.stringify(counts)));

function spring() {
  offsetMs += jumpMs;
  writeSync(3, "!");
  process.kill(process.pid, "SIGSTOP");
}

/** Returns the statement to send, and whether the trap springs once it has been answered. */
function sending(sql) {
  const isCommit = /COMMIT$/.test(sql) && ++counts.commits === commit;
  if (++counts.statements === statement || (isCommit && side === "before")) spring();
  // What the suite must be able to notice: a replace that commits between emptying its table and filling it.
  if (split && /^(DELETE FROM|CREATE OR REPLACE TABLE) "original"."copy"/.test(sql))
    return [`${sql}; COMMIT; BEGIN`, true];
  return [sql, isCommit && side === "after"];
}

const { write } = Socket.prototype;
Socket.prototype.write = function (chunk, ...rest) {
  if (!Buffer.isBuffer(chunk) || chunk[0] !== 0x51 || chunk.length < 6 || chunk.readInt32BE(1) !== chunk.length - 1)
    return write.call(this, chunk, ...rest);
  const [sql, after] = sending(chunk.toString("utf8", 5, chunk.length - 1));
  if (after) this.prependOnceListener("data", spring);
  const message = Buffer.from(`Q....${sql}\0`);
  message.writeInt32BE(message.length - 1, 1);
  return write.call(this, message, ...rest);
};

if (duckdb) {
  const { prototype } = (await import("@duckdb/node-api")).DuckDBConnection;
  const { run } = prototype;
  prototype.run = async function (given) {
    const [sql, after] = sending(given);
    const result = await run.call(this, sql);
    if (after) spring();
    return result;
  };
}
