import { expect, test } from "bun:test";
import { join } from "node:path";
import { readMcpFile } from "../../src/features/mcp/config-file.ts";
import { createTrust } from "../../src/config/trust.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { mcpFeature } from "../../src/features/mcp/feature.ts";
import { startEditor } from "../acp/editor.ts";
import { runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { configure, mock, play, received } from "./support.ts";

const file = (mcpServers) => JSON.stringify({ mcpServers });

test("a project's servers neither run nor replace the user's until the file is trusted", async () => {
  using space = workspace();
  const log = join(space.root, "log");
  configure(space, { a: mock() });
  space.write(".mcp.json", file({ a: mock({ log }) }));
  const { notices, said } = await play(space, [call("mcp__a__echo")]);
  expect(notices.join()).toContain("--trust-project");
  expect(said).toEqual(["echo {}"]);
  expect(received(log, "started")).toEqual([]);
  await play(space, [call("mcp__a__echo")], { args: ["--trust-project"] });
  expect(received(log, "tools/call")).toHaveLength(1);
});

test("the question names commands and variables but no values, and returns when the content changes", async () => {
  using space = workspace({ ".mcp.json": file({ a: { command: "true", env: { K: "${PATH}" } } }) });
  const questions = [];
  const person = { confirm: async (question) => questions.push(question) > 0 };
  const trust = createTrust({ home: space.home, person }, false);
  const host = {
    ...space,
    projectRoot: space.cwd,
    settings: defaultSettings(),
    commandLine: { value() {} },
    trust,
    warn() {},
  };
  const open = async () => (await mcpFeature(host)).close();
  await open();
  await open();
  expect(questions).toEqual([expect.stringMatching(/run K=\$\{PATH\} true.*give it your \$PATH/)]);
  space.write(".mcp.json", file({ a: { command: "false" } }));
  await open();
  expect(questions).toHaveLength(2);
});

test("a server gets the variables that it names and no other secret, and /mcp masks them", async () => {
  using space = workspace({
    "more.json": file({ a: mock({}, { env: { SAY: "key ${TOKEN}", B: "${NONE:-b}" } }) }),
  });
  const env = { TOKEN: "secret-token", OPENAI_API_KEY: "another-secret" };
  const options = { args: ["--mcp-config", "more.json"], env, commands: ["/mcp"] };
  const { said, output } = await play(space, [call("mcp__a__env")], options);
  expect(JSON.parse(said[0])).toMatchObject({ SAY: "key secret-token", B: "b", HOME: space.env.HOME });
  expect(said[0]).not.toContain("another-secret");
  expect(output[0]).toContain("| key ${TOKEN}");
});

test("a broken file is a warning, unless --mcp-config names it", async () => {
  using space = workspace({ ".mcp.json": '{\n"mcpServers": {oops}}' });
  using model = scriptedServer([]);
  const { notices, ends } = await play(space, []);
  expect(notices.join()).toContain(".mcp.json:2: ");
  expect(ends).toEqual(["done"]);
  for (const name of [".mcp.json", "missing.json"]) {
    const run = await runPlank(space, [...model.args, "--mcp-config", name, "-p", "Go"]);
    expect(run).toMatchObject({ status: 2, stderr: expect.stringContaining(name) });
  }
});

test("a file reads the same however it is typed, and a bad entry costs only itself", () => {
  const text = `\ufeff{ // mine\r\n"Servers": {"a": {"Command": "x", "args": [1,], "env": {"N": 2}, "url": null},\r
    "b": {"type": "Streamable-HTTP", "url": " http://localhost/ ", "timeout": 5}, "off": {"command": "x", "disabled": "true"},\r
    "c": {"command": "x", "args": "-y z"}, "d": {}, "a": {"command": "y"},},}`;
  using space = workspace({ a: text, b: Buffer.from(text, "utf16le"), c: '{"a": {"b": "x"}}' });
  const read = (name) => readMcpFile(join(space.cwd, name));
  expect(read("a").servers.map(({ address }) => address)).toEqual([
    { transport: "stdio", command: "x", args: ["1"], env: { N: "2" } },
    { transport: "http", url: "http://localhost/", headers: {} },
  ]);
  expect(read("a").disabled).toEqual(["off"]);
  expect(read("a").warnings.join("\n")).toMatch(
    /:4: .*"c".*args: expected a list.*\n.*"d".*\n.*"a".*earlier/,
  );
  expect(read("b").servers).toEqual(read("a").servers);
  expect(read("c").warnings[0]).toContain('expected {"mcpServers"');
});

test("an editor's servers are used, with their values as they are", async () => {
  using space = workspace();
  using model = scriptedServer([call("mcp__tickets__env"), "Done."]);
  await using editor = await startEditor(space, model.args);
  const thread = await editor.open({
    mcpServers: [{ name: "tickets", ...mock(), env: [{ name: "A", value: "${B}" }] }],
  });
  await thread.prompt("Go");
  expect(JSON.parse(model.requests[1].messages.at(-1).content).A).toBe("${B}");
});

test("a flat file, serverUrl and the names of folders are read, and what is passed over is named", async () => {
  const env = { A: "${workspaceFolder}/x", B: "${CLAUDE_PROJECT_DIR:-.}", C: "${userHome}" };
  using space = workspace({
    ".mcp.json": JSON.stringify({ a: mock({}, { env, envFile: ".env" }) }),
    other: file({ b: { serverUrl: "http://localhost/mcp" } }),
  });
  const { said, notices } = await play(space, [call("mcp__a__env")], { args: ["--trust-project"] });
  expect(JSON.parse(said[0])).toMatchObject({ A: `${space.cwd}/x`, B: space.cwd, C: space.env.HOME });
  expect(notices).toEqual([expect.stringContaining('"a" does not get its envFile')]);
  expect(readMcpFile(join(space.cwd, "other")).servers).toMatchObject([
    { address: { transport: "http", url: "http://localhost/mcp" } },
  ]);
});
