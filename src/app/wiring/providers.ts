import type { Engine } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import type { Feature } from "../../core/feature.ts";
import type { Configured, Host } from "../host.ts";

export async function createHostedEngine({ settings }: Configured): Promise<Engine> {
  throw new Failure(`This build has no ${settings["provider.name"]} provider.`);
}

export function wireProviders(_host: Host): Feature[] {
  return [];
}
