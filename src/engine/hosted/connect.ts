import type { Engine } from "../../core/engine.ts";
import { HostedEngine } from "./engine.ts";
import { openaiProtocol } from "./openai/protocol.ts";
import type { HostedOptions } from "./protocol.ts";
import { Server } from "./server.ts";

export async function connectProvider(options: HostedOptions): Promise<Engine> {
  const server = new Server(options);
  return new HostedEngine(server, openaiProtocol(server), options);
}
