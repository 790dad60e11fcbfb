import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { SettingKey, SettingValue } from "../../config/schema.ts";
import { ANSWERED, setSetting } from "../../config/store.ts";
import type { Conversation } from "../../core/conversation.ts";
import { type EngineInfo, MAIN_LANE } from "../../core/engine.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { createEngine } from "./engine.ts";
import { modelsSettings } from "./settings.ts";
import { speedCharts } from "./speed.ts";
import { MODEL_STATE, type Target, parseTarget, targetOf } from "./target.ts";
import { usageTotals } from "./usage.ts";

/** In three parts, since each has its own place among the commands. `engine` precedes all other idle work. */
export function modelsFeature(host: Host): Record<"thinking" | "engine" | "choice", Feature[]> {
  warnOfProviderFlags(host);
  const loaded: Feature = {
    async idle(signal) {
      const isLoaded = await host.engines.engine.warm?.(host.request(host.conversation(), MAIN_LANE), signal);
      // Later features' idle work would load it, while a command or another model may have the memory.
      return isLoaded === false ? "stop" : undefined;
    },
    observe({ type }) {
      if (type === "session" && host.origins["engine.model"] === ANSWERED) {
        void import("./first-model.ts").then(({ saveChoice }) => saveChoice(host));
      }
    },
  };
  return {
    thinking: [{ commands: [thinkCommand(host)] }],
    engine: [loaded, speedCharts()],
    choice: [usageTotals(host), modelSwitch(host)],
  };
}

/** Without this, `--model my.gguf` would quietly run some other model. */
function warnOfProviderFlags({ settings, commandLine, warn }: Host): void {
  const flag = ["model", "base-url"].find((name) => commandLine.has(name));
  if (flag !== undefined && settings["provider.name"] === undefined) {
    warn(`--${flag} is for a server, and needs --provider. To name a local model, use -m.`);
  }
}

function thinkCommand(host: Host): SlashCommand {
  const usage = "[off|low|medium|max|0-100]";
  const run = async (typed: string) => {
    if (typed !== "") {
      const effort = modelsSettings["engine.think"].schema.safeParse(typed);
      if (!effort.success) {
        throw new UsageError(`"${typed}" is not a thinking effort. Use /think ${usage}.`);
      }
      setSetting(host, "engine.think", effort.data, { kind: "run", name: "/think" });
    }
    return `Thinking: ${host.settings["engine.think"] ?? "not set, so a local model uses low and a server decides"}.`;
  };
  return { name: "think", usage, summary: "Show or set the thinking effort for this run", run };
}

/** `/model`, and the session's note of the model that it runs on. */
function modelSwitch(host: Host): Feature {
  // `/config` can change the settings without changing the engine.
  let inUse = targetOf(host);
  let noted = "";
  const note = (conversation: Conversation) => {
    const target = { ...inUse, model: inUse.model ?? targetOf(host).model };
    const entry = JSON.stringify([conversation.id, target]);
    if (entry !== noted) {
      noted = entry;
      conversation.setState(MODEL_STATE, target);
    }
  };
  const switchTo = async (argument: string, signal: AbortSignal) => {
    const { "provider.name": provider, "provider.baseUrl": baseUrl } = host.settings;
    const target = parseTarget(argument, { provider, baseUrl }, host.addressedTo);
    // An address that the user has typed may have the key.
    if (target.baseUrl !== undefined && argument.trim().endsWith(target.baseUrl)) {
      host.keylessAddresses?.delete(target.baseUrl);
    }
    const info = await replaceEngine(host, target, signal);
    inUse = targetOf(host);
    host.addressedTo = target.provider ?? host.addressedTo;
    const conversation = host.conversation();
    conversation.rebuild("model", [...conversation.messages()]);
    note(conversation);
    return `Switched to ${describe(host, info)}.`;
  };
  return {
    beforeTurn: async ({ lane, conversation }) => (lane === MAIN_LANE ? note(conversation) : undefined),
    commands: [
      {
        name: "model",
        usage: "[NAME|PATH|hf:REPO|PROVIDER:NAME [URL]]",
        summary: "List the models, or switch to another",
        run: (argument, signal) =>
          argument.trim() === "" ? showModels(host, signal) : switchTo(argument, signal),
      },
    ],
  };
}

async function showModels(host: Host, signal: AbortSignal): Promise<string> {
  const list = async () => (await import("./locate.ts")).describeModels(host, signal);
  const info = await host.engines.open(signal).catch(async (error: unknown) => {
    const canAdvise = error instanceof Failure && !signal.aborted;
    throw canAdvise ? new Failure(`${error.message}\n\n${await list()}`, error.exitStatus) : error;
  });
  return `Using ${describe(host, info)}.\n\n${await list()}`;
}

function describe({ settings }: Host, { model, contextWindow }: EngineInfo): string {
  return `${model} (${settings["provider.name"] ?? "local"}), with a window of ${plural(contextWindow, "token")}`;
}

/** Changes nothing if it rejects. */
async function replaceEngine(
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
    setSetting(host, key, value, host.origins[key]);
  }
  // A switch lasts for this run, so neither it nor a first choice that did not load is saved.
  if (host.origins["engine.model"] === ANSWERED) {
    setSetting(host, "engine.model", host.settings["engine.model"], undefined);
  }
  return info;
}
