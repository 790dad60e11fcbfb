import type { PermissionOption } from "@agentclientprotocol/sdk";
import { Failure } from "../../core/failure.ts";
import type { Approval, ApprovalRequest, Choice, Person } from "../../core/person.ts";
import { oneLine, reveal } from "../../core/sanitize.ts";
import { fenced } from "../../core/text.ts";
import { displayContent, textContent } from "./calls.ts";
import type { Feed } from "./feed.ts";

function approvals({
  alwaysIsSaved,
}: ApprovalRequest): (PermissionOption & { optionId: Approval & string })[] {
  const always = alwaysIsSaved ? "Always allow (saved in your settings)" : "Allow for this thread";
  return [
    { optionId: "once", name: "Allow", kind: "allow_once" },
    { optionId: "always", name: always, kind: "allow_always" },
    { optionId: "no", name: "Reject", kind: "reject_once" },
  ];
}

/** The user behind the editor. Every question is a permission request, the one kind that all editors answer. */
export function editorPerson(feed: Feed): Person {
  return {
    present: true,
    approve: (request) => approve(feed, request),
    confirm: async (question) => (await choose(feed, question, [{ value: true, label: "Yes" }])) ?? false,
    choose: (question, choices) => choose(feed, question, choices),
    async lendTerminal() {
      throw new Failure("That needs a terminal. Run plank in one to do it.");
    },
  };
}

async function approve(feed: Feed, request: ApprovalRequest): Promise<Approval> {
  const { callId, tool, question, preview } = request;
  const options = approvals(request);
  const toolCallId = feed.callId(callId);
  const content = [textContent(fenced(reveal(question))), ...displayContent(preview, feed.folder())];
  // A subagent's calls are not shown, so the editor first hears of this one here.
  const shown = feed.shows(callId);
  if (!shown) {
    feed.send({ sessionUpdate: "tool_call", toolCallId, title: oneLine(tool), status: "pending" });
  }
  const chosen = await feed.ask({ toolCallId, status: "pending", content }, options);
  const approval = options.find(({ optionId }) => optionId === chosen)?.optionId ?? "no";
  if (!shown) {
    feed.send({
      sessionUpdate: "tool_call_update",
      toolCallId,
      status: approval === "no" ? "failed" : "completed",
    });
  } else if (approval !== "no") {
    feed.send({ sessionUpdate: "tool_call_update", toolCallId, status: "in_progress" });
  }
  return approval;
}

/** A permission request must belong to a call, so the question is shown as one. */
async function choose<Value>(feed: Feed, question: string, choices: Choice<Value>[]) {
  if (!feed.inTurn) {
    return undefined;
  }
  const call = { toolCallId: crypto.randomUUID(), title: "Question", status: "pending" as const };
  const content = [textContent(fenced(reveal(question)))];
  const options = choices.map(({ label, hint }, index): PermissionOption => {
    const name = oneLine(hint === undefined ? label : `${label} (${hint})`);
    return { optionId: String(index), name, kind: "allow_once" };
  });
  feed.send({ sessionUpdate: "tool_call", ...call, content });
  const chosen = await feed.ask({ ...call, content }, [
    ...options,
    { optionId: "no", name: choices.length > 1 ? "Dismiss" : "No", kind: "reject_once" },
  ]);
  feed.send({ sessionUpdate: "tool_call_update", toolCallId: call.toolCallId, status: "completed" });
  return choices.find((_, index) => String(index) === chosen)?.value;
}
