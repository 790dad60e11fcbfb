import { expect, test } from "bun:test";
import { copyFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { realModel } from "../models/real.ts";
import { executable, startJson, workspace } from "../support/plank.ts";

const model = await realModel();
const SMALL_RUN = ["-t", "1", "-c", "2048", "-n", "8", "--temp", "0", "--nothink", "--no-tools"];

/** Prints how many engines the home has, and asks for the GPU if it has one. */
function askingForGpu(otherwise = ":") {
  const count = `'${executable}' engine status | grep -c 'token window'`;
  const ask = 'echo "GPU not available: test" > "$PLANK_GPU_YIELD_FILE"';
  return `!!n=$(${count}); echo engines=$n; if [ $n != 0 ]; then ${ask}; else ${otherwise}; fi`;
}

test("a yielded command runs while no engine exists, and the next reply reads only new tokens", async () => {
  using space = workspace();
  await using plank = startJson(space, ["-m", model, ...SMALL_RUN]);
  const [before] = (await plank.ask("Name a colour.")).usage;
  expect((await plank.ask(askingForGpu())).text).toBe("engines=1\nengines=0\n");
  const [after] = (await plank.ask("Name another.")).usage;
  // The last token of a reply is sampled, and read only with the next prompt.
  expect(after.reused_tokens).toBeGreaterThanOrEqual(before.prompt_tokens + before.generated_tokens - 1);
});

test("a reload that fails is named, and tried again at each prompt", async () => {
  using space = workspace();
  const copy = join(space.cwd, "model.gguf");
  copyFileSync(model, copy);
  await using plank = startJson(space, ["-m", copy, ...SMALL_RUN]);
  await plank.ask("Hello.");
  const { notices } = await plank.ask(askingForGpu("mv model.gguf moved"));
  expect(notices.at(-1)).toMatch(/did not load again.*model\.gguf/);
  expect((await plank.ask("Still there?")).ends).toEqual(["error"]);
  renameSync(join(space.cwd, "moved"), copy);
  expect((await plank.ask("And now?")).ends).toEqual(["done"]);
});
