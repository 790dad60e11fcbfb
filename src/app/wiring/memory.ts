import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireMemory(_host: Host): Feature[] {
  return [];
}
