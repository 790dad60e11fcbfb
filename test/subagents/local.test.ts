import { expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EngineSlot } from "../../src/engine/slot.ts";
import { realModel } from "../models/real.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, workspace } from "../support/plank.ts";

const SMALL_RUN = ["-t", "1", "-n", "6", "--temp", "0", "--nothink", "--tool-choice", "none"];
const sizeOf = ({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens;

/** A long prompt, a long task for a subagent, and a short prompt. */
async function delegate(space, model, window, words, command = "/subagent") {
  const filler = (word) => `${word} `.repeat(words);
  const prompts = [
    `${filler("red")}\nName a colour.`,
    `${command} ${filler("cat")}\nName an animal.`,
    "Another.",
  ];
  const { usage, notices } = await runJson(space, ["-m", model, "-c", String(window), ...SMALL_RUN], prompts);
  expect(
    usage.map(({ lane }) => lane),
    notices.join("\n"),
  ).toEqual(["main", "agent-1", "main"]);
  const [before, child, after] = usage;
  // The last token of a reply is sampled, and read only with the next prompt.
  expect(after.reused_tokens).toBeGreaterThanOrEqual(sizeOf(before) - 1);
  return { before, child };
}

test.each([
  ["the real model", realModel, 1536, 480, 1],
  ["a hybrid model", () => tinyModel({ kind: "hybrid" }), 12_288, 1400, 4],
  ["a sliding-window model", () => tinyModel({ kind: "sliding" }), 12_288, 1400, 4],
])(
  "with %s, a subagent starts from the cached prefix, and its parent reads nothing again though both cannot fit",
  async (_name, model, window, words, tokensPerWord) => {
    using space = workspace();
    const { before, child } = await delegate(space, await model(), window, words);
    const parentsOwn = before.prompt_tokens - child.reused_tokens;
    expect(parentsOwn).toBeLessThan((words + 60) * tokensPerWord);
    expect(sizeOf(child) + parentsOwn).toBeGreaterThan(window);
  },
);

test("a definition's own local model takes the main one's place, and the parent's cache survives", async () => {
  using space = workspace();
  mkdirSync(join(space.home, "agents"));
  writeFileSync(
    join(space.home, "agents/other.md"),
    `---\nmodel: ${await tinyModel({ kind: "dense" })}\n---`,
  );
  const { child } = await delegate(space, await tinyModel({ kind: "hybrid" }), 8192, 10, "/subagent:other");
  expect(child.reused_tokens).toBe(0);
});

function recorded(name, log, generating = Promise.resolve()) {
  return {
    open: async () => void log.push(`open ${name}`),
    release: async () => void log.push(`release ${name}`),
    generate: () => (log.push(`generate ${name}`), generating),
  };
}

test("requests to one local engine run together, and engines take turns: one in memory, none while a command has the GPU", async () => {
  const log = [];
  const first = Promise.withResolvers();
  const slot = new EngineSlot(recorded("main", log, first.promise));
  const { signal } = new AbortController();
  const leaving = new AbortController();
  const running = slot.generate({ signal });
  void slot.generate({ signal });
  const abandoned = slot
    .generate({ signal: leaving.signal }, { guest: recorded("other", log) })
    .catch(() => log.push("gave up"));
  const vacated = slot.vacate();
  const visit = slot.generate({ signal }, { guest: recorded("guest", log) });
  await Bun.sleep(0);
  leaving.abort();
  await abandoned;
  first.resolve();
  await Promise.all([running, vacated, Bun.sleep(0)]);
  log.push("command");
  await slot.reoccupy(signal);
  await visit;
  expect(log.join(", ")).toBe(
    "generate main, generate main, gave up, release main, command, open main, release main, generate guest",
  );
});

test("a definition that names one of Claude's models runs on the local one", async () => {
  using space = workspace({ ".claude/agents/helper.md": "---\nmodel: sonnet\n---\nHelp.\n" });
  const args = ["-m", await tinyModel({ kind: "hybrid" }), "-c", "12288", ...SMALL_RUN];
  const { usage, notices } = await runJson(space, args, ["/subagent:helper Name an animal."]);
  expect(usage[0], notices.join("\n")).toMatchObject({ lane: "agent-1" });
});
