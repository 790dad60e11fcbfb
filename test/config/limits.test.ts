// Each limit is run at its default and then lowered, so that a setting which is accepted but not applied fails here.
import { expect, test } from "bun:test";
import { readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tinyModel } from "../models/tiny.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { tiles } from "../vision/pictures.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

async function turn(space, settings, script, prompt = "Go") {
  space.settings(settings);
  using server = scriptedServer(script);
  return { ...(await runJson(space, server.args, [prompt])), sent: JSON.stringify(server.requests) };
}

async function indexedProject() {
  const body = (name) => `function ${name}() {\n${"  retryPolicy(attempts, delay);\n".repeat(30)}}\n`;
  const space = workspace(Object.fromEntries(["a", "b", "c", "d"].map((name) => [`${name}.js`, body(name)])));
  await runPlank(space, ["index", "build"]);
  return space;
}

test("tools.searchProjectTokens shortens a result", async () => {
  using space = await indexedProject();
  const script = [call("search_project", { query: "retry policy" }), "Done."];
  const length = async (settings) => (await turn(space, settings, script)).results[0].text.length;
  expect(await length({ "tools.searchProjectTokens": 256 })).toBeLessThan((await length({})) / 2);
});

test("index.retrievalTokens shortens what a prompt is given", async () => {
  using space = await indexedProject();
  const lines = async (settings) => {
    const { sent } = await turn(space, { "index.retrieval": true, ...settings }, ["Done."], "retry policy");
    return sent.split("retryPolicy(attempts").length - 1;
  };
  expect(await lines({ "index.retrievalTokens": 256 })).toBeLessThan((await lines({})) / 2);
});

test.each(["user", "feedback", "project", "reference"])(
  "memory.budgets.%s leaves out only its own",
  async (tag) => {
    using space = workspace();
    const tags = ["user", "feedback", "project", "reference"];
    writeFileSync(
      join(space.home, "MEMORY.md"),
      tags.map((each) => `- [${each}] a fact of ${each}\n`).join(""),
    );
    const { sent } = await turn(space, { [`memory.budgets.${tag}`]: 0 }, ["Done."]);
    expect(tags.filter((each) => !sent.includes(`a fact of ${each}`))).toEqual([tag]);
  },
);

test("agents.waitTimeoutSec ends the wait for a subagent that never answers", async () => {
  using space = workspace();
  const parent = [call("fanout", { tasks: ["Stall"] }), "Done."];
  const script = ({ messages }) =>
    messages.some(({ role, content }) => role === "user" && content.includes("Stall"))
      ? new Promise(() => {})
      : parent.shift();
  const { results, ends } = await turn(space, { "agents.waitTimeoutSec": 1 }, script);
  expect(results.at(-1).text).toMatch(/time/i);
  expect(ends).toEqual(["done"]);
});

test("images.maxTokens scales an image down", async () => {
  using space = workspace({ "a.png": tiles(1000, 1000) });
  const width = async (settings) => {
    const { sent } = await turn(space, settings, ["Done."], "@a.png");
    return (await new Bun.Image(Buffer.from(/base64,([^"]+)/.exec(sent)[1], "base64")).metadata()).width;
  };
  expect((await width({ "images.maxTokens": 128 })) / (await width({}))).toBeCloseTo(Math.sqrt(1 / 3), 1);
});

test("cache.maxAgeDays removes older snapshots", async () => {
  using space = workspace();
  const folder = join(space.home, "kv");
  // Each run has a model of its own, since reusing a snapshot would renew it.
  const run = async (seed) =>
    runPlank(space, ["-m", await tinyModel({ kind: "dense", seed }), "-n", "2", "-p", "Hi"]);
  await run(1);
  const old = readdirSync(folder).filter((name) => name.endsWith(".plankkv"));
  const left = () => readdirSync(folder).filter((name) => old.includes(name));
  const then = new Date(Date.now() - 3 * DAY_MS);
  old.forEach((name) => utimesSync(join(folder, name), then, then));
  await run(2);
  expect(left()).not.toBeEmpty();
  space.settings({ "cache.maxAgeDays": 2 });
  await run(3);
  expect(left()).toBeEmpty();
});
