import { expect, test } from "bun:test";
import { reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { treeOf } from "./support.ts";

test("/rewind lists the prompts, takes back what came with one, and can be taken back", async () => {
  using space = workspace({ a: "1", notes: "attached text" });
  const turn = (command) => [call("bash", { command }), "Done."];
  using server = scriptedServer([...turn("printf 2 > a"), ...turn("rm a"), ...turn("touch b"), "Fine."]);
  const first = await runJson(space, server.args, ["/rewind", "One", "Two, see @notes", "Three", "/rewind"]);
  expect(first.notices).toContain("There is no prompt to return to.");
  expect(first.text).toEndWith(" 1  Three\n 2  Two, see @notes\n 3  One\nChoose one with /rewind N.\n");
  const latest = treeOf(space.cwd);
  const resumed = [...server.args, "--continue"];
  const { text, ends } = await runJson(space, resumed, ["/rewind 4", "/rewind x", "/rewind 2", "Instead"]);
  expect(ends).toEqual(["error", "error", "done", "done"]);
  expect(text).toStartWith("Restored a\nRemoved b\nRewound to before: Two, see @notes\n");
  expect(space.read("a")).toBe("2");
  const sent = JSON.stringify(server.requests.at(-1).messages);
  expect(["One", "Two", "attached text"].map((words) => sent.includes(words))).toEqual([true, false, false]);
  await runJson(space, resumed, ["/rollback before-rewind", "/undo"]);
  expect(treeOf(space.cwd)).toEqual(latest);
});

test("after /rewind a local model reads only the new prompt", async () => {
  using space = workspace({ a: "1" });
  const say = sayer("qwen3.5");
  const script = [say("Hello."), say("", ["bash", { command: "echo more >> a" }]), say("Done.")];
  const flags = ["-m", await reciter("qwen3.5", script), "-t", "1"];
  const { usage, events } = await runJson(space, flags, ["Hi", "Change a", "/rewind 1", "Another way"]);
  const [greeting, , , again] = usage;
  expect(again.reused_tokens).toBeGreaterThanOrEqual(greeting.prompt_tokens + greeting.generated_tokens);
  expect(events.filter(({ type }) => type === "changes")).toHaveLength(2);
  expect(space.read("a")).toBe("1more\n");
});
