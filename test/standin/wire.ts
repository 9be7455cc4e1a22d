/** A message of PostgreSQL's wire protocol, which Redshift speaks too. The first has no type. */
export function frame(type, body) {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(body.length + 4);
  return Buffer.concat([Buffer.from(type), length, body]);
}

/** The messages on a socket. `untyped` says whether the next is one of those that open a connection. */
export async function* messagesOf(socket, untyped = () => false) {
  let pending = Buffer.alloc(0);
  for await (const chunk of socket) {
    pending = pending.length > 0 ? Buffer.concat([pending, chunk]) : chunk;
    for (;;) {
      const head = untyped() ? 0 : 1;
      const end = pending.length < head + 4 ? Infinity : head + pending.readUInt32BE(head);
      if (end > pending.length) break;
      const message = {
        type: pending.toString("latin1", 0, head),
        body: pending.subarray(head + 4, end),
        whole: pending.subarray(0, end),
      };
      pending = pending.subarray(end);
      yield message;
    }
  }
}

export const errorFields = (body) =>
  Object.fromEntries(
    String(body)
      .split("\0")
      .filter(Boolean)
      .map((field) => [field[0], field.slice(1)]),
  );

export function errorMessage(fields) {
  return frame(
    "E",
    Buffer.from(
      `${Object.entries(fields)
        .map(([code, text]) => `${code}${text}\0`)
        .join("")}\0`,
    ),
  );
}
