import { expect, test } from "bun:test";
import { reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";
import { configure, mock } from "./support.ts";

test("finding one of 200 tools and calling it prefills only what is appended", async () => {
  const say = sayer("qwen3.5");
  const name = "mcp__archive__tool7";
  const lines = [say("", ["tool_search", { query: name }]), say("", [name, { exact: true }]), say("Done.")];
  const args = ["-m", await reciter("qwen3.5", lines), "-t", "1"];
  using space = workspace();
  configure(space, { archive: mock({ count: 200 }) });
  const { results, usage } = await runJson(space, args, ["Go"]);
  expect(results).toMatchObject([
    { ok: true, text: expect.stringContaining(name) },
    { name, ok: true, text: expect.stringContaining('{"exact":') },
  ]);
  const held = usage.map(({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens);
  expect(usage.map(({ reused_tokens }) => reused_tokens)).toEqual([0, held[0], held[1]]);

  using bare = workspace();
  const [without] = (await runJson(bare, [...args, "--max-steps", "1"], ["Go"])).usage;
  // This model takes a token for each byte.
  expect(usage[0].prompt_tokens - without.prompt_tokens).toBeLessThan(400);
});
