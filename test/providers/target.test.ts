import { expect, test } from "bun:test";
import { parseTarget } from "../../src/features/models/target.ts";
import { runJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const present = { provider: "openai", baseUrl: "here:1" };

test.each([
  ["openai:m http://box:8080/v1", "openai", "m", "http://box:8080/v1"],
  ["http://box:8080", "openai", undefined, "http://box:8080"],
  ["openai:qwen3:8b localhost:11434", "openai", "qwen3:8b", "localhost:11434"],
  ["anthropic:m [::1]:8080/v1", "anthropic", "m", "[::1]:8080/v1"],
  ["openai: 10.0.0.2:8080", "openai", undefined, "10.0.0.2:8080"],
  ["m box:8080", "openai", "m", "box:8080"],
  ["qwen3:8", "openai", "qwen3:8", "here:1"],
  ["my model:8b", "openai", "my model:8b", "here:1"],
  ['"my model:8"', "openai", "my model:8", "here:1"],
  ["~/old disk:2/m.gguf", undefined, "~/old disk:2/m.gguf", "here:1"],
])("/model %s", (argument, provider, model, baseUrl) => {
  expect(parseTarget(argument, present, "openai")).toEqual({ provider, model, baseUrl });
});

test("/model takes an address as --base-url does", async () => {
  using space = workspace();
  using first = scriptedServer([]);
  using second = scriptedServer(["From the second."]);
  const run = await runJson(space, first.args, [`/model openai:m ${new URL(second.url).host}`, "Hi"]);
  expect(run.text).toEndWith("From the second.");
});
