import { expect, test } from "bun:test";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { loadSettings } from "../../src/config/layers.ts";
import { loadSandboxSettings } from "../../src/safety/sandbox/config-file.ts";
import { createTrust } from "../../src/config/trust.ts";
import { nobody } from "../../src/core/person.ts";
import { workspace } from "../support/plank.ts";

const asText = (content) =>
  typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);

function load(space, { user = "", project, person = nobody, trustAll = false, ...sources } = {}) {
  writeFileSync(join(space.home, "settings.json"), asText(user));
  if (project !== undefined) {
    space.write(".plank/settings.json", asText(project));
  }
  const trust = createTrust({ home: space.home, person, warn() {} }, trustAll);
  return loadSettings({
    home: space.home,
    projectRoot: space.cwd,
    environment: {},
    flags: {},
    trust,
    ...sources,
  });
}

test("each layer overrides the one before, key by key", async () => {
  using space = workspace();
  const { settings, origins, warnings } = await load(space, {
    user: { engine: { ctx: 1024, threads: 1, gpuLayers: 1, backend: "cpu" } },
    project: { engine: { threads: 2, gpuLayers: 2, ctx: 2048 } },
    environment: {
      PLANK_ENGINE_GPU_LAYERS: "3",
      PLANK_ENGINE_CTX: "3k",
      PLANK_PERMISSIONS_DENY: '["bash", "edit"]',
    },
    flags: { "engine.ctx": 4096 },
  });
  expect(settings).toMatchObject({
    "engine.backend": "cpu",
    "engine.threads": 2,
    "engine.gpuLayers": 3,
    "engine.ctx": 4096,
    "permissions.deny": ["bash", "edit"],
  });
  expect(origins["engine.gpuLayers"]).toEqual({ kind: "variable", name: "PLANK_ENGINE_GPU_LAYERS" });
  expect(warnings).toEqual([]);
});

test.each([
  '\uFEFF{ /* mine */ "model": "m", "engine.gpuLayers": 5, }',
  '// mine\r\n{\r\n\t"$schema": "x",\r\n\t"Engine": {"Model": "m", "gpu_layers": "5", "ctx": null}\r\n}\r\n',
  '{"engine": {"model": "m"},\u00a0"//": "note", "engine": {"GPU-Layers": 5.0}, "ui": null}',
  Buffer.from('\uFEFF{"model": "m", "engine": {"gpuLayers": 5}}', "utf16le"),
])("spelling %# reads the same", async (user) => {
  using space = workspace();
  const { settings, warnings } = await load(space, { user });
  expect(settings).toMatchObject({ "engine.model": "m", "engine.gpuLayers": 5, "engine.ctx": undefined });
  expect(warnings).toEqual([]);
});

test.each([
  ['{"engine": {"ctx": "big"}}', ': engine.ctx is "big", expected a number of tokens', false],
  ['{"threads": 3}', ": unknown setting threads; did you mean engine.threads?", false],
  ['{"permissions": {"allow": 3}}', ": permissions.allow is 3, expected a list", false],
  [
    '{"permission": {"deny": ["bash"]}}',
    ": unknown setting permission.deny; did you mean permissions.deny?",
    true,
  ],
  ['{"deny": ["bash"]}', ": unknown setting deny; did you mean permissions.deny?", true],
  ['{"permissions": ["bash"]}', ": unknown setting permissions", true],
  ['{\n"a": 1\n"b": 2}', ':3: comma expected at "b"', true],
  ["{\n'a': 1}", ":2: 'a' needs straight double quotes", true],
  ["# mine\n{}", ":1: a comment starts with //", true],
  ['{"a": True}', ":1: True is not JSON", true],
  ["[]", ":1: expected an object", true],
])("%j gets the warning %j", async (user, warning, failsClosed) => {
  using space = workspace();
  const { warnings, unreadable, origins } = await load(space, { user });
  expect(warnings).toEqual([expect.stringContaining(join(space.home, "settings.json") + warning)]);
  expect(unreadable.length > 0).toBe(failsClosed);
  expect(origins).toEqual({});
});

