/** A signal that aborts when any of these does. */
export function eitherSignal(first: AbortSignal, ...others: (AbortSignal | undefined)[]): AbortSignal {
  const given = others.filter((signal) => signal !== undefined);
  return given.length > 0 ? AbortSignal.any([first, ...given]) : first;
}

/**
 * Has `controller` abort when any of `signals` does, and lets go of them once it has aborted. AbortSignal.any would
 * leave a little memory behind on a long-lived signal at each call.
 */
export function follow(controller: AbortController, signals: readonly (AbortSignal | undefined)[]): AbortSignal {
  for (const signal of signals.filter((each) => each !== undefined)) {
    const abort = (): void => controller.abort(signal.reason);
    if (signal.aborted) abort();
    if (controller.signal.aborted) break;
    signal.addEventListener("abort", abort);
    controller.signal.addEventListener("abort", () => signal.removeEventListener("abort", abort));
  }
  return controller.signal;
}
