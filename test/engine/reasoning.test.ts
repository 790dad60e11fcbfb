import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "bun:test";
import { commonLength, replayTraces } from "../../src/engine/local/chat/framer.ts";
import {
  dictate,
  job,
  largestDifference,
  openRuntime,
  request,
  scratchHome,
  spell,
  user,
} from "../support/engine.ts";
import { runJson, workspace } from "../support/plank.ts";
import { editTool, families, familyModel } from "./families.ts";

const TOLERANCE = 0.1;
/** What is read again on a model with checkpoints: the few tokens between the user's words and the reply. */
const HEADER_TOKENS = 21;
const qwen = families["qwen3.5"];
const prefix = { system: "Be brief.", tools: [], project: "" };
const musing = "Hmm, let me think. ".repeat(8);
const thinks = { call: musing + qwen.call, answer: musing + qwen.answer };
const quick = { call: qwen.call.replace("Fix it.", ""), answer: qwen.answer.replace("Good.", "") };
const ask = (messages, more) =>
  request(messages, { prefix, callable: [editTool], keepReasoning: false, ...more });

/** One turn of a call and an answer. It returns the turn's first request, and how long the prompt was. */
function playTurn(runtime, messages, text, { call, answer } = thinks, more = {}) {
  messages.push(user(text.repeat(12)));
  const { tokens } = runtime.chat.framer.frame(
    more.prefix ?? prefix,
    messages,
    25,
    more.keepReasoning ?? false,
  );
  const { reply, logits } = dictate(runtime, ask(messages, more), call);
  messages.push(reply, {
    type: "result",
    callId: reply.calls[0].id,
    name: "edit",
    ok: true,
    text: "Edited.",
  });
  const last = dictate(runtime, ask(messages, more), answer).reply;
  messages.push(last);
  // Within a turn the prompt only grows.
  expect(last.usage.reusedTokens).toBe(tokens.length + reply.trace.sampled.length);
  expect(reply.usage.promptTokens).toBe(tokens.length);
  return {
    tokens,
    logits,
    reused: reply.usage.reusedTokens,
    end: last.usage.promptTokens + last.usage.generatedTokens,
  };
}

test.each(["qwen3", "qwen3.5", "gemma4", "gpt-oss", "glm"])(
  "%s gets past turns just as its template writes them",
  async (name) => {
    using home = scratchHome();
    using runtime = openRuntime(home, await familyModel(families[name]), { speculate: false });
    const { framer } = runtime.chat;
    const messages = [];
    let before = [];
    for (const text of ["one ", "two ", "three "]) {
      const untraced = [
        ...messages.map((message) => ({ ...message, trace: undefined })),
        user(text.repeat(12)),
      ];
      const { tokens, reused } = playTurn(runtime, messages, text, families[name]);
      expect(spell(runtime, tokens)).toBe(spell(runtime, framer.frame(prefix, untraced, 25, false).tokens));
      expect(spell(runtime, tokens)).not.toContain("Fix it.");
      expect(reused).toBeGreaterThanOrEqual(before.length - 4);
      expect(messages.at(-3).trace.offset).toBeGreaterThanOrEqual(before.length - 4);
      before = tokens;
    }
  },
);

