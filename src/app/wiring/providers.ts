import type { Engine } from "../../core/engine.ts";
import type { Feature } from "../../core/feature.ts";
import type { Configured, Host } from "../host.ts";

export async function createHostedEngine({ settings }: Configured): Promise<Engine> {
  const { connectProvider } = await import("../../engine/hosted/connect.ts");
  return connectProvider({
    provider: settings["provider.name"] ?? "openai",
    baseUrl: settings["provider.baseUrl"],
    model: settings["provider.model"],
    contextWindow: settings["engine.ctx"],
    retries: settings["provider.retries"],
    timeoutSeconds: settings["provider.timeoutSec"],
    environment: process.env,
  });
}

export function wireProviders(_host: Host): Feature[] {
  return [];
}
