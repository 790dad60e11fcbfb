import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { admitting, play, redirect, serve, site, visit } from "./site.ts";

const page = serve("the page", "text/plain");

test("a project can neither give consent nor admit a host, even when trusted", async () => {
  using server = site({ "/": page });
  const project = { ...admitting(server), "permissions.allow": ["visit_page"] };
  const options = { args: ["--trust-project"], files: { ".plank/settings.json": JSON.stringify(project) } };
  const unconsented = await play({ "web.allowHosts": [server.host] }, [visit(server.url)], options);
  expect(unconsented.texts[0]).toMatch(/^Tool error: web access needs the user's consent.*web\.consent/);
  const calls = [visit(server.url), visit(`http://localhost:${server.port}`)];
  const unadmitted = await play({ "web.consent": true }, calls, options);
  expect(unadmitted.texts).toEqual(calls.map(() => expect.stringContaining("private or local address")));
  expect(server.seen).toEqual([]);
});

test.each([
  ["the address check", (from) => ({ "web.allowHosts": [from.host] }), "private or local address"],
  ["a deny rule", () => ({ "permissions.deny": ["visit_page(localhost)"] }), "visit_page(localhost) denies"],
  ["an ask rule", () => ({ "permissions.ask": ["visit_page(localhost)"] }), "needs the user's approval"],
  [
    "the end of an allow rule",
    () => ({ "web.consent": false, "permissions.allow": ["visit_page(127.0.0.1)"] }),
    "consent",
  ],
])("a redirect stops at %s", async (_, settings, reason) => {
  using target = site({ "/": page });
  using from = site({ "/": redirect(`http://localhost:${target.port}/`) });
  const base = { "web.consent": true, "web.allowHosts": [from.host, target.host] };
  const { texts } = await play({ ...base, ...settings(from) }, [visit(from.url)]);
  expect(texts[0]).toContain(reason);
  expect([from.seen.length, target.seen.length]).toEqual([1, 0]);
});

test("a deny rule with a port is reported, and nothing is fetched meanwhile", async () => {
  using server = site({ "/": page });
  const settings = admitting(server, { "permissions.deny": [`visit_page(${server.host})`] });
  const { texts, notices } = await play(settings, [visit(server.url)]);
  expect(notices.join()).toContain("no port or path");
  expect(texts[0]).toContain("needs the user's approval");
  expect(server.seen).toEqual([]);
});

test.each([
  ["yes", undefined],
  ["always", true],
])("the answer %s covers later calls and redirects", async (answer, saved) => {
  using server = site({ "/": page, "/old": redirect("/") });
  using space = workspace();
  using model = scriptedServer([visit(`${server.url}/old`), visit(server.url), "All read."]);
  space.settings({ web: { allowHosts: [server.host] } });
  await using terminal = startTerminal(space, model.args);
  await terminal.send("go");
  await terminal.see("Let the model use the web");
  expect(server.seen).toEqual([]);
  await terminal.answer(answer);
  await terminal.see("All read.");
  expect(server.seen).toHaveLength(3);
  expect(JSON.parse(readFileSync(join(space.home, "settings.json"), "utf8")).web.consent).toBe(saved);
});
