import type { Engine } from "../../core/engine.ts";
import { HostedEngine } from "./engine.ts";
import type { HostedOptions } from "./protocol.ts";
import { Server } from "./server.ts";

/** Only the client library of the provider in use is loaded. */
export async function connectProvider(options: HostedOptions): Promise<Engine> {
  const server = new Server(options);
  const { createProtocol } =
    options.provider === "openai"
      ? await import("./openai/protocol.ts")
      : await import("./anthropic/protocol.ts");
  return new HostedEngine(server, createProtocol(server), options);
}