describe.each(["dense", "sliding", "hybrid"])("a %s model", (kind) => {
  const open = async (home) => openRuntime(home, await familyModel(qwen, kind), { speculate: false });
  const tips = (home) => readdirSync(join(home.path, "kv")).length - 1;

  test("reads only the last turn again, across a resume, a rollback and a fork", async () => {
    using home = scratchHome();
    using elsewhere = scratchHome();
    using reference = await open(elsewhere);
    const expectExact = ({ tokens, logits }) => {
      const { sequence } = reference.cache;
      sequence.clear();
      for (let start = 0; start < tokens.length; start += 64) {
        sequence.append(tokens.slice(start, start + 64), 1);
      }
      expect(largestDifference(logits, reference.placed.model.lastLogits())).toBeLessThan(TOLERANCE);
    };
    const expectFollows = (earlier, later) => {
      expect(later.reused).toBeGreaterThanOrEqual(earlier.tokens.length - HEADER_TOKENS);
      expect(later.tokens.length).toBeLessThan(earlier.end);
      expectExact(later);
    };
    const messages = [];
    let second;
    {
      using runtime = await open(home);
      const first = playTurn(runtime, messages, "one ");
      second = playTurn(runtime, messages, "two ");
      expectFollows(first, second);
      // Nobody comes back to dropped reasoning, so its state is not written to the disk.
      expect(tips(home)).toBe(0);
      runtime.save();
    }
    using runtime = await open(home);
    const fork = [...messages];
    const third = playTurn(runtime, messages, "three ");
    expectFollows(second, third);
    const branch = playTurn(runtime, fork, "other ");
    expect(branch.reused).toBe(commonLength(branch.tokens, third.tokens));
    expectExact(branch);
    expectFollows(third, playTurn(runtime, messages, "four "));
    const rolledBack = playTurn(runtime, messages.slice(0, 4), "again ");
    expect(rolledBack.reused).toBe(commonLength(rolledBack.tokens, second.tokens));
    expectExact(rolledBack);
  });

  test("a turn with no reasoning costs nothing, and warming does the replay ahead", async () => {
    using home = scratchHome();
    using runtime = await open(home);
    const messages = [];
    const first = playTurn(runtime, messages, "one ", quick);
    const second = playTurn(runtime, messages, "two ");
    expect(second.reused).toBe(first.end);
    runtime.warm(ask(messages), job());
    const warmed = [...runtime.cache.sequence.tokens];
    const third = playTurn(runtime, messages, "three ");
    expect(commonLength(warmed, third.tokens)).toBe(warmed.length);
    expect(spell(runtime, third.tokens.slice(warmed.length))).toStartWith("three ");
    expect(tips(home)).toBe(0);
  });
});

test("the setting can change within a conversation", async () => {
  using home = scratchHome();
  using runtime = openRuntime(home, await familyModel(qwen), { speculate: false });
  const messages = [];
  const turns = [true, true, false, true].map((keepReasoning) =>
    playTurn(runtime, messages, "go ", thinks, { keepReasoning }),
  );
  expect(turns.map(({ tokens }) => spell(runtime, tokens).split(musing).length - 1)).toEqual([0, 2, 0, 2]);
  expect(turns[3].reused).toBe(turns[2].end);
});

test("through the executable, the window loses the reasoning and the log keeps it", async () => {
  // This template opens the thinking, and with no token to close it all that random weights write is reasoning.
  const model = await familyModel({ template: qwen.template }, "hybrid");
  using space = workspace();
  space.settings({ engine: { keepReasoning: false }, agent: { maxSteps: 1 } });
  const args = ["-m", model, "-t", "1", "-n", "60", "--temp", "0", "--no-tools", "-sys", "Be brief."];
  const first = await runJson(space, args, ["one", "two"]);
  const resumed = await runJson(space, [...args, "--continue"], ["/checkpoint", "six", "/rollback", "ten"]);
  const [one, two, six, ten] = [...first.usage, ...resumed.usage];
  expect(two.reused_tokens).toBeLessThan(one.prompt_tokens);
  expect(two.reused_tokens).toBeGreaterThanOrEqual(one.prompt_tokens - HEADER_TOKENS);
  expect(six.reused_tokens).toBeGreaterThanOrEqual(two.prompt_tokens - HEADER_TOKENS);
  expect(ten.reused_tokens).toBeGreaterThanOrEqual(two.prompt_tokens);
  expect(ten.prompt_tokens).toBe(six.prompt_tokens);
  const { id } = first.events.find(({ type }) => type === "session");
  const lines = readFileSync(join(space.home, "sessions", `${id}.jsonl`), "utf8")
    .trim()
    .split("\n");
  const replies = lines.map((line) => JSON.parse(line).message).filter((message) => message?.trace);
  expect(replies.map(({ thinking }) => thinking !== "")).toEqual([true, true, true, true]);
  const { tokens } = replayTraces(replies.slice(0, 3), replies[0].trace.key);
  const holds = ({ trace }) => tokens.join().includes(trace.sampled.join());
  expect(tokens.length).toBe(six.prompt_tokens + six.generated_tokens);
  expect(replies.slice(0, 3).map(holds)).toEqual([false, false, true]);
});
