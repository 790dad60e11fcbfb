import { relative } from "node:path";
import type { Conversation, Message, ToolCall } from "../../core/conversation.ts";
import { estimateTokens } from "../../core/text.ts";
import { type ToolOutput, effectsOf, traitsOf } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { fileSize, realPath } from "../../platform/paths.ts";
import type { Host } from "../host.ts";
import { resolveCall } from "../resolve.ts";
import { useTool } from "../tools/discovery.ts";

const MOST_FILES = 5;
/** No file that is worth showing again is larger, and it is not opened to find out. */
const MOST_BYTES_PER_TOKEN = 3;

export interface FileAccess {
  /** Runs `read` through the gate, unless that would ask the user. Undefined if it gave no content. */
  read(path: string, turn: Turn): Promise<ToolOutput | undefined>;
  /** From now on, only these files count as read. */
  forgetReadsExcept(conversation: Conversation, paths: string[]): void;
}

/** The files that `kept` still shows as `before` did, oldest first. */
export function filesShown(host: Host, turn: Turn, before: readonly Message[], kept = before): string[] {
  const original = new Set<unknown>(before.flatMap((message) => [message, ...callsOf(message)]));
  const shown = new Set<string>();
  let calls: ToolCall[] = [];
  for (const message of kept) {
    calls = message.type === "assistant" ? message.calls : calls;
    const isWhole = message.type === "result" && message.ok && original.has(message);
    const call = isWhole ? calls.find(({ id }) => id === message.callId) : undefined;
    for (const path of call && original.has(call) ? filesShownBy(host, call, turn) : []) {
      shown.delete(path);
      shown.add(path);
    }
  }
  return [...shown];
}

/** The real paths whose content a `read` or `write` call puts in the prompt. */
function filesShownBy({ agent }: Host, call: ToolCall, { cwd }: Turn): string[] {
  try {
    const tools = [...agent.features.flatMap((feature) => feature.tools ?? []), useTool];
    const { tool, args } = resolveCall(call, tools);
    const effects = traitsOf(tool.spec.name).showsFile ? effectsOf(tool, args) : [];
    return effects.flatMap((effect) => ("path" in effect ? [realPath(cwd, effect.path)] : []));
  } catch {
    return [];
  }
}

function callsOf(message: Message): ToolCall[] {
  return message.type === "assistant" ? message.calls : [];
}

/** The present text of the newest of `paths` that fit `tokens` whole, by path. */
export async function readAgain(
  access: FileAccess,
  paths: string[],
  tokens: number,
  turn: Turn,
): Promise<Map<string, string>> {
  const sections = new Map<string, string>();
  let left = tokens;
  for (const path of paths.toReversed()) {
    const mayFit = sections.size < MOST_FILES && (fileSize(path) ?? Infinity) <= left * MOST_BYTES_PER_TOKEN;
    const output = mayFit ? await access.read(path, turn) : undefined;
    const section = `${relative(turn.cwd, path)} now reads:\n${output?.text}`;
    if (output !== undefined && output.page?.next === undefined && estimateTokens(section) <= left) {
      sections.set(path, section);
      left -= estimateTokens(section) + 1;
    }
  }
  return sections;
}
