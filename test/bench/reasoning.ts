import { editTool, families, familyModel } from "../engine/families.ts";
import { dictate, openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { filler } from "./support/measure.ts";

const TURNS = 6;
const CALLS_PER_TURN = 2;
const RESULT_TOKENS = 300;
const qwen = families["qwen3.5"];
const prefix = { system: "Be brief.", tools: [], project: "" };

/** The tiny models spend a token on each byte. */
const textOf = (tokens, seed) => filler(tokens, seed).slice(0, tokens);

/** What `engine.keepReasoning` costs either way. Replies are dictated, so this says nothing of their quality. */
export default async function measure() {
  const cases = [
    ["dense", 0],
    ["dense", 100],
    ["dense", 500],
    ["sliding", 500],
    ["hybrid", 500],
  ];
  const rows = [];
  for (const [kind, thinkingTokens] of cases) {
    const path = await familyModel(qwen, kind);
    const [kept, dropped] = [true, false].map((keepReasoning) => play(path, thinkingTokens, keepReasoning));
    const row = (name, value, more) => ({
      name: `${kind}, ${thinkingTokens} tokens of thinking a step: ${name}`,
      value,
      unit: "tokens",
      ...more,
    });
    rows.push(
      row("prefilled, kept", kept.prefilled),
      row("prefilled, dropped", dropped.prefilled, {
        atMost: kept.prefilled + (thinkingTokens && dropped.lastTurnStart),
      }),
      row("peak window, kept", kept.peak),
      row("peak window, dropped", dropped.peak, {
        atMost: kept.peak - (TURNS - 1) * (CALLS_PER_TURN + 1) * thinkingTokens,
      }),
    );
  }
  return rows;
}

function play(path, thinkingTokens, keepReasoning) {
  using home = scratchHome();
  using runtime = openRuntime(home, path, { speculate: false, window: 16_384, batch: 512 });
  const messages = [];
  const totals = { prefilled: 0, peak: 0, lastTurnStart: 0 };
  const step = (written) => {
    const text = textOf(thinkingTokens, messages.length) + written.slice(written.indexOf("\n</think>"));
    const { reply } = dictate(
      runtime,
      request(messages, { prefix, callable: [editTool], keepReasoning }),
      text,
    );
    const { promptTokens, reusedTokens, generatedTokens } = reply.usage;
    totals.prefilled += promptTokens - reusedTokens;
    totals.peak = Math.max(totals.peak, promptTokens + generatedTokens);
    totals.lastTurnStart = messages.at(-1).type === "user" ? promptTokens : totals.lastTurnStart;
    const result = ({ id, name }) => ({
      type: "result",
      callId: id,
      name,
      ok: true,
      text: textOf(RESULT_TOKENS, messages.length),
    });
    messages.push(reply, ...reply.calls.map(result));
  };
  for (let turn = 0; turn < TURNS; turn++) {
    messages.push(user(textOf(60, turn)));
    [...Array(CALLS_PER_TURN).fill(qwen.call), qwen.answer].forEach(step);
  }
  return totals;
}
