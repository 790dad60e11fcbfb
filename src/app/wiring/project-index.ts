import type { Feature } from "../../core/feature.ts";
import type { Host } from "../host.ts";

export function wireProjectIndex(_host: Host): Feature[] {
  return [];
}
