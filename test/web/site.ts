import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

/** A web server on loopback. `pages` maps a path to a function of the request. */
export function site(pages, options = {}) {
  const seen = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    ...options,
    async fetch(request) {
      const url = new URL(request.url);
      seen.push({ url, headers: request.headers.toJSON(), body: await request.text() });
      return pages[url.pathname]?.(request) ?? new Response("no such page", { status: 404 });
    },
  });
  const host = `127.0.0.1:${server.port}`;
  return {
    seen,
    host,
    port: server.port,
    url: `http://${host}`,
    [Symbol.dispose]: () => void server.stop(true),
  };
}

export const serve =
  (body, type = "text/html", headers = {}) =>
  () =>
    new Response(body, { headers: { "content-type": type, ...headers } });

export const redirect = (location) => () => new Response(null, { status: 302, headers: { location } });

export const visit = (url, rest = {}) => call("visit_page", { url, ...rest });

/** Has the model make these calls, with the given user settings. */
export async function play(settings, calls, { args = [], env = {}, files = {} } = {}) {
  using space = workspace(files);
  using model = scriptedServer([...calls, "done"]);
  space.settings(settings);
  const run = await runJson(space, [...model.args, ...args], ["go"], { env });
  return { ...run, texts: run.results.map((result) => result.text), requests: model.requests };
}

export const admitting = (server, rest = {}) => ({
  "web.consent": true,
  "web.allowHosts": [server.host],
  "web.timeoutSec": 600,
  ...rest,
});
