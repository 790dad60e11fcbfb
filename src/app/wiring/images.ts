import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireImages(_host: Host): Feature[] {
  return [];
}
