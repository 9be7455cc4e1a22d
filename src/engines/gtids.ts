/**
 * The transactions from one origin. MySQL writes `uuid:1-5:7`, perhaps with tags between the ranges. MariaDB writes
 * `domain-server-5`, and numbers the transactions of all a domain's servers in one sequence.
 */
interface Transactions {
  /** A UUID with its tag, or a domain. */
  stream: string;
  /** A UUID or a server id. */
  origin: string;
  first: bigint;
  last: bigint;
}

function parse(gtids: string): Transactions[] {
  return (gtids.match(/[^,\s]+/g) ?? []).flatMap((set) => {
    if (!set.includes(":")) {
      const [stream = "", origin = "", last = ""] = set.split("-");
      return { stream, origin, first: 1n, last: BigInt(last) };
    }
    const [origin = "", ...pieces] = set.split(":");
    let stream = origin;
    return pieces.flatMap((piece) => {
      const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(piece) ?? [];
      if (first && last) return { stream, origin, first: BigInt(first), last: BigInt(last) };
      stream = `${origin}:${piece}`;
      return [];
    });
  });
}

const isDomain = ({ stream }: Transactions): boolean => /^\d+$/.test(stream);

/** Of each MariaDB domain, only its latest transaction. */
const latest = (all: Transactions[]): Transactions[] =>
  all.filter(
    (one) =>
      !isDomain(one) ||
      one === all.reduce((best, other) => (other.stream === one.stream && other.last >= best.last ? other : best), one),
  );

/** The servers whose transactions are among these. */
export const originsOf = (gtids: string): string[] => [...new Set(parse(gtids).map(({ origin }) => origin))];

/**
 * Whether the server `own`, which has `gtids`, lacks any of `wanted` but those from the server `except`. Undefined
 * where the two have no history in common.
 */
export function lacksGtids(
  gtids: string,
  own: string | undefined,
  wanted: string,
  except?: string,
): boolean | undefined {
  const [held, all] = [parse(gtids), parse(wanted)];
  if (!all.some((one) => held.some((other) => (isDomain(one) ? isDomain(other) : other.origin === one.origin))))
    return undefined;
  const covers = (other: Transactions, one: Transactions): boolean =>
    other.stream === one.stream &&
    other.first <= one.first &&
    other.last >= one.last &&
    // A write on a MariaDB replica uses up a number that its primary gives to another transaction.
    (other.origin === one.origin || other.origin !== own);
  return latest(all.filter(({ origin }) => origin !== except)).some((one) => !held.some((other) => covers(other, one)));
}

/** How many transactions these are. Undefined where none belongs to `stream`. */
export function countGtids(gtids: string, stream: string): bigint | undefined {
  const all = latest(parse(gtids));
  if (!all.some((one) => one.stream === stream)) return undefined;
  return all.reduce((sum, { first, last }) => sum + last - first + 1n, 0n);
}
