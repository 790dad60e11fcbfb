import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireFiles(_host: Host): Feature[] {
  return [];
}
