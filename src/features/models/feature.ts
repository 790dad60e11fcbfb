import { resolve } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import type { SettingKey, SettingValue } from "../../config/schema.ts";
import { ANSWERED, setSetting } from "../../config/store.ts";
import type { EngineInfo } from "../../core/engine.ts";
import { createEngine } from "./engine.ts";
import { modelSwitchFeature } from "./model-switch.ts";
import { type Target, loggedAddress } from "./target.ts";
import { carryUsage, usageFeature } from "./usage.ts";

export function wireProviders(host: Host): Feature[] {
  const { settings, engines } = host;
  // `/config` can change these settings without changing the engine.
  let inUse = targetOf(host);
  return [
    { stage: "usage", afterRollback: async (abandoned) => carryUsage(abandoned, host.conversation()) },
    usageFeature(
      () => ({ name: engines.info?.model ?? "", local: settings["provider.name"] === undefined }),
      () => host.conversation(),
    ),
    modelSwitchFeature(
      {
        present: () => ({ provider: settings["provider.name"], baseUrl: settings["provider.baseUrl"] }),
        inUse: () => ({ ...inUse, model: inUse.model ?? targetOf(host).model }),
        list: async (signal) => (await import("./locate.ts")).describeModels(host, signal),
        named: (baseUrl) => host.keylessAddresses?.delete(baseUrl),
        open: (signal) => engines.open(signal),
        async switchTo(target, signal) {
          const info = await switchTo(host, target, signal);
          inUse = targetOf(host);
          return info;
        },
        conversation: () => host.conversation(),
      },
      host,
    ),
  ];
}

/** A path is made absolute, since a session can be resumed from any folder. */
export function targetOf({ settings, cwd }: Configured): Target {
  const provider = settings["provider.name"];
  if (provider !== undefined) {
    return {
      provider,
      baseUrl: loggedAddress(settings["provider.baseUrl"]),
      model: settings["provider.model"],
    };
  }
  const model = settings["engine.model"];
  const isRelative = model !== undefined && !/^(hf:|~\/)/.test(model);
  return { provider, baseUrl: undefined, model: isRelative ? resolve(cwd, model) : model };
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
  const info = await host.engines.replace(
    await createEngine({ ...host, settings: { ...host.settings, ...changes } }),
    signal,
  );
  for (const [key, value] of Object.entries(changes) as [SettingKey, SettingValue][]) {
    // A switch lasts for this run, so it is not saved in place of a first choice that did not load.
    setSetting(host, key, value, host.origins[key] === ANSWERED ? undefined : host.origins[key]);
  }
  return info;
}
