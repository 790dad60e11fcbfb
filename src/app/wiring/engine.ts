import type { Engine } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import type { Feature } from "../../core/feature.ts";
import type { Configured, Host } from "../host.ts";
import { createHostedEngine } from "./providers.ts";

export async function createEngine(configured: Configured): Promise<Engine> {
  if (configured.settings["provider.name"] !== undefined) {
    return createHostedEngine(configured);
  }
  throw new Failure("This build has no local engine.");
}

export function wireEngine(_host: Host): Feature[] {
  return [];
}
