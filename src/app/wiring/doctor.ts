import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireDoctor(_host: Host): Feature[] {
  return [];
}
