import { call, chunk, scriptedServer } from "../../support/scripted-server.ts";

/** Small, so that the conversation is compacted every few dozen steps. */
const WINDOW = 6000;

/** Plays the main agent from a queue, and a subagent or a summary from what it is asked. */
export function scriptedModel() {
  const model = { queue: [], steps: 0 };
  const server = scriptedServer(
    ({ messages }) => {
      model.steps += 1;
      model.lastMessages = messages;
      if (messages.at(-1).content.includes("[The context is being compacted")) {
        return `Goal: keep going. Done: ${model.steps} steps.`;
      }
      const isSubagent = messages[1].content.includes("You are now a subagent");
      return isSubagent ? subagentReply(messages) : model.queue.shift();
    },
    { contextWindow: WINDOW },
  );
  return Object.assign(model, server);
}

/** A task is `run <COMMAND>`. The subagent leaves a job running, which has to end with it. */
function subagentReply(messages) {
  const [, command] = /run <(.*)>/.exec(messages[1].content);
  const replies = [
    call("bash", { command: "sleep 600", background: true }),
    call("read", { path: "notes.txt" }),
    call("bash", { command }),
  ];
  const step = messages.filter(({ role }) => role === "assistant").length;
  return (
    replies[step] ??
    `Report: ${messages
      .findLast(({ role }) => role === "tool")
      .content.trim()
      .split("\n")
      .at(-1)}`
  );
}

/** A reply that starts and never ends. */
export function endlessReply() {
  const opening = `data: ${JSON.stringify(chunk({ role: "assistant", content: "Let me see" }))}\n\n`;
  const body = new ReadableStream({ start: (controller) => controller.enqueue(opening) });
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}
