import { rmSync } from "node:fs";
import { join } from "node:path";
import { realModel } from "../models/real.ts";
import { WITH_SESSION_NOTE, runJson, startJson, workspace } from "../support/plank.ts";
import { THREADS, alternate, filler, medianOf } from "./support/measure.ts";

/** From starting the process to the first token of a resumed 4,000-token session, with and without the cache. */
export default async function resume() {
  using space = workspace({ "AGENTS.md": filler(300, 1) });
  const args = ["-m", await realModel(), "-t", THREADS, "-n", "4", "--temp", "0", "--max-steps", "1"];
  const [fresh] = (await runJson(space, args, ["Hello"], WITH_SESSION_NOTE)).usage;
  const [second] = (await runJson(space, args, ["What does this project do?"], WITH_SESSION_NOTE)).usage;
  await runJson(space, args, [filler(4000 - fresh.prompt_tokens)]);
  const firstToken = async () => {
    const started = performance.now();
    await using plank = startJson(space, [...args, "--continue"]);
    await plank.send({ type: "prompt", text: "Go on." });
    await plank.until(({ type }) => ["text", "thinking", "usage"].includes(type));
    const seconds = (performance.now() - started) / 1000;
    await plank.finish();
    return { seconds };
  };
  const withoutCache = () => {
    rmSync(join(space.home, "kv"), { recursive: true });
    return firstToken();
  };
  const [warm, cold] = (await alternate(3, [firstToken, withoutCache])).map((runs) =>
    medianOf(runs, "seconds"),
  );
  return [
    {
      name: "prefilled by a project's first session",
      value: fresh.prompt_tokens - fresh.reused_tokens,
      unit: "tokens",
    },
    {
      name: "prefilled by its second",
      value: second.prompt_tokens - second.reused_tokens,
      unit: "tokens",
      atMost: 200,
    },
    { name: "resume to first token, with the cache", value: warm, unit: "s" },
    { name: "resume to first token, cache deleted", value: cold, unit: "s" },
    { name: "resume to first token, ratio", value: cold / warm, unit: "x", atLeast: 10 },
  ];
}
