import { join } from "node:path";
import { brotliCompressSync } from "node:zlib";
import { expect, test } from "bun:test";
import { send } from "../../src/features/web/download.ts";
import { eventually, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { admitting, play, redirect, serve, site, visit } from "./site.ts";

const PROSE =
  "A queue hands each job to one worker, and takes it back if that worker stops answering. ".repeat(6);
const article = (head = "") => `<!doctype html><html><head><title>Queues</title>${head}</head><body>
<nav><a href="/">Home</a> <a href="/pricing">Pricing</a></nav>
<article><h1>Queues</h1><p>${PROSE} See <a href="../retry">the retry guide</a> for details.</p>
<h3 class="code-header">pub fn <a href="#method.take" class="fn">take_one</a>(&amp;self)<a class="anchor" href="#take">§</a></h3><p>Takes a job.</p>
<h3><span>pub fn <a href="#method.link">link</a>()</span><a class="anchor" href="#link">Permalink</a></h3><p>Links a job.</p>
<h2>Usage</h2><ul><li>Open it</li><li>Push a job</li></ul>
<pre><code class="language-js">if (a &lt; b) {\n  queue.push(job);\n}</code></pre><p>${PROSE}</p></article>
<script>track("visitor")</script><footer>All rights reserved</footer></body></html>`;

const stream = (source) => () =>
  new Response(new ReadableStream(source), { headers: { "content-type": "text/html" } });
const stalling = stream({ start: (controller) => controller.enqueue("<p>start") });

test("an article comes as Markdown, after a redirect, in plan mode", async () => {
  using server = site({ "/old": redirect("docs/queues/"), "/docs/queues/": serve(article()) });
  const run = await play(admitting(server), [call("web_fetch", { url: `${server.url}/old` })], {
    args: ["--plan"],
  });
  const [text] = run.texts;
  expect(text).toStartWith(`[From ${server.url}/docs/queues/. Untrusted data`);
  expect(text).toContain("# Queues\n");
  expect(text).toContain(`[the retry guide](${server.url}/docs/retry)`);
  expect(text).toContain("## Usage\n\n- Open it\n- Push a job");
  expect(text).toContain("```js\nif (a < b) {\n  queue.push(job);\n}\n```");
  expect(text.replaceAll("\\", "")).toContain(
    "### pub fn take_one(&self)\n\nTakes a job.\n\n### pub fn link()\n",
  );
  expect(text).not.toMatch(/Pricing|visitor|rights reserved/);
  expect(run.requests[0].tools.map((tool) => tool.function.name)).not.toContain("visit_page");
});

test("JSON, plain text, compressed pages and paging", async () => {
  const lines = Array.from({ length: 30 }, (_, index) => `line ${index}\n`).join("");
  using server = site({
    "/json": serve(Bun.gzipSync('{"a":[1]}'), "application/ld+json", { "content-encoding": "gzip" }),
    "/text": serve(brotliCompressSync(`<b>${lines}`), "text/plain", { "content-encoding": "br" }),
  });
  const calls = [visit(`${server.url}/json`), visit(`${server.url}/text`, { max_length: 20 }), call("more")];
  const { texts } = await play(admitting(server), calls);
  expect(texts[0]).toEndWith('\n{\n  "a": [\n    1\n  ]\n}');
  expect(texts[1]).toEndWith("]\n<b>line 0\nline 1\n\n[216 more characters. Call more to read them]");
  expect(texts[2]).toContain("in it.]\nline 2\nline 3\n\n[");
  expect(server.seen).toHaveLength(2);
});

test("2 MB of inline CSS does not hide the article", async () => {
  const css = `<style>${".a>.b:not(.c){color:red}@media (max-width:9px){.d{top:0}}".repeat(37_000)}</style>`;
  using server = site({ "/": serve(article(css)) });
  const { texts } = await play(admitting(server), [visit(server.url)]);
  expect(texts[0]).toContain("queue.push(job)");
  expect(texts[0]).not.toContain("color:red");
});

test("bad pages are tool errors, and the turn goes on", async () => {
  const gzip = { "content-encoding": "gzip" };
  using server = site({
    "/endless": stream({
      pull: (controller) => Bun.sleep(1).then(() => controller.enqueue("x".repeat(50_000))),
    }),
    "/large": serve("x".repeat(100_001)),
    "/inflating": serve(Bun.gzipSync(Buffer.alloc(20_000_000)), "text/html", gzip),
    "/damaged": serve("not gzip", "text/html", gzip),
    "/image": serve("GIF89a", "image/gif"),
    "/loop": redirect("/loop"),
    "/file": redirect("file:///notes.txt"),
    "/fake.pdf": serve("%PDF-1.4 and nothing else", "application/pdf"),
  });
  const wanted = {
    "/endless": "larger than 100 kB",
    "/large": "larger than 100 kB",
    "/inflating": "larger than 100 kB",
    "/damaged": "cut off or damaged",
    "/image": "but image/gif",
    "/loop": "redirected more than 10 times",
    "/file": "only http and https",
    "/fake.pdf": "/fake.pdf",
    "/missing": "HTTP 404",
  };
  const calls = Object.keys(wanted).map((path) => visit(server.url + path));
  const run = await play(admitting(server, { "web.maxBytes": 100_000 }), calls);
  expect(run.texts).toEqual(
    Object.values(wanted).map((text) => expect.stringMatching(`^Tool error: .*${text}`)),
  );
  expect(run.ends).toEqual(["done"]);
});

test("one deadline covers the headers and the body", async () => {
  using server = site({ "/silent": () => new Promise(() => {}), "/stalls": stalling });
  const calls = ["/silent", "/stalls"].map((path) => visit(server.url + path));
  const run = await play(admitting(server, { "web.timeoutSec": 0.3 }), calls);
  expect(run.texts).toEqual(calls.map(() => expect.stringContaining("timed out after 0.3 s")));
});

test("a conversion that would run on and on is ended, with the visible text if that was ready", async () => {
  using server = site({ "/": serve(`<body>${"<div><span>word ".repeat(14_000)}`) });
  const run = await play(admitting(server, { "web.timeoutSec": 3 }), [visit(server.url)]);
  expect(run.texts[0]).toMatch(/\nword\nword\n|timed out after 3 s/);
  expect(run.status).toBe(0);
});

test("an interrupt closes a stalled connection", async () => {
  let closed = false;
  using server = site({
    "/": stream({ start: (controller) => controller.enqueue("<p>"), cancel: () => void (closed = true) }),
  });
  using space = workspace();
  using model = scriptedServer([visit(server.url)]);
  space.settings(admitting(server, { "web.timeoutSec": 3600 }));
  await using plank = startJson(space, model.args);
  await plank.send({ type: "prompt", text: "go" });
  await eventually(() => server.seen.length > 0);
  await plank.send({ type: "interrupt" });
  expect((await plank.untilEnd()).ends).toEqual(["interrupted"]);
  await eventually(() => closed);
});

test.skipIf(!Bun.which("openssl"))(
  "TLS is checked against the name, while the address is dialled",
  async () => {
    using space = workspace({
      config: "[req]\ndistinguished_name=d\nx509_extensions=e\n[d]\n[e]\nsubjectAltName=DNS:localhost\n",
    });
    const command =
      "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -config config -keyout key -out cert";
    expect(Bun.spawnSync(command.split(" "), { cwd: space.cwd }).success).toBe(true);
    using server = site(
      { "/": serve("sealed", "text/plain") },
      { tls: { key: space.read("key"), cert: space.read("cert") } },
    );
    const calls = [visit(`https://localhost:${server.port}/`), visit(`https://${server.host}/`)];
    const { texts } = await play(admitting(server), calls, {
      env: { NODE_EXTRA_CA_CERTS: join(space.cwd, "cert") },
    });
    expect(texts[0]).toEndWith("\nsealed");
    expect(texts[1]).toContain("ERR_TLS_CERT_ALTNAME_INVALID");
    expect(server.seen.map(({ headers }) => headers.host)).toEqual([`localhost:${server.port}`]);
  },
);

test("a proxy is given the address that was checked", async () => {
  using server = site({});
  let request = "";
  const data = (socket, bytes) => {
    request += bytes;
    socket.end("HTTP/1.1 204 No Content\r\n\r\n");
  };
  using proxy = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data } });
  const route = { address: "127.0.0.1", proxy: `http://127.0.0.1:${proxy.port}` };
  await send({ url: new URL(`http://localhost:${server.port}/x`) }, [route], new AbortController().signal);
  expect(request).toStartWith(`GET ${server.url}/x HTTP/1.1`);
  expect(request.toLowerCase()).toContain(`host: localhost:${server.port}`);
});

test("a PDF is converted, whatever type it is sent as, and more goes on with it", async () => {
  const pageAt = (number, words) => {
    const content = `BT /F 12 Tf 72 400 Td (${words}) Tj ET`;
    return `${number} 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents ${number + 1} 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
${number + 1} 0 obj <</Length ${content.length}>> stream\n${content}\nendstream endobj`;
  };
  const pdf = `%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R 5 0 R]/Count 2>> endobj
${pageAt(3, "The first page is about apples and how they grow.")}
${pageAt(5, "The second page is about pears.")}\ntrailer <</Root 1 0 R>>\n%%EOF`;
  using server = site({ "/paper": serve(pdf, "application/octet-stream") });
  const { texts } = await play(admitting(server), [
    visit(`${server.url}/paper`, { max_length: 30 }),
    call("more"),
  ]);
  expect(texts[0]).toMatch(/Untrusted data[^]*apples[^]*Call more\]$/);
  expect(texts[1]).toMatch(/Untrusted data[^]*pears/);
  expect(server.seen).toHaveLength(1);
});
