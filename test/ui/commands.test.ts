import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { wrapRow } from "../../src/ui/repl/view/style.ts";
import { SUMMARY, filler, strictServer } from "../context/support.ts";
import { workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";

test.each([
  ["ok  State  one two three four five", ["ok  State  one two three", "           four five"]],
  ["- one two three four five six", ["- one two three four", "  five six"]],
  ["Saved /a/path/that/is/longer/than/a/row", ["Saved", "/a/path/that/is/longer/than/a/row"]],
])("the row %j breaks between words", (row, rows) => {
  expect(wrapRow(row, 24)).toEqual(rows);
});

test("a command's report fits a narrow window, and a program's output keeps its lines", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  await using terminal = startTerminal(space, server.args, { columns: 60 });
  await terminal.send("/help");
  await terminal.see(/Replace the older conversation with\n {24}a summary\n/);
  await terminal.send("!!seq -s ' ' 100 120");
  await terminal.see("119 120");
  expect(terminal.output()).toContain(Array.from({ length: 21 }, (_, index) => 100 + index).join(" "));
});

test("a compaction shows in the window title, and the gauge then shows what is left", async () => {
  using space = workspace();
  const summary = Promise.withResolvers();
  using server = strictServer(() => filler(4000), { summary: () => summary.promise });
  await using terminal = startTerminal(space, server.args);
  await terminal.send("start");
  await terminal.see("line 399");
  await terminal.send("/compact");
  await terminal.see("Compacting");
  expect(terminal.output()).toContain("\x1b]2;🗑️ compacting...\x07");
  summary.resolve(SUMMARY);
  await terminal.see("Compacted");
  const screen = await terminal.ready();
  const tokens = Number(/to ([\d,]+) tokens/.exec(screen)[1].replace(",", ""));
  expect(screen).toContain(` ${Math.round((tokens / 8192) * 100)}% of 8k`);
  expect(terminal.output().split("compacting...\x07").at(-1)).toContain("\x1b[23;2t");
});

test("/memory lends the keyboard to the editor, and takes it back", async () => {
  using space = workspace({
    "editor.sh": `echo "Fact?"; read -r fact
awk -v fact="$fact" '/end of user/ { print "- " fact } 1' "$1" >edited && cat edited >"$1"`,
  });
  using server = scriptedServer(["answered"]);
  await using terminal = startTerminal(space, server.args, { env: { EDITOR: "sh editor.sh" } });
  await terminal.send("/memory");
  await terminal.see("Fact?");
  terminal.type(`likes tea${KEY.enter}`);
  await terminal.see("next session");
  expect(readFileSync(join(space.home, "MEMORY.md"), "utf8")).toContain("- likes tea\n");
  await terminal.send("hi");
  await terminal.see("› hi\n\nanswered");
});

test("text typed at a question is in sight, and waits at the prompt afterwards", async () => {
  using space = workspace({ Makefile: "" });
  using server = scriptedServer([]);
  await using terminal = startTerminal(space, server.args);
  await terminal.see("Have the model write one?");
  terminal.type("fix the bug");
  await terminal.see("Kept for your prompt: fix the bug\n");
  await terminal.answer("");
  expect(await terminal.see("› fix the bug\n")).not.toContain("Kept for");
});

test("Ctrl-C ends a shutdown that is stuck", async () => {
  using space = workspace();
  const wrap = () => [process.execPath, join(import.meta.dir, "stuck-repl.ts")];
  await using terminal = startTerminal(space, [], { wrap });
  await terminal.ready();
  terminal.type(KEY.leave);
  await terminal.see("Closing… Ctrl-C leaves at once.");
  terminal.type(KEY.interrupt);
  expect(await terminal.exited()).toBe(130);
});
