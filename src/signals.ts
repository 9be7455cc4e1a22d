/** A signal that aborts when any of these does. */
export function eitherSignal(first: AbortSignal, ...others: (AbortSignal | undefined)[]): AbortSignal {
  const given = others.filter((signal) => signal !== undefined);
  return given.length > 0 ? AbortSignal.any([first, ...given]) : first;
}
