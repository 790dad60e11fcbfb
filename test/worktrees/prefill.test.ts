import { expect, test } from "bun:test";
import { firstGoodRun } from "../models/attempts.ts";
import { realModel } from "../models/real.ts";
import { startJson } from "../support/plank.ts";
import { repository } from "./support.ts";

const FLAGS = "-t 1 -n 60 --max-steps 2 --nothink -c 4096 --tool-choice EnterWorktree".split(" ");

async function enterAndThank(sampling) {
  using space = repository();
  await using session = startJson(space, ["-m", await realModel(), ...FLAGS, ...sampling]);
  const { results, usage } = await session.ask("Enter a worktree with the name parser.");
  await session.ask("/config engine.toolChoice none");
  return { results, usages: [...usage, ...(await session.ask("Thanks.")).usage] };
}

test("with the real model, entering a worktree prefills only what is appended", async () => {
  const { results, usages } = await firstGoodRun(enterAndThank, (run) => run.results[0]?.ok);
  expect(results[0]).toMatchObject({ name: "EnterWorktree", ok: true });
  expect(usages.length).toBeGreaterThanOrEqual(3);
  for (const [index, { reused_tokens }] of usages.slice(1).entries()) {
    // The last token of a reply that was cut short may not have been decoded.
    const { prompt_tokens, generated_tokens } = usages[index];
    expect(reused_tokens).toBeGreaterThanOrEqual(prompt_tokens + generated_tokens - 1);
  }
}, 180_000);
