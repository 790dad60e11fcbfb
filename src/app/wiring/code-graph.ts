import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireCodeGraph(_host: Host): Feature[] {
  return [];
}
