import { expect, test } from "bun:test";
import { realModel } from "../models/real.ts";
import { runJson, startJson, workspace } from "../support/plank.ts";
import { configure, mock } from "./support.ts";

const FLAGS = "-t 1 --temp 0 -n 60 --max-steps 1 --nothink -c 4096 --tool-choice tool_search".split(" ");
const PROMPT = 'Search for the query "archive record".';

test("with the real model, finding one of 200 tools and calling it prefills only what is appended", async () => {
  using space = workspace();
  configure(space, { archive: mock({ count: 200 }) });
  await using session = startJson(space, ["-m", await realModel(), ...FLAGS]);
  const search = await session.ask(PROMPT);
  const { name } = JSON.parse(search.results[0].text.split("\n")[0]);
  expect(name).toStartWith("mcp__archive__tool");
  await session.ask(`/config engine.toolChoice ${name}`);
  const use = await session.ask("Call it.");
  expect(use.results[0]).toMatchObject({ name, ok: true, text: expect.stringContaining('{"exact":') });
  await session.ask("/config engine.toolChoice none");
  const usages = [...search.usage, ...use.usage, ...(await session.ask("Thanks.")).usage];
  expect(usages.length).toBeGreaterThanOrEqual(3);
  for (const [index, { reused_tokens }] of usages.slice(1).entries()) {
    // The last token of a reply that was cut short may not have been decoded.
    const { prompt_tokens, generated_tokens } = usages[index];
    expect(reused_tokens).toBeGreaterThanOrEqual(prompt_tokens + generated_tokens - 1);
  }

  using bare = workspace();
  const [without] = (await runJson(bare, ["-m", await realModel(), ...FLAGS], [PROMPT])).usage;
  expect(usages[0].prompt_tokens - without.prompt_tokens).toBeLessThan(100);
}, 180_000);
