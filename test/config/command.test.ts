import { lstatSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { readSettingsFile } from "../../src/config/layers.ts";
import { writeSetting } from "../../src/config/save.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const USER_FILE = "../home/.plank/settings.json";

async function config(space, argument) {
  using server = scriptedServer([]);
  return runPlank(space, [...server.args, "-p", `/config ${argument}`]);
}

test("/config lists, explains, and names what a file has changed at start-up", async () => {
  using space = workspace({
    ".plank/settings.json": '{"engine": {"ctx": "64k", "backend": "CPU", "threads": 3}}',
  });
  const file = join(space.cwd, ".plank/settings.json");
  const { stdout, stderr } = await config(space, "");
  expect(stderr).toContain(`plank: settings in effect (${file}): threads=3, backend=cpu, ctx=65536\n`);
  expect(stdout).toContain(`engine.ctx = 65536  (${file})\n`);
  expect((await config(space, "ui.show_thinking")).stdout).toMatch(
    /^ui.showThinking = true\n.*PLANK_UI_SHOW_THINKING/s,
  );
  expect((await config(space, "engine.ctx 8k")).stdout).toMatch(
    /applies again at the next start.*new session/s,
  );
});

test("a value holds at once and after a restart, until it is reset", async () => {
  using space = workspace();
  using server = scriptedServer(["a", "b", "c"]);
  await runJson(space, server.args, ["/config sampling.temperature 0.25", "go"]);
  await runJson(space, server.args, ["go", "/config sampling.temperature default", "go"]);
  expect(server.requests.map(({ temperature }) => temperature)).toEqual([0.25, 0.25, undefined]);
});

test.each([
  ["engine.ctz 1", "did you mean engine.ctx?"],
  ["engine.ctx lots", "expected a number of tokens"],
  ['permissions.deny ["bash"', "expected a list"],
  ["permissions.deny bash(rm", "expected TOOL or TOOL(PATTERN)"],
])("/config %s is refused", async (argument, message) => {
  using space = workspace({ [USER_FILE]: "{}" });
  expect(await config(space, argument)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
  expect(space.read(USER_FILE)).toBe("{}");
});

test("a value that another command set for this run is not said to come back", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  const { text } = await runJson(space, server.args, ["/think off", "/config engine.think low"]);
  expect(text).toContain("Saved in");
  expect(text).not.toContain("next start");
});

test("a file that does not parse is never rewritten", async () => {
  using space = workspace({ [USER_FILE]: '{\n"a": }' });
  expect((await config(space, "ui.showToolCalls on")).stdout).toMatch(/settings.json:2: .*this run only/);
  expect(space.read(USER_FILE)).toBe('{\n"a": }');
});

test("saving changes the value alone, through a link too", () => {
  const before = '\uFEFF// top\r\n{\r\n\t"UI": { "show_tool_calls": false }, // why\r\n}\r\n';
  using space = workspace({ "dotfiles.json": before });
  symlinkSync(join(space.cwd, "dotfiles.json"), join(space.home, "settings.json"));
  writeSetting(space.home, "ui.showToolCalls", true);
  expect(space.read("dotfiles.json")).toBe(before.replace("false", "true"));
  expect(lstatSync(join(space.home, "settings.json")).isSymbolicLink()).toBe(true);
});

test("whatever the file's shape, saved values read back and comments stay", async () => {
  using space = workspace();
  const file = join(space.home, "settings.json");
  const shapes = [
    "/* kept */",
    "// kept",
    "{ // kept\n}",
    '{"ui": null /* kept */}',
    '{"model": "m", // kept\n"provider": "openai",}',
    '{"Engine": {/* kept */ "threads": 2}}',
  ];
  const change = fc.oneof(
    fc.tuple(fc.constantFrom("engine.threads", "engine.gpuLayers"), fc.integer({ min: 1, max: 99 })),
    fc.tuple(fc.constant("ui.showThinking"), fc.boolean()),
    fc.tuple(fc.constant("provider.model"), fc.string({ minLength: 1, unit: "binary" })),
  );
  const holds = (shape, changes) => {
    writeFileSync(file, shape);
    for (const [key, value] of changes) {
      writeSetting(space.home, key, value);
    }
    const { values, warnings } = readSettingsFile(file, space.home);
    expect(Object.fromEntries(values)).toMatchObject(Object.fromEntries(changes));
    expect([warnings, readFileSync(file, "utf8")]).toEqual([[], expect.stringContaining("kept")]);
  };
  await fc.assert(
    fc.property(fc.constantFrom(...shapes), fc.array(change, { minLength: 1, maxLength: 3 }), holds),
    { seed: 1, numRuns: 60 },
  );
});
