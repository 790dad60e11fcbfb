import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { clearOldResults, compose, layOut } from "../../src/agent/compaction/layout.ts";
import { sizeOf } from "../../src/agent/compaction/size.ts";
import { deriveContext } from "../../src/session/context.ts";

const ROOM = 9000;
const text = fc
  .tuple(fc.string({ unit: "grapheme", minLength: 1, maxLength: 4 }), fc.constantFrom(1, 20, 300, 4000))
  .map(([piece, count]) => piece.repeat(count));
const step = fc.record({ prompt: fc.option(text), text, results: fc.array(text, { maxLength: 3 }) });
const conversations = fc.array(step, { minLength: 1, maxLength: 12 }).map((steps) => [
  { type: "user", text: "first" },
  ...steps.flatMap(({ prompt, text: said, results }, index) => {
    const calls = results.map((content, at) => ({
      id: `${index}.${at}`,
      name: "write",
      arguments: JSON.stringify({ content }),
    }));
    return [
      ...(prompt === null ? [] : [{ type: "user", text: prompt }]),
      { type: "assistant", text: said, thinking: said, calls, stop: "done", usage: {}, trace: {} },
      ...calls.map(({ id, name }, at) => ({ type: "result", callId: id, name, ok: true, text: results[at] })),
    ];
  }),
  { type: "user", text: "latest" },
]);

test("a rebuild keeps calls with results, valid text and both requests, and no old token ids", async () => {
  const property = fc.property(conversations, (messages) => {
    const summarised = compose(layOut(messages, ROOM, ROOM + 1000), ["summary"]);
    expect(sizeOf(summarised)).toBeLessThan(ROOM * 0.7);
    for (const rebuilt of [summarised, clearOldResults(messages)]) {
      expect(deriveContext([{ type: "rebuild", messages: rebuilt }]).messages).toEqual(rebuilt);
      expect(rebuilt).toContainEqual(messages[0]);
      expect(rebuilt.at(-1)).toEqual(messages.at(-1));
      expect(
        rebuilt.filter((message) => message.trace || message.usage || !message.text.isWellFormed()),
      ).toEqual([]);
      for (const call of rebuilt.flatMap((message) => message.calls ?? [])) {
        expect(JSON.parse(call.arguments)).toHaveProperty("content");
      }
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 150 });
});
