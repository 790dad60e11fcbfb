import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export async function wireHooks(_host: Host): Promise<Feature[]> {
  return [];
}
