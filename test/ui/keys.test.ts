import { expect, test } from "bun:test";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { guardedSpace } from "../safety/support.ts";
import { dirname } from "node:path";
import { saveClipboardImage } from "../../src/ui/repl/input/clipboard.ts";
import { KeyDecoder } from "../../src/ui/repl/input/keys.ts";
import { eventually, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { KEY, paste, startTerminal } from "../support/terminal.ts";

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** From the Keyboard Map in iTerm2's plists/DefaultBookmark.plist, and ncurses 6.4's `iTerm2.app` and `nsterm`. */
const RECORDED = [
  ["iTerm2", "Option-Left", "\x1b\x1b[D", "wordLeft"],
  ["iTerm2", "Option-Right", "\x1b\x1b[C", "wordRight"],
  ["iTerm2", "Option-Up", "\x1b\x1b[A", undefined],
  ["iTerm2", "Option-Down", "\x1b\x1b[B", undefined],
  ["iTerm2", "Option-PageUp", "\x1b\x1b[5~", undefined],
  ["iTerm2", "Option-Shift-Left", "\x1b[1;10D", undefined],
  ["iTerm2", "Ctrl-Left", "\x1b[1;5D", "wordLeft"],
  ["iTerm2", "Home", "\x1bOH", "lineStart"],
  ["Terminal.app", "Option-Left", "\x1bb", "wordLeft"],
  ["Terminal.app", "Option-Right", "\x1bf", "wordRight"],
  ["Terminal.app", "Shift-Left", "\x1b[1;2D", undefined],
  ["Terminal.app", "Delete", "\x7f", "backspace"],
  ["Terminal.app", "Forward-Delete", "\x1b[3~", "delete"],
  ["Terminal.app", "Ctrl-Forward-Delete", "\x1b[3;5~", "cutWordRight"],
  ["Terminal.app", "the keypad's Enter", "\x1bOM", "enter"],
];

function namesOf(...reads) {
  const decoder = new KeyDecoder();
  return [...reads.flatMap((read) => decoder.push(read)), ...decoder.settle()].map(({ name }) => name);
}

test.each(RECORDED)("%s's %s is at most one key, however it is split", (_program, _key, bytes, name) => {
  for (let cut = 0; cut < bytes.length; cut++) {
    expect(namesOf(bytes.slice(0, cut), bytes.slice(cut))).toEqual(name ? [name] : []);
  }
});

test("Esc is still Esc before itself, a paste or Ctrl-C", () => {
  expect(namesOf("\x1b\x1b")).toEqual(["escape", "escape"]);
  expect(namesOf("\x1b\x1b\x1b[D")).toEqual(["escape", "wordLeft"]);
  expect(namesOf(`\x1b${paste("a\r")}`)).toEqual(["escape", "paste"]);
  expect(namesOf("\x1b\x1b\x03")).toEqual(["escape", "escape", "interrupt"]);
});

test("Enter typed before plank started sends, Ctrl-J starts a line, and Option-arrows stop no turn", async () => {
  using space = workspace();
  const reply = Promise.withResolvers();
  using server = scriptedServer(() => reply.promise);
  const wrap = (argv) => ["sh", "-c", 'until [ -e go ]; do sleep 0.02; done; exec "$@"', "-", ...argv];
  await using terminal = startTerminal(space, server.args, { wrap });
  terminal.type("start\r");
  await terminal.see("start");
  space.write("go", "");
  await eventually(() => server.requests.length > 0);
  terminal.type("one\ntwo four\x1b\x1b[Dthree \x1bb\x1b\x1b[C!");
  await terminal.see("› one\n  two three! four\n");
  reply.resolve("finished");
  expect(await terminal.see("finished")).not.toContain("Interrupted");
});

test("a completed screenshot and the clipboard's image both reach the model", async () => {
  const name = "Screenshot 2026-01-05 at 9.41.07\u202fAM.png";
  using space = workspace({ [name]: PIXEL });
  // plank takes no program from a temp folder.
  using programs = guardedSpace({ "wl-paste": '#!/bin/sh\nexec cat "$HOME/clipboard"\n' });
  chmodSync(`${programs.cwd}/wl-paste`, 0o755);
  using server = scriptedServer(["Two dots."]);
  const env = { WAYLAND_DISPLAY: "none", PATH: `${programs.cwd}:${space.env.PATH}`, TMPDIR: space.root };
  await using terminal = startTerminal(space, server.args, { env, columns: 200 });
  await terminal.ready();
  terminal.type("@Scr\tand");
  // A Mac would read its own pasteboard, which is not a test's to use.
  const pastes = process.platform === "linux";
  if (pastes) {
    space.write("../home/clipboard", "only text");
    terminal.type("\x16");
    await terminal.see("The clipboard holds no image.");
    space.write("../home/clipboard", PIXEL);
    terminal.type("\x16");
    await terminal.see(/and @\S+clipboard\.png/);
  }
  terminal.type(KEY.enter);
  const saved = /@(\S+clipboard\.png)/.exec(await terminal.see("Two dots."))?.[1] ?? "";
  expect(JSON.stringify(server.requests[0]).match(/data:image\/png/g)).toHaveLength(pastes ? 2 : 1);
  await terminal.send("/quit");
  await terminal.exited();
  expect(existsSync(saved)).toBe(false);
});

test("on a Mac, the pasteboard's image is saved as a PNG", async () => {
  const jpeg = await new Bun.Image(PIXEL).jpeg().bytes();
  const path = await saveClipboardImage("darwin", () => new Bun.Image(jpeg));
  expect(await new Bun.Image(path).metadata()).toMatchObject({ format: "png", width: 1 });
  rmSync(dirname(path), { recursive: true });
  await expect(saveClipboardImage("darwin", () => null)).rejects.toThrow("holds no image");
});
