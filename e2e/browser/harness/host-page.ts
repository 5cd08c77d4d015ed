// A page on another origin that embeds the widget, under the strictest CSP that it supports.

import { once } from "node:events";
import { type IncomingMessage, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { buildSync } from "esbuild";
import type { TestService } from "./service.ts";

export const DEFAULT_CONTAINER = '<div class="gaptcha" data-sitekey="KEY"></div>';

export type RouteHandler = (request: IncomingMessage, response: ServerResponse) => unknown;

export interface HostPageOptions {
  /** The script's path and query under the service's URL, or false for no script tag. */
  script?: string | false;
  /** The form's content. `KEY` is replaced with the site key. */
  form?: string;
  /** The content of `main`, in place of the form. */
  main?: string;
  /** More elements for `head`. The scripts then go there too, deferred, as Turbo expects. */
  head?: string;
  /** The page's own script, which runs after the widget's. */
  app?: string;
  lang?: string;
  host?: string;
  headers?: Record<string, string>;
  /** More paths: the content of `main`, or a handler. */
  routes?: Record<string, string | RouteHandler>;
  /** Omits the CSP, for a library that needs inline styles or scripts. */
  withoutCsp?: boolean;
}

/** Bundles a page script, which may import the packages in node_modules. */
export function bundleApp(source: string): string {
  const stdin = { contents: source, resolveDir: join(import.meta.dirname), loader: "tsx" } as const;
  const { outputFiles } = buildSync({ stdin, bundle: true, jsx: "automatic", write: false });
  return outputFiles[0]?.text ?? "";
}

/** Serves the page and returns its URL. The path `framed` embeds it in a cross-origin iframe. */
export async function serveHostPage(
  t: TestContext,
  service: TestService,
  options: HostPageOptions,
): Promise<string> {
  const { script = "api.js", form = DEFAULT_CONTAINER, head, routes = {} } = options;
  const { origin, host } = new URL(service.url);
  const policy = `default-src 'none'; script-src 'self' ${origin}; connect-src ${origin} ws://${host}`;
  const headers = {
    ...(!options.withoutCsp && { "Content-Security-Policy": policy }),
    ...options.headers,
  };
  const scripts = [...(script ? [service.url + script] : []), "/app.js"]
    .map((src) => `<script src="${src}" ${head === undefined ? "" : "defer"}></script>`)
    .join("");
  const renderPage = (main: string) =>
    `<!doctype html><html lang="${options.lang ?? "en"}"><title>Shop</title>
      <meta name="viewport" content="width=device-width, initial-scale=1">
      ${head === undefined ? "" : head + scripts}
      <main><h1>Shop</h1>${main}</main>${head === undefined ? scripts : ""}`
      .replaceAll("KEY", service.sitekey)
      .replaceAll("SERVICE/", service.url);
  const home = options.main ?? `<form id="form" action="/sent">${form}</form>`;

  const server = createServer((request, response) => {
    const send = (type: string, body: string, extraHeaders = {}) =>
      response
        .writeHead(200, { "Content-Type": `${type}; charset=utf-8`, ...extraHeaders })
        .end(body);
    const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
    const route = pathname === "/" ? home : routes[pathname];
    if (typeof route === "function") route(request, response);
    else if (route !== undefined) send("text/html", renderPage(route), headers);
    else if (pathname === "/app.js") send("text/javascript", options.app ?? "");
    else if (pathname === "/framed") {
      const allow = searchParams.has("allow") ? 'allow="camera"' : "";
      const src = `http://127.0.0.1:${port}/`;
      send("text/html", `<iframe src="${src}" width="700" height="700" ${allow}></iframe>`);
    } else send("text/plain", "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://${options.host ?? "localhost"}:${port}/`;
}
