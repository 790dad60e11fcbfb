import { expect, test } from "bun:test";
import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { realModel } from "../models/real.ts";
import { cue, reciter, sayer } from "../models/reciter.ts";
import { STEADY_PROMPT, WITH_SESSION_NOTE, executable, runJson, workspace } from "../support/plank.ts";

const model = await realModel();
const flags = ["-m", model, "-t", "1", "--temp", "0", "--nothink", "-n", "100", "--max-steps", "3"];

/** A network namespace with no interfaces, where the system allows one. */
const offline = [
  ["unshare", "--net"],
  ["unshare", "--net", "--map-root-user"],
]
  .map(([program, ...rest]) => [Bun.which(program), ...rest])
  .find((command) => command[0] && Bun.spawnSync([...command, "true"]).success);

test(`the executable alone${offline ? ", with no network," : ""} answers a question about a file by calling a tool`, async () => {
  using space = workspace({ "notes.txt": "The secret word is marmalade.\n" });
  const folder = join(space.root, "alone");
  mkdirSync(folder);
  copyFileSync(executable, join(folder, "plank"));
  const say = sayer("qwen3.5");
  const lines = [say("", ["read", { path: "notes.txt" }]), cue("is marmalade"), say("Marmalade.")];
  const args = ["-m", await reciter("qwen3.5", lines), "-t", "1", "-p", "What is the secret word?"];
  const child = Bun.spawn([...(offline ?? []), join(folder, "plank"), ...args], {
    cwd: space.cwd,
    env: { HOME: space.env.HOME, PATH: folder, ...STEADY_PROMPT },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [answer, errors, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  expect([answer, status], errors).toEqual(["Marmalade.\n", 0]);
});

test("a second session prefills at most 200 tokens, and a resumed one only what is new", async () => {
  using space = workspace({
    "AGENTS.md": "Indent with tabs. Keep functions short. Run the tests. ".repeat(20),
  });
  Bun.spawnSync(["git", "init", "--quiet"], { cwd: space.cwd });
  const brief = [...flags, "-n", "6", "--max-steps", "1"];
  const [first] = (await runJson(space, brief, ["Hello"], WITH_SESSION_NOTE)).usage;
  const [second] = (await runJson(space, brief, ["What is this project?"], WITH_SESSION_NOTE)).usage;
  const [resumed] = (await runJson(space, [...brief, "--continue"], ["Go on"], WITH_SESSION_NOTE)).usage;
  expect(first.prompt_tokens - first.reused_tokens).toBeGreaterThan(400);
  expect(second.prompt_tokens - second.reused_tokens).toBeLessThanOrEqual(200);
  expect(resumed.reused_tokens).toBe(second.prompt_tokens + second.generated_tokens);
});
