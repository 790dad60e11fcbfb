import { afterAll, expect, test } from "bun:test";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { openChat } from "../../src/engine/local/chat/chat.ts";
import { commonLength } from "../../src/engine/local/chat/framer.ts";
import { samplerOptions } from "../../src/engine/local/chat/sampling.ts";
import { readTaggedValues } from "../../src/engine/local/chat/tagged-arguments.ts";
import { openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { editTool, families, familyModel, templateFolder } from "./families.ts";

const home = scratchHome();
afterAll(() => home[Symbol.dispose]());

const ARGUMENTS = { new: "if y:\n    x = 2", path: "a.py", old: "x = 1" };
const prefix = { system: "", tools: [editTool], project: "" };

/** The call as the template itself writes it, up to wherever the reply might end. */
function spellings({ dialect }) {
  const calls = [{ id: "call00001", name: "edit", arguments: JSON.stringify(ARGUMENTS) }];
  const reply = { type: "assistant", text: "", thinking: "", calls, stop: "done" };
  const result = { type: "result", callId: "call00001", name: "edit", ok: true, text: "RESULT" };
  const asked = dialect.render(prefix, [user("Go")], null, String);
  const whole = dialect.render(
    prefix,
    [user("Go"), reply, result].map((each) => dialect.translate(each)),
    null,
    String,
  );
  const written = whole.slice(commonLength(asked, whole), whole.indexOf("RESULT"));
  return Array.from({ length: Math.min(written.length, 150) }, (_, cut) =>
    written.slice(0, written.length - cut),
  );
}

function readsCall({ dialect, layer }, syntax, texts) {
  layer.begin(syntax, samplerOptions({}, {}));
  return texts.some((text) => {
    try {
      const [call] = dialect.parse(text, false, syntax).calls;
      const typed = syntax.argumentTags ? readTaggedValues(call, syntax.argumentTags, [editTool]) : call;
      return (
        typed.name === "edit" && !typed.problem && Bun.deepEquals(JSON.parse(typed.arguments), ARGUMENTS)
      );
    } catch {
      return false;
    }
  });
}

test("under every template of llama.cpp's, our grammars load, and our parser reads each call that its own does", async () => {
  using runtime = openRuntime(home, await familyModel(families.qwen3));
  const folder = await templateFolder();
  const unordered = { ...editTool, parameters: { ...editTool.parameters, required: [] } };
  const verdicts = readdirSync(folder)
    .filter((file) => file.endsWith(".jinja"))
    .map((file) => {
      const chat = openChat(runtime.placed.model, readFileSync(join(folder, file), "utf8"));
      const texts = spellings(chat);
      const theirs = chat.layer.apply({
        messages: [{ role: "user", content: "Go" }],
        tools: [unordered],
        thinking: false,
      });
      const ours = ["auto", "required"].map((toolChoice) => {
        const asked = request([user("Go")], { callable: [editTool], toolChoice, thinking: "off" });
        return readsCall(chat, chat.dialect.syntax(asked), texts);
      });
      return { file, theirs: readsCall(chat, theirs, texts), ours: ours.every(Boolean) };
    });
  expect(verdicts.filter(({ theirs }) => theirs).length).toBeGreaterThan(35);
  expect(verdicts.filter(({ theirs, ours }) => theirs && !ours)).toEqual([]);
});
