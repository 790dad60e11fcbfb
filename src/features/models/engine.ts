import { readFileSync } from "node:fs";
import { samplingFrom } from "../../agent/request.ts";
import type { Configured } from "../../config/configured.ts";
import { ANSWERED } from "../../config/store.ts";
import type { Engine } from "../../core/engine.ts";
import { Failure, describeError } from "../../core/failure.ts";
import type { EngineOptions } from "../../engine/local/protocol.ts";
import { unpackBundle } from "../../platform/assets.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { realPath } from "../../platform/paths.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
/** About the point where prefilling again takes longer than writing a long session's state. */
const LEAST_TOKENS_TO_KEEP = 64;

const firstModel = () => import("./first-model.ts");

export async function createEngine(configured: Configured): Promise<Engine> {
  if (configured.settings["provider.name"] !== undefined) {
    return createHostedEngine(configured);
  }
  const { LocalEngine } = await import("../../engine/local/engine.ts");
  // A reload uses the settings that the model started with.
  const frozen = { ...configured, settings: { ...configured.settings } };
  let reference = configured.settings["engine.model"];
  return new LocalEngine({
    home: configured.home,
    wait: configured.commandLine.has("wait"),
    keepAliveSec: configured.settings["engine.keepAliveSec"],
    // An editor, which runs `plank acp`, is not the place for advice on the command line.
    explains: configured.person.present && configured.commandLine.words.length === 0,
    emit: configured.emit,
    async prepare(signal) {
      const { settings, origins } = configured;
      reference ??= settings["engine.model"] ?? (await (await firstModel()).requireModel(configured, signal));
      return engineOptions(frozen, reference, signal).catch(async (error: unknown) => {
        if (
          signal.aborted ||
          reference !== settings["engine.model"] ||
          origins["engine.model"] !== ANSWERED
        ) {
          throw error;
        }
        reference = undefined;
        throw (await firstModel()).withdrawChoice(configured, error);
      });
    },
  });
}

async function createHostedEngine({
  settings,
  emit,
  keylessAddresses,
  firstAddress,
}: Configured): Promise<Engine> {
  const { connectProvider } = await import("../../engine/hosted/engine.ts");
  return connectProvider({
    provider: settings["provider.name"] ?? "openai",
    baseUrl: settings["provider.baseUrl"],
    model: settings["provider.model"],
    contextWindow: settings["engine.ctx"],
    retries: settings["provider.retries"],
    timeoutSeconds: settings["provider.timeoutSec"],
    environment: process.env,
    headers: { values: settings["provider.headers"], address: firstAddress },
    withholdsKey: keylessAddresses?.has(settings["provider.baseUrl"]),
    emit,
  });
}

export async function engineOptions(
  configured: Configured,
  reference: string,
  signal: AbortSignal,
): Promise<EngineOptions> {
  const { settings, home } = configured;
  const { locateModel, locateProjector, plannedMemory } = await import("./locate.ts");
  const draft = settings["engine.speculate"] ? settings["engine.draftModel"] : undefined;
  const template = readTemplate(configured);
  const model = await locateModel(configured, reference, signal);
  const projector = locateProjector(configured, model);
  return {
    home,
    template,
    model,
    projector: projector && { ...projector, mostTokens: settings["images.maxTokens"] },
    draftModel: draft === undefined ? undefined : await locateModel(configured, draft, signal),
    libraries: unpackBundle(home, "engine"),
    backend: settings["engine.backend"],
    window: settings["engine.ctx"],
    threads: settings["engine.threads"],
    gpuLayers: settings["engine.gpuLayers"],
    cpuMoe: settings["engine.cpuMoe"],
    batch: settings["engine.batch"],
    flashAttention: settings["engine.flashAttention"],
    kvType: settings["engine.kvType"],
    speculate: settings["engine.speculate"],
    callsInThinking: settings["engine.thinkingToolCalls"],
    sampling: samplingFrom(settings),
    thinking: settings["engine.think"],
    memoryBytes: plannedMemory(settings),
    cache: {
      mostBytes: settings["cache.maxGb"] * 1e9,
      mostAgeMs: settings["cache.maxAgeDays"] * DAY_MS,
      idleSaveMs: settings["cache.idleSaveSec"] * 1000,
      tipsOnDisk: !configured.commandLine.has("no-session"),
      leastTokensToKeep: LEAST_TOKENS_TO_KEEP,
    },
  };
}

function readTemplate({ settings, cwd }: Configured): string | undefined {
  const path = settings["engine.chatTemplate"];
  try {
    const source = path === undefined ? undefined : decodeTypedText(readFileSync(realPath(cwd, path)));
    if (source?.trim() === "") {
      throw new Error("the file is empty");
    }
    return source;
  } catch (error) {
    throw new Failure(`Cannot use the chat template ${path}: ${describeError(error)}`);
  }
}
