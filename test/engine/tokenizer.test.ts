import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { PromptTokenizer } from "../../src/engine/local/chat/tokenizer.ts";
import { realModel } from "../models/real.ts";
import { withVocabulary } from "../models/vocabulary.ts";
import { openRuntime, scratchHome } from "../support/engine.ts";

const words = fc.array(
  fc.constantFrom("a", " the", "\n", "  ", "<", "é", "東", "🙂", "\0", "</s>", "<tool_call>"),
);

test("SentencePiece: a marker in content stays text, and no space is slipped in around it", async () => {
  using home = scratchHome();
  using runtime = openRuntime(home, await withVocabulary("llama-spm", ["<tool_call>"]));
  const { model } = runtime.placed;
  const tokenizer = new PromptTokenizer(model, "<tool_call>");
  const specials = new Set(model.facts.specialTokens.map(({ id }) => id));
  expect(model.tokenize("x<tool_call>").some((token) => specials.has(token))).toBe(true);
  const property = fc.property(words, (parts) => {
    const text = `Start${parts.join("")}`;
    const tokens = tokenizer.tokenize([{ text, from: "content" }]);
    expect(tokens.filter((token) => specials.has(token))).toEqual([]);
    expect(Buffer.concat(tokens.map((token) => Buffer.from(model.piece(token)))).toString()).toBe(` ${text}`);
  });
  await fc.assert(property, { seed: 6, numRuns: 300 });
});

test("the seams between template and content leave no trace in the real vocabulary's tokens", async () => {
  using home = scratchHome();
  using runtime = openRuntime(home, await realModel(), { window: 512 });
  const { model } = runtime.placed;
  const plain = words.map((parts) => parts.filter((part) => part.length < 4).join(""));
  const property = fc.property(plain, plain, (template, content) => {
    const segments = [
      { text: `user\n${template}`, from: "template" },
      { text: content, from: "content" },
    ];
    expect(runtime.chat.tokenizer.tokenize(segments)).toEqual(model.tokenize(`user\n${template}${content}`));
  });
  await fc.assert(property, { seed: 7, numRuns: 200 });
});
