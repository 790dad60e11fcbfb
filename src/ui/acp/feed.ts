import {
  type AgentContext,
  type PermissionOption,
  type RequestPermissionRequest,
  type SessionUpdate,
  type ToolCallUpdate,
  methods,
} from "@agentclientprotocol/sdk";
import type { Message } from "../../core/conversation.ts";
import type { Status } from "../../core/driver.ts";
import type { AgentEvent, Emit } from "../../core/events.ts";
import { parseJsonObject } from "../../core/json.ts";
import { sanitize } from "../../core/sanitize.ts";
import { fenced } from "../../core/text.ts";
import { errorLine } from "../../core/tool-text.ts";
import { untilAborted } from "../../core/waiting.ts";
import { changedLocations, describeCall, displayContent, textContent } from "./calls.ts";

type Event<Type> = Extract<AgentEvent, { type: Type }>;
type ChunkKind = "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk";

/** All that one session sends to the editor. */
export class Feed {
  /** What the paths in calls and diffs are relative to. */
  folder: () => string;
  readonly #client: AgentContext;
  readonly #showsNotices: boolean;
  #sessionId: string | undefined;
  /** What was said before the editor knew the session. */
  readonly #early: SessionUpdate[] = [];
  /** A server may give every reply's first call the same id, and the protocol wants each one unique. */
  readonly #callIds = new Map<string, string>();
  #turn: AbortSignal | undefined;
  /** An error waits for the next event: if that ends the turn in failure, it is the response instead. */
  #error: string | undefined;
  #inOutput = false;
  #activity = "";

  constructor(client: AgentContext, cwd: string, showsNotices: boolean) {
    this.#client = client;
    this.folder = () => cwd;
    this.#showsNotices = showsNotices;
  }

  get inTurn(): boolean {
    return this.#turn !== undefined;
  }

  open(sessionId: string): void {
    this.#sessionId = sessionId;
    this.#early.splice(0).forEach((update) => this.send(update));
  }

  close(): void {
    this.#sessionId = undefined;
  }

  send(update: SessionUpdate): void {
    if (this.#sessionId === undefined) {
      this.#early.push(update);
      return;
    }
    // A failed write closes the connection, which ends the run.
    this.#client
      .notify(methods.client.session.update, { sessionId: this.#sessionId, update })
      .catch(() => {});
  }

  startTurn(signal: AbortSignal): void {
    this.#turn = signal;
    this.#activity = "";
  }

  /** Returns the error that ended the turn, if one did. */
  endTurn({ contextUsed: used, contextWindow: size }: Status): string | undefined {
    const error = this.#error;
    this.#error = undefined;
    this.#turn = undefined;
    if (size > 0) {
      this.send({ sessionUpdate: "usage_update", used, size });
    }
    return error;
  }

  /** The id of the chosen option. Undefined outside a turn, after a cancel, or if the editor cannot ask. */
  async ask(toolCall: ToolCallUpdate, options: PermissionOption[]): Promise<string | undefined> {
    if (this.#turn === undefined || this.#turn.aborted || this.#sessionId === undefined) {
      return undefined;
    }
    const request: RequestPermissionRequest = { sessionId: this.#sessionId, toolCall, options };
    const answer = this.#client
      .request(methods.client.session.requestPermission, request)
      .then(({ outcome }) => (outcome.outcome === "selected" ? outcome.optionId : undefined));
    return untilAborted(answer, this.#turn).catch(() => undefined);
  }

  callId(id: string): string {
    return this.#callIds.get(id) ?? id;
  }

  /** Whether the editor has been told of this call, and not yet of its end. */
  shows(id: string): boolean {
    return this.#callIds.has(id);
  }

  replay(sessionId: string, messages: readonly Message[]): void {
    this.#sessionId = sessionId;
    for (const message of messages) {
      if (message.type === "user") {
        this.#chunk("user_message_chunk", message.text);
      } else if (message.type === "assistant") {
        this.#chunk("agent_thought_chunk", message.thinking);
        this.#chunk("agent_message_chunk", message.text);
        for (const call of message.calls) {
          this.#startCall({ ...call, arguments: parseJsonObject(call.arguments) ?? call.arguments });
        }
      } else if (message.type === "result") {
        this.#finishCall({ ...message, id: message.callId });
      }
    }
  }

  readonly emit: Emit = (event) => {
    const failing = event.type === "session" || (event.type === "end" && event.reason === "error");
    if (this.#error !== undefined && !failing) {
      this.#notice(this.#error, "error");
      this.#error = undefined;
    }
    if (this.#inOutput && event.type !== "output") {
      this.#inOutput = false;
      this.#chunk("agent_message_chunk", "\n\n");
    }
    this.#show(event);
  };

  #show(event: AgentEvent): void {
    switch (event.type) {
      case "text":
        return this.#chunk("agent_message_chunk", event.text);
      case "thinking":
        return this.#chunk("agent_thought_chunk", event.text);
      case "output":
        this.#chunk(
          "agent_message_chunk",
          (this.#inOutput ? "" : "\n\n    ") + indented(sanitize(event.text)),
        );
        this.#inOutput = true;
        return;
      case "notice":
        if (event.level === "error" && this.#turn !== undefined) {
          this.#error = event.text;
          return;
        }
        return this.#notice(event.text, event.level ?? "info");
      case "progress":
        // Only a wait that can take minutes is told. The protocol has no place for a running count.
        if (event.kind === "download" && event.activity !== this.#activity) {
          this.#activity = event.activity;
          this.#notice(`${event.activity}…`, "info");
        }
        return;
      case "tool_call":
        return this.#startCall(event);
      case "tool_result":
        return this.#finishCall(event);
      default:
        return;
    }
  }

  #chunk(sessionUpdate: ChunkKind, text: string): void {
    if (text !== "") {
      this.send({ sessionUpdate, content: { type: "text", text: text.toWellFormed() } });
    }
  }

  #notice(text: string, severity: "info" | "warning" | "error"): void {
    if (this.#showsNotices) {
      this.send({ sessionUpdate: "notice", severity, title: sanitize(text) });
    } else {
      this.#chunk("agent_message_chunk", quoted(sanitize(text)));
    }
  }

  #startCall({ id, name, arguments: args }: Omit<Event<"tool_call">, "type">): void {
    const toolCallId = crypto.randomUUID();
    this.#callIds.set(id, toolCallId);
    this.send({
      sessionUpdate: "tool_call",
      toolCallId,
      status: "in_progress",
      ...describeCall(name, args, this.folder()),
    });
  }

  #finishCall({ id, ok, text, display, error }: Omit<Event<"tool_result">, "type">): void {
    const diff = display?.kind === "diff" ? display : undefined;
    const shown = (error?.declined && errorLine({ error })) || text;
    this.send({
      sessionUpdate: "tool_call_update",
      toolCallId: this.callId(id),
      status: ok ? "completed" : "failed",
      content: [...displayContent(diff, this.folder()), textContent(fenced(sanitize(shown)))],
      locations: diff && changedLocations(diff.files, this.folder()),
    });
    this.#callIds.delete(id);
  }
}

/** A code block for text that is still arriving, where no fence can be known to be long enough. */
function indented(piece: string): string {
  return piece.replaceAll("\n", "\n    ");
}

function quoted(text: string): string {
  return `\n\n${text.replaceAll(/^/gm, "> ")}\n\n`;
}
