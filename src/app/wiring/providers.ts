import type { Engine, EngineInfo } from "../../core/engine.ts";
import type { Feature } from "../../core/feature.ts";
import { modelSwitchFeature } from "../../features/model-switch/model-switch.ts";
import type { Target } from "../../features/model-switch/target.ts";
import { carryUsage, usageFeature } from "../../features/usage/usage.ts";
import type { Configured, Host } from "../host.ts";

export async function createHostedEngine({ settings, emit }: Configured): Promise<Engine> {
  const { connectProvider } = await import("../../engine/hosted/connect.ts");
  return connectProvider({
    provider: settings["provider.name"] ?? "openai",
    baseUrl: settings["provider.baseUrl"],
    model: settings["provider.model"],
    contextWindow: settings["engine.ctx"],
    retries: settings["provider.retries"],
    timeoutSeconds: settings["provider.timeoutSec"],
    environment: process.env,
    emit,
  });
}

export function wireProviders(host: Host): Feature[] {
  const { settings, engines } = host;
  host.rollbackListeners.push(async (abandoned) => carryUsage(abandoned, host.conversation()));
  return [
    usageFeature(
      () => ({ name: engines.info?.model ?? "", local: settings["provider.name"] === undefined }),
      () => host.conversation(),
    ),
    modelSwitchFeature({
      present: () => ({ provider: settings["provider.name"], baseUrl: settings["provider.baseUrl"] }),
      open: (signal) => engines.open(signal),
      switchTo: (target, signal) => switchTo(host, target, signal),
      conversation: () => host.conversation(),
    }),
  ];
}

async function switchTo(
  host: Host,
  { provider, model, baseUrl }: Target,
  signal: AbortSignal,
): Promise<EngineInfo> {
  const changes = {
    "provider.name": provider,
    "provider.baseUrl": baseUrl,
    ...(provider === undefined ? { "engine.model": model } : { "provider.model": model }),
  };
  const info = await host.engines.replace(await host.createEngine({ ...host.settings, ...changes }), signal);
  Object.assign(host.settings, changes);
  return info;
}
