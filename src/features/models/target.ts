import { resolve } from "node:path";
import { z } from "zod";
import type { Configured } from "../../config/configured.ts";
import { Failure } from "../../core/failure.ts";

export type Provider = "openai" | "anthropic";

interface Address {
  provider: Provider | undefined;
  baseUrl: string | undefined;
}

/** A local model when `provider` is undefined. A provider with no `model` uses the only one that it serves. */
export interface Target extends Address {
  model: string | undefined;
}

/** The key under which a session notes its model, as a `Target`. */
export const MODEL_STATE = "model";

const LOCAL_MODEL = /^(hf:|[~.]{0,2}\/)|\.gguf$/i;
const LOOPBACK = /^(https?:\/\/)?(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/i;

/** Reads the argument of `/model`. `addressedTo` is the provider that the present base URL was given for. */
export function parseTarget(argument: string, present: Address, addressedTo: Provider | undefined): Target {
  const [words, url] = splitAddress(argument.trim());
  const name = words.replace(/^(["'])(.*)\1$/s, "$2");
  const named = (["openai", "anthropic"] as const).find((each) => name.toLowerCase().startsWith(`${each}:`));
  const provider = named ?? (LOCAL_MODEL.test(name) ? undefined : present.provider);
  if (provider === undefined && url !== undefined) {
    throw new Failure("An address goes with a provider, as in /model openai:NAME URL.");
  }
  const baseUrl = url ?? present.baseUrl;
  const borrowed = url === undefined && provider !== undefined && provider !== (addressedTo ?? provider);
  // Guessing would send either this provider's key to the other's host, or the conversation to a new one.
  if (borrowed && baseUrl !== undefined && !LOOPBACK.test(baseUrl)) {
    throw new Failure(`The base URL was set for ${addressedTo}. Give the address too: /model ${name} URL.`);
  }
  return { provider, model: (named ? name.slice(named.length + 1).trim() : name) || undefined, baseUrl };
}

/** `HOST:PORT` is an address only after a name, since a model can be called `qwen3:8`, and never within a path. */
function splitAddress(text: string): [words: string, url?: string] {
  const withPort = LOCAL_MODEL.test(text) ? null : /^(.*?)\s+([^\s/]+:\d+(?:\/\S*)?)$/s.exec(text);
  const [, words = text, url] = /^(.*?)(?:^|\s+)(https?:\/\/\S+)$/s.exec(text) ?? withPort ?? [];
  return [words, url];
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

/** A base URL as a session's log may hold it: without its query, which can be a key. */
export function loggedAddress(baseUrl: string | undefined): string | undefined {
  return baseUrl?.replace(/[?#].*/s, "");
}

/** The argument of `/model` that leads to `target`. */
export function formatTarget({ provider, model = "", baseUrl = "" }: Target): string {
  const address = baseUrl === "" || baseUrl.includes("://") ? baseUrl : `http://${baseUrl}`;
  return provider === undefined ? model : `${provider}:${model} ${address}`.trimEnd();
}

/** A target as a session noted it. Undefined for anything else. */
export function readTarget(noted: unknown): Target | undefined {
  const text = z.string().optional();
  const shape = z.object({
    provider: z.enum(["openai", "anthropic"]).optional(),
    baseUrl: text,
    model: text,
  });
  const { data } = shape.safeParse(noted);
  return data && { provider: data.provider, baseUrl: data.baseUrl, model: data.model };
}
