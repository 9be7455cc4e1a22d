import type { Socket } from "node:net";
import { type Duration, durationMs } from "../../model/durations.ts";

export interface Watched {
  socket(): Socket;
  /** Whether it is the server's turn. */
  isAwaited(): boolean;
  /** Asks over another connection whether the server is busy with this one. With `orEnd`, it has the server drop it if not. */
  isWorking(orEnd: boolean): Promise<boolean>;
}

/**
 * Cuts a connection on which both ends wait for each other. Keep-alive finds a machine that is gone, but not a proxy
 * that has stopped passing bytes on, and a time limit would also cut a statement that is merely long. Returns what stops it.
 */
export function watchSilence(limit: Duration | undefined, { socket, isAwaited, isWorking }: Watched): () => void {
  const limitMs = limit ? durationMs(limit) : 60_000;
  const moved = (): number => socket().bytesRead + socket().bytesWritten - socket().writableLength;
  let [last, strikes, asking] = [-1, 0, false];
  const isSilent = (): boolean => moved() === last && isAwaited() && !socket().isPaused();
  const timer = setInterval(
    async () => {
      if (asking) return;
      asking = true;
      // Twice, as an answer may be on its way at the very moment of one look.
      strikes = isSilent() && !(await isWorking(strikes > 0)) && isSilent() ? strikes + 1 : 0;
      [last, asking] = [moved(), false];
      if (strikes > 1) socket().destroy(new Error("it has gone silent, and the server is not at work on it"));
    },
    Math.max(limitMs / 3, 100),
  ).unref();
  return () => clearInterval(timer);
}
