import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startEditor } from "../acp/editor.ts";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { tiles } from "../vision/pictures.ts";
import { serve, site, visit } from "./site.ts";

test("an editor's always says that it is saved for the web, and only there", async () => {
  using server = site({ "/": serve("the page", "text/plain") });
  using space = workspace();
  using model = scriptedServer([visit(server.url), call("write", { path: "a", content: "a" }), "Done."]);
  space.settings({ web: { allowHosts: [server.host] } });
  await using editor = await startEditor(space, [...model.args, "--approve", "ask"], {
    answer: () => "always",
  });
  await (await editor.open()).prompt("Go");
  expect(editor.questions.map(({ options }) => options[1].name)).toEqual([
    "Always allow (saved in your settings)",
    "Allow for this thread",
  ]);
  expect(JSON.parse(readFileSync(join(space.home, "settings.json"), "utf8")).web.consent).toBe(true);
});

test("an image pasted in an editor reaches the model and leaves no file, and a broken one is an error", async () => {
  using space = workspace();
  using model = scriptedServer(["Seen.", "Broken."]);
  await using editor = await startEditor(space, model.args);
  const thread = await editor.open();
  const image = (bytes) => ({ type: "image", mimeType: "image/png", data: Buffer.from(bytes).toBase64() });
  expect(await thread.prompt([{ type: "text", text: "Look" }, image(tiles(64, 64))])).toBe("end_turn");
  expect(JSON.stringify(model.requests[0].messages)).toContain("data:image/png;base64,");
  expect(existsSync(dirname(thread.updates(/^tool_call$/)[0].rawInput.path))).toBe(false);
  expect(await thread.prompt([image("not a picture")])).toBe("end_turn");
  expect(JSON.stringify(model.requests[1].messages)).toContain("could not be attached");
});
