import { createHash } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import { auth } from "hono/utils/basic-auth";
import { timingSafeEqual } from "hono/utils/buffer";
import { isLoopback } from "../engines/network/tls.ts";
import { codeOf, KakehiError, messageOf } from "../errors.ts";
import type { Metrics } from "./metrics.ts";
import type { View } from "./monitor.ts";
import { detailPage } from "./page/detail.ts";
import { overviewPage } from "./page/overview.ts";
import { STYLE } from "./page/style.ts";

export interface Address {
  host: string;
  port: number;
  token: string | undefined;
}

const SHORTEST_TOKEN = 16;

const HEADERS = {
  "content-security-policy": `default-src 'none'; style-src 'sha256-${createHash("sha256").update(STYLE).digest("base64")}'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

function routes(token: string | undefined, view: () => View, metrics: Metrics): Hono {
  const app = new Hono();
  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
  });
  // A web page elsewhere can point its own name at this machine, and then read whatever answers to that name.
  app.use(async (context, next) =>
    token || isLoopback(new URL(context.req.url).hostname.replace(/^\[|\]$/g, ""))
      ? next()
      : context.text("This Host is not served. Use localhost, or set KAKEHI_TOKEN.\n", 403),
  );
  // It stays up through an outage: restarting the one process that can still capture would only do harm.
  app.get("/healthz", (context) => context.json({ ok: true }));
  app.use(async (context, next) => {
    const given =
      /^Bearer +(.+)/i.exec(context.req.header("authorization") ?? "")?.[1] ?? auth(context.req.raw)?.password ?? "";
    if (!token || (await timingSafeEqual(given, token))) return next();
    return context.text("Give the token as the password, or as a Bearer token.\n", 401, {
      "www-authenticate": 'Basic realm="kakehi"',
    });
  });
  app.get("/metrics", () => metrics.response(view()));
  app.get("/", (context) => context.html(overviewPage(view(), context.req.query("q") ?? "")));
  app.get("/table", (context) => {
    const shown = view();
    const table = shown.tables.find((each) => each.table === context.req.query("name"));
    return table ? context.html(detailPage(shown, table)) : context.text("There is no such table.\n", 404);
  });
  return app;
}

/** Starts the page, the metrics and the health check. */
export async function listen(
  { host, port, token }: Address,
  view: () => View,
  metrics: Metrics,
): Promise<{ url: string; close(): void }> {
  if (!Number.isInteger(port) || port < 0 || port > 65_535)
    throw new KakehiError("config", "--port takes a number up to 65535.");
  if (token ? token.length < SHORTEST_TOKEN : !isLoopback(host)) {
    const why = token ? "the token is too short" : `on ${host}, others can reach the status page`;
    throw new KakehiError(
      "config",
      `${why}. Set KAKEHI_TOKEN to a secret of ${SHORTEST_TOKEN} characters or more, in the environment or in .env.`,
    );
  }
  const server = createAdaptorServer({
    fetch: routes(token, view, metrics).fetch,
    overrideGlobalObjects: false,
  }) as Server;
  await once(server.listen(port, host), "listening").catch((cause) => {
    const why =
      codeOf(cause) === "EADDRINUSE"
        ? "another program has that port, perhaps another `kakehi serve`"
        : messageOf(cause);
    throw new KakehiError("config", `cannot listen on ${host}:${port}: ${why}. Choose another with --port or --host.`, {
      cause,
    });
  });
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
