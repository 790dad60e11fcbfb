import type { AssistantMessage, Message } from "../../core/conversation.ts";
import type { Generation, GenerationRequest } from "../../core/engine.ts";
import type { Emit } from "../../core/events.ts";
import { ContextOverflow, Failure } from "../../core/failure.ts";
import { asPrompted } from "../../core/reasoning.ts";
import { estimateTokens } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { carried, clearOldResults, squeeze, tailStart } from "./layout.ts";
import { lastReplyIndex, sizeOf, sizeOfMessage, sizeOfPrefix } from "./size.ts";
import instructionText from "./summary.md" with { type: "text" };

export const SUMMARY_LANE = "compaction";
const NO_SUMMARY = "Compaction produced no summary; keeping the previous conversation state.";
const MOST_SUMMARY_TOKENS = 2000;
/** Stops a model that rambles, and leaves room for its reasoning. */
const MOST_GENERATED_TOKENS = 8192;
const TOKENS_PER_WORD = 2;
const MOST_OVERFLOWS = 3;
/** A model that is deep in a task may write its next call even when it is offered no tool. */
const WRITTEN_CALL = /^(<\|?tool_call|<function|\[TOOL_CALLS\]|\{\s*"name"\s*:)/;

/** The model answered, but with nothing that could stand for the conversation. */
export class UnusableSummary extends Failure {}

interface Summariser {
  request: GenerationRequest;
  generate: (generation: Generation) => Promise<AssistantMessage>;
  /** In the model's tokens. */
  window: number;
  /** The window in estimated tokens. */
  capacity: number;
}

export function summaryTokens(capacity: number): number {
  return Math.min(MOST_SUMMARY_TOKENS, Math.floor(capacity / 12));
}

/** Asks on a lane of its own, so the conversation and its cache stay as they are whatever happens. */
export async function summarise(summariser: Summariser, turn: Turn, emphasis: string): Promise<string> {
  const { request, window, capacity } = summariser;
  const wanted = summaryTokens(capacity);
  const maxTokens = Math.min(request.sampling.maxTokens ?? Infinity, MOST_GENERATED_TOKENS, window >> 2);
  let room = capacity - sizeOfPrefix(request.prefix) - sizeOfMessage(instruction(wanted, emphasis)) - wanted;
  let overflows = 0;

  async function ask(thinking: GenerationRequest["thinking"], tokens: number): Promise<AssistantMessage> {
    const view = viewWithin(request, room);
    const sampling = { ...request.sampling, maxTokens };
    try {
      const reply = await summariser.generate({
        request: {
          ...request,
          messages: [...view, instruction(tokens, emphasis)],
          toolChoice: "none",
          thinking,
          sampling,
        },
        emit: showProgress(turn.emit, wanted),
        signal: turn.signal,
      });
      turn.signal.throwIfAborted();
      return reply;
    } catch (error) {
      overflows += 1;
      room = sizeOf(asPrompted(view, request.keepReasoning)) / 2;
      if (error instanceof ContextOverflow && overflows < MOST_OVERFLOWS) {
        return ask(thinking, tokens);
      }
      throw error;
    }
  }

  const first = await ask(request.thinking, wanted);
  const reply = problemOf(first) === undefined ? first : await ask("off", wanted / 2);
  const problem = problemOf(reply);
  if (problem !== undefined) {
    throw new UnusableSummary(`${NO_SUMMARY} ${problem}`);
  }
  return reply.text.trim();
}

function instruction(tokens: number, emphasis: string): Message {
  const limit = `Use at most ${Math.floor(tokens / TOKENS_PER_WORD)} words.`;
  const lines = [instructionText.trim(), limit, emphasis && `The user adds: ${emphasis}`];
  return { type: "note", text: lines.join("\n").trim() };
}

function problemOf({ text, stop }: AssistantMessage): string | undefined {
  if (stop !== "done") {
    return "The reply was cut off: raise -n, try /compact be brief, or start over with /new.";
  }
  const isMissing = text.trim() === "" || WRITTEN_CALL.test(text.trim());
  return isMissing ? "Try again, give /compact an instruction, or start over with /new." : undefined;
}

/**
 * The conversation as the summary is asked of it. All up to the last reply is cached, so that part is
 * shortened only when it leaves no room by itself, as after a switch to a smaller window.
 * Unread input is left out: it is kept whole anyway, and the model might answer it instead.
 */
function viewWithin({ messages, keepReasoning }: GenerationRequest, tokens: number): Message[] {
  const promptSize = (view: Message[]) => sizeOf(asPrompted(view, keepReasoning));
  const seen = messages.slice(0, lastReplyIndex(messages) + 1);
  const results = messages.slice(seen.length).filter(({ type }) => type === "result");
  const warm = [...seen, ...squeeze(results, tokens - promptSize(seen))];
  if (promptSize(warm) <= tokens) {
    return warm;
  }
  // The opening holds the first request and any earlier summary.
  const firstReply = messages.findIndex(({ type }) => type === "assistant");
  const opening = squeeze(messages.slice(0, firstReply), tokens / 2);
  const left = tokens - sizeOf(opening);
  const steps = squeeze(clearOldResults([...seen.slice(firstReply), ...results]), left);
  return [...opening, ...steps.slice(tailStart(steps, left)).map(carried)];
}

function showProgress(emit: Emit, total: number): Generation["emit"] {
  const progress = { type: "progress", activity: "compacting", kind: "compaction" } as const;
  let written = "";
  emit(progress);
  return (event) => {
    if (event.type === "progress") {
      emit({ ...event, ...progress, activity: `compacting: ${event.activity}` });
    } else if (event.type === "text") {
      written += event.text;
      const done = Math.min(total, estimateTokens(written));
      emit({ ...progress, done, total, unit: "tokens" });
    } else if (event.type === "notice" || event.type === "speed") {
      emit(event);
    }
  };
}
