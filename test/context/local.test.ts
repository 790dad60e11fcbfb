import { expect, test } from "bun:test";
import { realModel } from "../models/real.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, workspace } from "../support/plank.ts";
import { filler } from "./support.ts";

const BOUNDS = ["-t", "1", "--temp", "0", "--max-steps", "2", "--no-tools", "--nothink", "-c", "4096"];
const prefilled = (usage) => usage.prompt_tokens - usage.reused_tokens;
const endOf = (usage) => usage.prompt_tokens + usage.generated_tokens;

test.each([
  ["the real model", realModel],
  ["a hybrid model", () => tinyModel({ kind: "hybrid" })],
])("with %s, a summary and the turn after a failed one prefill only what is new", async (_name, model) => {
  using space = workspace();
  // No summary is complete in one token, so this one is rejected as cut.
  const run = await runJson(
    space,
    ["-m", await model(), ...BOUNDS, "-n", "1"],
    [filler(200), "/compact", "Go on."],
  );
  const position = run.usage.findIndex(({ lane }) => lane === "compaction");
  const [first, summary] = run.usage.slice(position - 1);
  const next = run.usage.slice(position).find(({ lane }) => lane === "main");
  expect(run.notices.join()).toContain("Compaction produced no summary");
  expect(summary.reused_tokens).toBeGreaterThanOrEqual(endOf(first) - 1);
  expect(next.reused_tokens).toBeGreaterThanOrEqual(endOf(first) - 1);
  expect(prefilled(next)).toBeLessThan(50);
});

test("a message that only the tokenizer finds too large is named, and leaves the session usable", async () => {
  using space = workspace();
  const args = ["-m", await tinyModel({ kind: "hybrid" }), ...BOUNDS, "-n", "4"];
  const run = await runJson(space, args, [filler(1500), "hi"]);
  expect(run.ends[0]).toBe("error");
  expect(run.usage[0].prompt_tokens).toBeLessThan(1000);
  expect(run.notices.join()).toMatch(/Your message \(6 kB/);
});
