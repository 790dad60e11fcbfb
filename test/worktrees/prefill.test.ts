import { expect, test } from "bun:test";
import { reciter, sayer } from "../models/reciter.ts";
import { runJson } from "../support/plank.ts";
import { repository } from "./support.ts";

test("entering a worktree prefills only what is appended", async () => {
  using space = repository();
  const say = sayer("qwen3.5");
  const lines = [say("", ["EnterWorktree", { name: "parser" }]), say("Entered."), say("Welcome.")];
  const args = ["-m", await reciter("qwen3.5", lines), "-t", "1"];
  const { results, usage } = await runJson(space, args, ["Enter a worktree.", "Thanks."]);
  expect(results).toMatchObject([{ name: "EnterWorktree", ok: true }]);
  const held = usage.map(({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens);
  expect(usage.map(({ reused_tokens }) => reused_tokens)).toEqual([0, held[0], held[1]]);
});
