import { messageOf } from "../errors.ts";
import type { RunResult } from "../events.ts";
import { status } from "../operations/status.ts";
import type { Operation } from "../sync/operation.ts";
import { eitherSignal } from "../system/signals.ts";
import { compare, type Findings, type Told } from "./troubles.ts";

const WEBHOOK_TIMEOUT_MS = 10_000;
const MOST_LINES = 30;

/** Slack reads `<!channel>` and `<url|words>` as markup. */
const asText = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Returns why the message was not taken, in words that never hold the URL. */
async function post(webhook: string, text: string, signal: AbortSignal): Promise<string | undefined> {
  const patience = new AbortController();
  const timer = setTimeout(
    () => patience.abort(new Error(`no answer within ${WEBHOOK_TIMEOUT_MS / 1000} s`)),
    WEBHOOK_TIMEOUT_MS,
  );
  try {
    const response = await fetch(webhook, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ text }),
      redirect: "manual",
      signal: eitherSignal(patience.signal, signal),
    });
    await response.body?.cancel();
    return response.ok ? undefined : `it answered ${response.status}`;
  } catch (error) {
    return messageOf((error as Error).cause ?? error);
  } finally {
    clearTimeout(timer);
  }
}

/** Tells the webhook of what has changed. What it has told is kept beside the spool, which needs no warehouse. */
export class Alerter {
  /** Set while the spool cannot be written. */
  private unsaved: Told[] | undefined;

  /** False where there was something to say, and it could not be said. Nothing that goes wrong here fails a run. */
  async tell(operation: Operation, findings: Findings): Promise<boolean> {
    const { webhook, file, schemas, redact } = operation.config;
    if (!webhook) return true;
    const note = (error: unknown): undefined => void operation.notify(`alerts may repeat: ${operation.explain(error)}`);
    const before = this.unsaved ?? (await operation.spool.recall<Told[]>("alerts").catch(note)) ?? [];
    const { told, lines } = compare(before, findings);
    if (lines.length > 0) {
      const more = lines.length > MOST_LINES ? [`… and ${lines.length - MOST_LINES} more lines.`] : [];
      const text = [`kakehi (${file ?? schemas.original})`, ...lines.slice(0, MOST_LINES), ...more].join("\n");
      const refusal = await post(webhook, asText(redact(text)), operation.signal);
      operation.signal.throwIfAborted();
      if (refusal) {
        operation.notify(
          `an alert could not be sent to the webhook (${refusal}), and will be tried again. Check \`alerts.webhook\`.`,
        );
        return false;
      }
    }
    if (JSON.stringify(told) === JSON.stringify(before)) return true;
    this.unsaved = await operation.spool.remember("alerts", told.length > 0 ? told : undefined).then(
      () => undefined,
      (error) => note(error) ?? told,
    );
    return true;
  }
}

/** Every table's age is judged, also of those that the run left out: the job that syncs them may have stopped. */
export async function alertAfterRun(operation: Operation, runs: readonly RunResult[]): Promise<void> {
  const report = await status(operation, {}).catch(() => operation.signal.throwIfAborted());
  await new Alerter().tell(operation, { runs, statuses: report?.tables.filter(({ error }) => !error) ?? [] });
}
