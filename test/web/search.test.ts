import { expect, test } from "bun:test";
import { parseResults } from "../../src/features/web/convert/results.ts";
import { call } from "../support/scripted-server.ts";
import { play, redirect, serve, site } from "./site.ts";

const search = (query) => call("web_search", { query });
/** Every service is on the test's own server, whichever is chosen. */
const settingsFor = ({ url }, rest = {}) => ({
  "web.consent": true,
  "web.duckduckgoUrl": `${url}/html/`,
  "web.braveUrl": `${url}/brave`,
  ...rest,
});

const result = (kind, link, title) => `<div class="result results_links ${kind}"><h2 class="result__title">
<a class="result__a" href="${link}">${title}</a></h2><a class="result__snippet">About <b>it</b> &amp;\n more</a></div>`;

test("DuckDuckGo is the default, without its adverts and redirects, and its challenge is an error", async () => {
  using server = site({
    "/html/": () =>
      server.seen.length > 1
        ? new Response('<div class="anomaly-modal"></div>', { status: 202 })
        : serve(
            result("result--ad", `${server.url}/advert`, "Buy") +
              result(
                "web-result",
                `/l/?uddg=${encodeURIComponent(`${server.url}/a?b=1&c=2`)}&amp;rut=0`,
                "First",
              ) +
              result("web-result", `${server.url}/b`, "Second"),
          )(),
  });
  const { texts } = await play(settingsFor(server), [search("c++ & é"), search("again"), search(" ")]);
  expect(new URLSearchParams(server.seen[0].body).get("q")).toBe("c++ & é");
  expect(texts[0]).toEndWith(
    `]\n1. First\n${server.url}/a?b=1&c=2\nAbout it & more\n\n2. Second\n${server.url}/b\nAbout it & more`,
  );
  expect(texts[1]).toStartWith("Tool error: DuckDuckGo answered HTTP 202: it blocked");
  expect(texts[2]).toStartWith("Tool error: ");
  expect(server.seen).toHaveLength(2);
});

test("a SearXNG server is asked for JSON", async () => {
  using server = site({
    "/find/search": () => Response.json({ results: [{ title: "T", url: server.url, content: null }] }),
  });
  const settings = settingsFor(server, { "web.searxngUrl": `http://me:p%40ss@${server.host}/find/` });
  const { texts } = await play(settings, [search("a b")]);
  expect(server.seen[0].url.search).toBe("?q=a+b&format=json");
  expect(server.seen[0].headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  expect(texts[0]).toEndWith(`\n1. T\n${server.url}`);
});

test("Brave's key goes to Brave's address and nowhere else", async () => {
  const key = "brave-key-for-tests";
  using other = site({ "/": () => new Response(`wrong ${key}`, { status: 422 }) });
  const found = {
    web: { results: [{ title: "T", url: other.url, description: "<strong>It</strong>&#x27;s here" }] },
  };
  using server = site({
    "/brave": () => (server.seen.length > 1 ? redirect(other.url)() : Response.json(found)),
  });
  const calls = [search("one"), search("two"), call("bash", { command: "echo key:${BRAVE_API_KEY-absent}" })];
  const settings = settingsFor(server, { "web.allowHosts": [other.host] });
  const run = await play(settings, calls, { env: { BRAVE_API_KEY: key }, args: ["--no-sandbox"] });
  expect(server.seen[0].headers["x-subscription-token"]).toBe(key);
  expect(run.texts).toEqual(
    ["It's here", "refused the key", "key:absent"].map((text) => expect.stringContaining(text)),
  );
  expect(JSON.stringify([other.seen, run.stdout, run.stderr, run.requests])).not.toContain(key);
});

test.each([
  ["DuckDuckGo", '<div class="result result--no-result"><span class="no-results">None</span></div>'],
  ["SearXNG", '{"results":[],"unresponsive_engines":[]}'],
  ["Brave", '{"type":"search","query":{}}'],
])("%s can say that nothing matches, which a block page does not", (service, empty) => {
  expect(parseResults(service, empty)).toEqual([]);
  for (const other of ['<form id="challenge-form"></form>', "", '{"type":"ErrorResponse"}']) {
    expect(() => parseResults(service, other)).toThrow("block page");
  }
});

test("SearXNG's failed engines are not an empty result", () => {
  const answer = '{"results":[],"unresponsive_engines":[["bing","CAPTCHA"]]}';
  expect(() => parseResults("SearXNG", answer)).toThrow("bing: CAPTCHA");
});