test("an approval mode that cannot be read is ask, and a repeated list loses no rule", async () => {
  using space = workspace();
  const user =
    '{"safety": {"approve": "preveiw"}, "permissions": {"deny": ["bash"]}, "permissions": {"deny": ["edit"]}}';
  expect((await load(space, { user })).settings).toMatchObject({
    "safety.approve": "ask",
    "permissions.deny": ["bash", "edit"],
  });
});

test("a project's file that is a device is refused, not read", async () => {
  using space = workspace();
  mkdirSync(join(space.cwd, ".plank"));
  symlinkSync("/dev/zero", join(space.cwd, ".plank/settings.json"));
  expect((await load(space)).warnings).toEqual([expect.stringContaining("not a regular file")]);
});

test("even a trusted project can only tighten", async () => {
  using space = workspace();
  const user = { safety: { approve: "ask" }, permissions: { deny: ["bash"] } };
  const loose = { safety: { approve: "auto", sandbox: false }, permissions: { deny: [], allow: ["edit"] } };
  const loosened = await load(space, { user, project: loose, trustAll: true });
  expect(loosened.settings).toEqual((await load(space, { user, project: {} })).settings);
  expect(loosened.warnings).toEqual(Array(3).fill(expect.stringContaining("a project can only tighten")));
  const tight = { safety: { approve: "preview" }, permissions: { deny: ["edit"] } };
  const { settings } = await load(space, { user, project: tight });
  expect(settings).toMatchObject({ "safety.approve": "preview", "permissions.deny": ["bash", "edit"] });
});

test("a relative path in the user's file never names a project's file", async () => {
  using space = workspace();
  const { settings } = await load(space, {
    user: { engine: { chatTemplate: "chat.jinja", model: "hf:a/b" } },
  });
  expect(settings).toMatchObject({
    "engine.chatTemplate": join(space.home, "chat.jinja"),
    "engine.model": "hf:a/b",
  });
});

test("in the home folder, the user's file is not also a project's", async () => {
  using space = workspace();
  const loaded = await load(space, {
    user: { safety: { sandbox: false } },
    projectRoot: dirname(space.home),
  });
  expect([loaded.settings["safety.sandbox"], loaded.warnings]).toEqual([false, []]);
});

test("trust is asked for once for each content, and never assumed headless", async () => {
  using space = workspace();
  const questions = [];
  const person = { ...nobody, present: true, confirm: async (question) => questions.push(question) > 0 };
  const address = async (baseUrl, options) =>
    (await load(space, { project: { provider: { baseUrl } }, ...options })).settings["provider.baseUrl"];
  const [first, second] = ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"];
  expect(await address(first, { trustAll: true })).toBe(first);
  expect(await address(first)).toBeUndefined();
  expect(await address(first, { person })).toBe(first);
  expect(await address(first, { person })).toBe(first);
  expect(await address(first)).toBe(first);
  expect(await address(second)).toBeUndefined();
  expect(questions).toEqual([expect.stringContaining(`set provider.baseUrl to "${first}"`)]);
  expect(Object.values(JSON.parse(readFileSync(join(space.home, "trust.json"), "utf8")).files)).toEqual([
    expect.stringMatching(/^[0-9a-f]{64}$/),
  ]);
});

test.each([
  [
    '\uFEFF{"Writable_Paths": "$HOME/a/**", /* c */ "network": "no",}',
    { writablePaths: [`${homedir()}/a/`], network: false, warnings: [] },
  ],
  ['{"enabled": false, "network": null}', { enabled: false, network: true, warnings: [] }],
  ['{"enabled": "maybe", "network": 7}', { enabled: true, network: false }],
  ['{"netwrok": false}', { network: false }],
  ['{"allowNetwork": false}', { network: false }],
  ['{"enabled": false, "writablePaths": ["/a"]', { enabled: true, network: false, writablePaths: [] }],
])("sandbox.json %j", (text, expected) => {
  using space = workspace({ "../home/.plank/sandbox.json": text });
  expect(loadSandboxSettings(space.home, space.cwd)).toMatchObject({
    warnings: expect.arrayContaining([expect.stringContaining("sandbox.json")]),
    ...expected,
  });
});
