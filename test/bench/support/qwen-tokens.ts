import { join } from "node:path";
import { llamaSource } from "../../../native/toolchain/llama.ts";
import { withVocabulary } from "../../models/vocabulary.ts";
import { openRuntime, scratchHome } from "../../support/engine.ts";

/** The tokens of each request's messages and tools, as Qwen3's template and vocabulary would have them. */
export async function countQwenTokens(requests) {
  using home = scratchHome();
  const template = await Bun.file(join(await llamaSource(), "models/templates/Qwen-Qwen3-0.6B.jinja")).text();
  using runtime = openRuntime(home, await withVocabulary("qwen2"), { template, window: 512 });
  return requests.map(({ messages, tools }) => {
    const textOf = ({ content }) =>
      Array.isArray(content) ? content.map(({ text }) => text).join("") : content;
    const [system, ...rest] = messages.map(textOf);
    const prefix = { system, project: "", tools: tools.map((tool) => tool.function) };
    const users = rest.map((text) => ({ type: "user", text }));
    return runtime.chat.framer.frame(prefix, users, 25).tokens.length;
  });
}
