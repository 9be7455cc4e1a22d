import type { ServeOptions } from "../serve/serve.ts";
import type { Invocation } from "./invocation.ts";

export async function main({ open, options }: Invocation<ServeOptions>): Promise<boolean> {
  const service = await (await open()).serve(options);
  options.onEvent({ type: "notice", message: `serving the status page at ${service.url}` });
  await service.closed;
  throw options.signal.reason;
}
