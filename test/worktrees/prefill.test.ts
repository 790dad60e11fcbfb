import { expect, test } from "bun:test";
import { realModel } from "../models/real.ts";
import { startJson } from "../support/plank.ts";
import { repository } from "./support.ts";

const FLAGS = "-t 1 --temp 0 -n 60 --max-steps 2 --nothink -c 4096 --tool-choice EnterWorktree".split(" ");

test("with the real model, entering a worktree prefills only what is appended", async () => {
  using space = repository();
  await using session = startJson(space, ["-m", await realModel(), ...FLAGS]);
  const first = await session.ask("Enter a worktree with the name parser.");
  expect(first.results[0]).toMatchObject({ name: "EnterWorktree", ok: true });
  await session.ask("/config engine.toolChoice none");
  const usages = [...first.usage, ...(await session.ask("Thanks.")).usage];
  expect(usages.length).toBeGreaterThanOrEqual(3);
  for (const [index, { reused_tokens }] of usages.slice(1).entries()) {
    // The last token of a reply that was cut short may not have been decoded.
    const { prompt_tokens, generated_tokens } = usages[index];
    expect(reused_tokens).toBeGreaterThanOrEqual(prompt_tokens + generated_tokens - 1);
  }
}, 180_000);
