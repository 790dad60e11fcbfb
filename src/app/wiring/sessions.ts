import type { Prefix } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { memoryConversation } from "../../session/memory.ts";
import type { CommandLine } from "../command-line.ts";
import type { Host, Sessions } from "../host.ts";

export async function wireSessions(_host: Host, buildPrefix: () => Prefix): Promise<Sessions> {
  const conversation = memoryConversation(buildPrefix());
  return { current: () => conversation, features: [] };
}

export async function runSessionsCommand(_commandLine: CommandLine): Promise<number> {
  throw new Failure("This build stores no sessions.");
}
