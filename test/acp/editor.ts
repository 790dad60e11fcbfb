import { readFileSync } from "node:fs";
import { PROTOCOL_VERSION, client, ndJsonStream } from "@agentclientprotocol/sdk";
import Ajv from "ajv/dist/2020.js";
import { spawnPlank } from "../support/plank.ts";

const schemaPath = `${import.meta.dir}/../../node_modules/@agentclientprotocol/sdk/schema/v1/schema.json`;
const ajv = new Ajv({ strict: false, validateFormats: false });
ajv.addSchema({ $defs: JSON.parse(readFileSync(schemaPath, "utf8")).$defs }, "acp");

const SENT_BY_AGENT = {
  "session/update": "SessionNotification",
  "session/request_permission": "RequestPermissionRequest",
};

/** The SDK's client forgives a malformed field, and another editor may not. */
function checkLine(line) {
  const { jsonrpc, method, params } = JSON.parse(line);
  const valid = method === undefined || ajv.validate(`acp#/$defs/${SENT_BY_AGENT[method]}`, params);
  if (jsonrpc !== "2.0" || !valid) {
    throw new Error(`Not the protocol: ${line}`);
  }
}

/** The SDK's client on `plank acp`. The end of an `await using` block checks all of stdout against the schema. */
export async function startEditor(space, args, { answer = () => "no", clientCapabilities = {} } = {}) {
  // An editor starts the agent anywhere, and names the project with each session.
  const child = spawnPlank({ ...space, cwd: space.root }, ["acp", ...args], { stdin: "pipe" });
  const [forClient, forChecking] = child.stdout.tee();
  const stdout = new Response(forChecking).text();
  const input = new WritableStream({
    async write(bytes) {
      await child.stdin.write(bytes);
      await child.stdin.flush();
    },
  });
  const received = [];
  const questions = [];
  const { agent } = client({ name: "test" })
    .onNotification("session/update", ({ params }) => void received.push(params))
    .onRequest("session/request_permission", async ({ params }) => {
      questions.push(params);
      return { outcome: { outcome: "selected", optionId: await answer(params) } };
    })
    .connect(ndJsonStream(input, forClient));
  const editor = {
    child,
    agent,
    stdout,
    questions,
    introduction: await agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities,
    }),
    open: async (request = {}) =>
      editor.thread(
        (await agent.request("session/new", { cwd: space.cwd, mcpServers: [], ...request })).sessionId,
      ),
    thread(sessionId) {
      const updates = (kind) =>
        received
          .filter((item) => item.sessionId === sessionId && item.update.sessionUpdate.match(kind))
          .map(({ update }) => update);
      return {
        sessionId,
        updates,
        said: (kind = "agent_message_chunk") =>
          updates(kind)
            .map(({ content }) => content.text)
            .join(""),
        async prompt(content) {
          const prompt = typeof content === "string" ? [{ type: "text", text: content }] : content;
          return (await agent.request("session/prompt", { sessionId, prompt })).stopReason;
        },
        load: () => agent.request("session/load", { sessionId, cwd: space.cwd, mcpServers: [] }),
        cancel: () => agent.notify("session/cancel", { sessionId }),
        close: () => agent.request("session/close", { sessionId }),
      };
    },
    async [Symbol.asyncDispose]() {
      await child.stdin.end();
      await child.exited;
      (await stdout).split("\n").filter(Boolean).forEach(checkLine);
    },
  };
  return editor;
}
