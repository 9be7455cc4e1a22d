/** A statement that Redshift would refuse, or that the stand-in does not know. */
export class Refusal extends Error {}

const TOKEN =
  /(?<space>\s+|--[^\n]*|\/\*.*?\*\/)|(?<string>'(?:[^'\\]|''|\\.)*')|(?<name>"(?:[^"]|"")*")|(?<number>\d+\.?\d*(?:e[+-]?\d+)?)|(?<word>[\p{L}_][\p{L}\p{N}_$]*)|(?<symbol>\$\d+|::|<>|<=|>=|!=|\|\||[-+*/%=<>(),.;~])/isuy;

const ESCAPES = { n: "\n", t: "\t", r: "\r" };

/** Names fold even in quotes and are cut at 127 bytes, and a backslash in a string is an escape. */
function valueOfToken(kind, text) {
  if (kind === "string")
    return text.slice(1, -1).replace(/''|\\(.)/gs, (_, escaped) => ESCAPES[escaped] ?? escaped ?? "'");
  if (kind !== "name" && kind !== "word") return text;
  const name = (kind === "name" ? text.slice(1, -1).replaceAll('""', '"') : text).replace(/[A-Z]/g, (letter) =>
    letter.toLowerCase(),
  );
  return Buffer.from(name).subarray(0, 127).toString();
}

/**
 * Splits SQL into statements. Each has its `text`, its `tokens`, and a `shape` to match rules against: its tokens
 * in upper case with spaces between, a quoted name as `n` and a string as `s`.
 */
export function statementsOf(sql) {
  const statements = [[]];
  for (let at = 0; at < sql.length; at = TOKEN.lastIndex) {
    TOKEN.lastIndex = at;
    const match = TOKEN.exec(sql);
    if (!match) throw new Refusal(`syntax error at or near "${sql.slice(at, at + 20)}"`);
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    if (match[0] === ";") statements.push([]);
    else if (kind !== "space") {
      const shape = { string: "s", name: "n" }[kind] ?? match[0].toUpperCase();
      statements.at(-1).push({ kind, shape, value: valueOfToken(kind, match[0]), start: at, end: TOKEN.lastIndex });
    }
  }
  return statements
    .filter((tokens) => tokens.length > 0)
    .map((tokens) => ({
      tokens,
      shape: tokens.map((token) => token.shape).join(" "),
      text: sql.slice(tokens[0].start, tokens.at(-1).end),
    }));
}

/** The index of the parenthesis that closes the one at `open`. */
export function closing(tokens, open) {
  for (let at = open, depth = 0; at < tokens.length; at++) {
    depth += { "(": 1, ")": -1 }[tokens[at].shape] ?? 0;
    if (depth === 0) return at;
  }
  throw new Refusal("syntax error: a parenthesis is not closed");
}
