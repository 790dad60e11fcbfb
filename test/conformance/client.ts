// The client that the conformance suite starts. It plays the user and the model; all MCP traffic is plank's own.
import { startEditor } from "../acp/editor.ts";
import { installBrowser } from "../mcp/browser.ts";
import { configure } from "../mcp/support.ts";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

/** How often the user does as plank asks, and signs in. */
const MOST_LOGINS = 3;

const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
// plank publishes no metadata document, so its user names one as the client's id.
const usesDocument = process.env.MCP_CONFORMANCE_SCENARIO === "auth/basic-cimd";
const clientId = usesDocument ? "https://conformance-test.local/client-metadata.json" : context.client_id;

using space = workspace();
installBrowser(space);
configure(space, {
  suite: { url: process.argv.at(-1), oauth: { clientId, clientSecret: context.client_secret } },
});
let tool = "";
using model = scriptedServer(({ messages }) =>
  messages.at(-1).role === "tool"
    ? messages.at(-1).content
    : call("use_tool", { name: tool, arguments: tool.endsWith("add_numbers") ? { a: 2, b: 3 } : {} }),
);
// Only an editor or a terminal has a person who can sign in.
await using editor = await startEditor(space, model.args);
const thread = await editor.open();

async function say(text) {
  const before = thread.said().length;
  const problem = await thread.prompt(text).then(() => "", String);
  const said = thread.said().slice(before) + problem;
  console.log(`> ${text}\n${said}`);
  return said;
}

for (let logins = 0; ; logins += 1) {
  const listed = await say("/mcp tools");
  tool = /mcp__suite__[\w-]+/.exec(listed)?.[0];
  const outcome = tool === undefined ? listed : await say(`Call it (${logins}).`);
  if (
    !outcome.includes("/mcp login") ||
    logins === MOST_LOGINS ||
    !(await say("/mcp login suite")).includes("Signed in")
  ) {
    break;
  }
}
